"""Every operation from one caller through each Python interface, and how quickly programs start."""

import asyncio
import itertools
import subprocess
import sys
import time
from contextlib import ExitStack
from inspect import isawaitable
from pathlib import Path

import rowkeep
from benchmarks.harness import sample_row, seconds_each
from benchmarks.loading import key_of, put_many
from tests.support.servers import running_server

ROWS = 10_000
turns = itertools.count(1)


async def settled(result):
    return await result if isawaitable(result) else result


async def lease_cycle(store, turn):
    lease = await settled(store.acquire(key_of(turn), "30s"))
    await settled(store.renew(key_of(turn), lease.lease_token, "30s"))
    await settled(store.release(key_of(turn), lease.lease_token))


async def claim_cycle(store, turn):
    (claim,) = (await settled(store.claim("30s", where={"status": "open"}))).claims
    await settled(store.release(claim.row.key, claim.lease_token))


async def create_and_delete(store, turn):
    await settled(store.put(f"new-{turn}", 1))
    await settled(store.delete(f"new-{turn}"))


def operations(db, rows):
    store = db.store("customers")

    def key(turn):
        return key_of(turn * 7919 % rows)

    def ten_writes(turn):
        return db.transaction(
            [
                {"op": "increment", "store": "customers", "key": key(turn + n), "field": "visits"}
                for n in range(10)
            ]
        )

    return {
        "`get`": lambda turn: store.get(key(turn)),
        "`get_many` of 100": lambda turn: store.get_many([key(turn + n) for n in range(100)]),
        "`put`": lambda turn: store.put(key(turn), sample_row(turn * 7919 % rows, turn)),
        "`merge`": lambda turn: store.merge(key(turn), {"visits": turn}),
        "`increment`": lambda turn: store.increment(key(turn), "visits"),
        "`advance`": lambda turn: store.advance(key(turn), "cursor", turn),
        "`append`": lambda turn: store.append(key(turn), "log", [turn], keep_last=5),
        "`touch`": lambda turn: store.touch(key(turn), ttl="1h"),
        "`put`, `delete`": lambda turn: create_and_delete(store, turn),
        "`transaction` of 10": ten_writes,
        "`list` of 100": lambda turn: store.list(where={"status": "open"}),
        "`acquire`, `renew`, `release`": lambda turn: lease_cycle(store, turn),
        "`claim`, `release`": lambda turn: claim_cycle(store, turn),
        "`history`": lambda turn: store.history(key(turn)),
        "`changes` of 100": lambda turn: store.changes(after=turn % rows),
    }


async def microseconds_each(work, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        await settled(work(next(turns)))
    return (time.perf_counter() - start) / repeats * 1e6


def run(bench):
    path, rows = bench.path("rowkeep.db"), bench.size(ROWS)
    with ExitStack() as stack:
        db = stack.enter_context(rowkeep.open(path))
        db.create_store("customers", indexes=["status"])
        put_many(db, "customers", range(rows))
        start_up(bench, path)
        server = stack.enter_context(running_server(str(path)))
        runner = stack.enter_context(asyncio.Runner())
        handles = {
            "": db,
            ", async": rowkeep.open_async(path),
            ", HTTP": stack.enter_context(rowkeep.open(server.url, token=server.token)),
        }
        stack.callback(runner.run, handles[", async"].close())
        tables = {suffix: operations(handle, rows) for suffix, handle in handles.items()}
        for name, suffix in itertools.product(tables[""], tables):

            def trial(work=tables[suffix][name]):
                return runner.run(microseconds_each(work, bench.size(150)))

            bench.measure(name + suffix, "µs", trial)


def start_up(bench, path):
    def milliseconds(*command):
        return lambda: (
            seconds_each(lambda: subprocess.run(command, check=True, capture_output=True), 3) * 1000
        )

    program = Path(sys.executable).with_name("rowkeep")
    bench.measure(
        "`python -c 'import rowkeep'`",
        "ms",
        milliseconds(sys.executable, "-c", "import rowkeep"),
        at_most=120,
    )
    bench.measure(
        "`rowkeep get`", "ms", milliseconds(program, "get", "customers", key_of(1), "--db", path), at_most=250
    )
