"""How costs grow with rows, stores and row size, and what long jobs do to other clients."""

import itertools
import os
import random
import statistics
import threading
import time
from pathlib import Path

import rowkeep
from benchmarks.harness import percentile, sample_row, seconds_each
from benchmarks.loading import key_of, put_many
from tests.support.servers import running_server

revisions = itertools.count(1)


def run(bench):
    for part in (more_rows, more_stores, larger_rows, steady_overwrites):
        part(bench)


def microseconds(work, repeats):
    return lambda: seconds_each(work, repeats) * 1e6


def filled(bench, rows):
    """A store in which 100 rows have each score, and 200 the tag, however many there are."""
    path = bench.path("rowkeep.db")
    db = rowkeep.open(path)
    db.create_store("customers", row_cap=None, indexes=["score"])

    def extras(number):
        data = sample_row(number) | {"score": number % max(1, rows // 100)}
        return {"data": data, "tags": ["vip"] if number % max(1, rows // 200) == 0 else []}

    put_many(db, "customers", range(rows), extras=extras)
    return path, db


def everyday_work(db, rows):
    store = db.store("customers")
    late = {"where": {"$key": {"$gte": key_of(rows * 9 // 10)}}, "limit": 1}
    cursor = store.list(**late).cursor

    def any_key():
        return key_of(random.randrange(rows))

    return {
        "get": (lambda: store.get(any_key()), 20_000),
        "write": (lambda: store.merge(any_key(), {"visits": next(revisions)}), 2000),
        "tag page": (lambda: store.list(tags=["vip"]), 300),
        "indexed query": (lambda: store.list(where={"score": random.randrange(max(1, rows // 100))}), 300),
        "deep cursor page": (lambda: store.list(cursor=cursor), 300),
    }


def more_rows(bench):
    if not bench.wants("A million rows"):
        return
    few, many = bench.size(10_000), bench.size(1_000_000)
    (_, small), (path, large) = filled(bench, few), filled(bench, many)
    with small, large:
        baseline = everyday_work(small, few)
        for name, (work, repeats) in everyday_work(large, many).items():
            ours, theirs = (microseconds(each, bench.size(repeats)) for each in (work, baseline[name][0]))
            bench.measure(f"A million rows: {name}", "µs", ours, "10,000 rows", theirs, at_most=2)
    beside_long_jobs(bench, path, many)


def latencies_during(job, call, per_second=200):
    """Each is timed from when it should have started, so that a stall counts against all that it delays."""
    worker = threading.Thread(target=job)
    worker.start()
    start, samples = time.perf_counter(), []
    while worker.is_alive() or not samples:
        due = start + len(samples) / per_second
        time.sleep(max(0, due - time.perf_counter()))
        call(len(samples))
        samples.append((time.perf_counter() - due) * 1000)
    return samples


def beside_long_jobs(bench, path, rows):
    doomed = bench.size(100_000)
    with running_server(str(path)) as server, rowkeep.open(server.url, token=server.token) as db:
        store, other = db.store("customers"), db.store("other")

        def client(turn):
            return other.put("k", turn) if turn % 2 else store.get(key_of(turn % rows))

        def expire_at_once():
            deadline = time.time() + doomed / 15_000 + 1
            at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(deadline + 1))
            put_many(db, "timers", range(doomed), extras=lambda _: {"expires_at": at})
            time.sleep(max(0, deadline - time.time()))
            revision = db.describe_store("timers").revision + doomed

            def until_swept():
                while (
                    db.store("timers").changes(after=revision - doomed, limit=1, wait=5).cursor
                    == revision - doomed
                ):
                    pass
                while db.describe_store("timers").revision < revision:
                    time.sleep(0.25)

            return until_swept

        def bulk_delete():
            put_many(db, "doomed", range(doomed))
            return lambda: db.store("doomed").delete_where(all=True)

        def full_scan():
            return lambda: store.list(where={"$not": {"score": {"$gte": 0}}})

        for name, prepare in (
            ("a full scan", full_scan),
            ("a bulk delete", bulk_delete),
            ("mass expiry", expire_at_once),
        ):
            worst = [
                percentile(latencies_during(prepare(), client), 0.99) for _ in range(min(3, bench.rounds))
            ]
            bench.record(f"A million rows: others’ 99th percentile during {name}", "ms", worst, at_most=50)
        bench.record(
            "A million rows: the server’s own memory", "MB", [own_megabytes(server.process.pid)], at_most=300
        )


def own_megabytes(pid):
    """The peak resident size of a process and its children."""
    status = Path(f"/proc/{pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1000
    children = " ".join(each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children"))
    return peak + sum(own_megabytes(int(child)) for child in children.split())


def more_stores(bench):
    work = "A write among 1,000 indexed stores"
    if not bench.wants(work):
        return
    with rowkeep.open(bench.path("many.db")) as many, rowkeep.open(bench.path("one.db")) as one:
        for db, count in ((many, bench.size(1000)), (one, 1)):
            for number in range(count):
                db.create_store(f"store-{number}", indexes=["score", "status"])
                put_many(db, f"store-{number}", range(100))

        def writes(db):
            store = db.store("store-0")

            def write():
                store.put(key_of(random.randrange(100)), sample_row(next(revisions)))

            return microseconds(write, bench.size(8000))

        bench.measure(work, "µs", writes(many), "the only store", writes(one), at_most=1.2)


def larger_rows(bench):
    with rowkeep.open(bench.path("large.db")) as db:
        store = db.store("large")

        def cost_per_kilobyte(kilobytes, operation):
            data = {"items": [sample_row(number) for number in range(kilobytes * 1000 // 235)]}
            store.put(kilobytes, data)
            work = {
                "get": lambda: store.get(kilobytes),
                "put": lambda: store.put(kilobytes, data | {"n": next(revisions)}),
            }
            return lambda: microseconds(work[operation], bench.size(50_000 // kilobytes))() / kilobytes

        for operation, kilobytes in itertools.product(("get", "put"), (100, 1000)):
            ours, theirs = (cost_per_kilobyte(size, operation) for size in (kilobytes, 10))
            bench.measure(
                f"`{operation}` of a {kilobytes:,} KB row", "µs per KB", ours, "10 KB row", theirs, at_most=2
            )


def steady_overwrites(bench):
    work = "Database and WAL after twice the overwrites"
    if not bench.wants(work):
        return
    path = bench.path("steady.db")
    with rowkeep.open(path) as db:

        def megabytes_after(rounds):
            sizes = []
            for _ in range(rounds):
                put_many(db, "customers", range(1000), next(revisions))
                sizes.append(sum(os.path.getsize(f"{path}{suffix}") for suffix in ("", "-wal")) / 1e6)  # noqa: PTH202
            return [statistics.median(sizes[-len(sizes) // 5 :])]

        before = megabytes_after(bench.size(500))
        bench.record(work, "MB", megabytes_after(bench.size(500)), "after 500,000", before, at_most=1.1)
