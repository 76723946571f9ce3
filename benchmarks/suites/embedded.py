"""Rowkeep in the caller's process, beside diskcache and LangGraph's SqliteStore, all syncing every commit."""

import asyncio
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import diskcache
from langgraph.store.base import PutOp

import rowkeep
from benchmarks.harness import per_second, sample_row
from benchmarks.langgraph_peer import SHIPPED, TUNED, sqlite_store
from benchmarks.loading import key_of, put_many

NAMESPACE = ("customers",)
revisions = itertools.count(1)


def run(bench):
    beside_diskcache(bench)
    for against in (SHIPPED, TUNED):
        batches(bench, against)
    filters(bench)


def changed_rows(rows, count):
    """Random rows of the store, each with data that it has not had before."""
    return [(key_of(n), sample_row(n, next(revisions))) for n in random.choices(range(rows), k=count)]


def beside_diskcache(bench):
    rows, path = bench.size(10_000), bench.path("rowkeep.db")
    with rowkeep.open(path) as db, diskcache.Cache(bench.path("diskcache"), sqlite_synchronous=2) as cache:
        store = db.store("customers")
        put_many(db, "customers", range(rows))
        with cache.transact():
            for number in range(rows):
                cache.set(key_of(number), sample_row(number))
        keys = [key_of(number) for number in random.choices(range(rows), k=bench.size(100_000))]

        def read_ours():
            for key in keys:
                store.get(key).data["name"]

        def read_theirs():
            for key in keys:
                cache.get(key)["name"]

        def writes(write, threads, count):
            def trial():
                shares = [changed_rows(rows, bench.size(count) // threads + 1) for _ in range(threads)]

                def work(share):
                    for key, data in share:
                        write(key, data)

                with ThreadPoolExecutor(threads) as pool:
                    return per_second(lambda: list(pool.map(work, shares)), sum(map(len, shares)))

            return trial

        def tasks():
            shares = [changed_rows(rows, bench.size(300)) for _ in range(64)]

            async def work(store, share):
                for key, data in share:
                    await store.put(key, data)

            async def together():
                async with rowkeep.open_async(path) as db:
                    await asyncio.gather(*(work(db.store("customers"), share) for share in shares))

            return per_second(lambda: asyncio.run(together()), sum(map(len, shares)))

        def cache_set(key, data):
            cache.set(key, data, retry=True)

        ours, theirs = (lambda read=read: per_second(read, len(keys)) for read in (read_ours, read_theirs))
        bench.measure("Embedded `get`, data decoded", "/s", ours, "diskcache", theirs, at_least=1.5)
        alone = writes(store.put, 1, 8000), "diskcache", writes(cache_set, 1, 8000)
        bench.measure("Embedded write, one caller", "/s", *alone, at_least=1)
        crowd = writes(cache_set, 16, 16_000)
        bench.measure(
            "Embedded write, 16 threads", "/s", writes(store.put, 16, 16_000), "diskcache", crowd, at_least=2
        )
        bench.measure(
            "Embedded write, 64 async tasks", "/s", tasks, "diskcache, 16 threads", crowd, at_least=2
        )


def batches(bench, against):
    with rowkeep.open(bench.path("rowkeep.db")) as db, sqlite_store(bench, against) as theirs:

        def write_ours(rows):
            db.transaction(
                [{"op": "put", "store": "customers", "key": key, "data": data} for key, data in rows]
            )

        def write_theirs(rows):
            theirs.batch([PutOp(NAMESPACE, key, data) for key, data in rows])

        def trial(write, numbers):
            def once():
                rows = [(key_of(number), sample_row(number, next(revisions))) for number in numbers()]
                chunks = list(itertools.batched(rows, 1000, strict=False))
                return per_second(lambda: [write(chunk) for chunk in chunks], len(rows))

            return once

        count = bench.size(30_000)
        fresh = itertools.count()
        for work, numbers in (
            ("Batches of 1,000 new rows", lambda: itertools.islice(fresh, count)),
            ("Batches of 1,000 overwrites, scattered", lambda: random.sample(range(count), count)),
        ):
            if "overwrites" in work and bench.wants(work):
                for write in (write_ours, write_theirs):
                    trial(write, numbers)()
            pair = trial(write_ours, numbers), against, trial(write_theirs, numbers)
            bench.measure(work, "/s", *pair, at_least=0.7)


def filters(bench):
    if not bench.wants("Unindexed filter over 100,000 rows"):
        return
    rows = bench.size(100_000)
    with rowkeep.open(bench.path("rowkeep.db")) as db, sqlite_store(bench, TUNED) as theirs:
        put_many(db, "customers", range(rows))
        for chunk in itertools.batched(range(rows), 1000, strict=False):
            theirs.batch([PutOp(NAMESPACE, key_of(number), sample_row(number)) for number in chunk])
        store = db.store("customers")
        for kind, where in (
            ("text", {"status": "open"}),
            ("number range", {"score": {"$gte": 995}}),
            ("two fields", {"active": True, "score": {"$lt": 4}}),
        ):

            def ours(where=where):
                return store.list(where=where, limit=1000).rows

            def search(where=where):
                return theirs.search(NAMESPACE, filter=where, limit=1000)

            assert sorted(row.key for row in ours()) == sorted(item.key for item in search())
            mine, other = (
                lambda find=find: per_second(lambda: [find() for _ in range(5)], 5) for find in (ours, search)
            )
            bench.measure(
                f"Unindexed filter over 100,000 rows: {kind}",
                "/s",
                mine,
                TUNED,
                other,
                at_least=1,
            )
