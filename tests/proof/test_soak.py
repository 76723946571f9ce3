"""Under steady, mixed use, a server's memory stays flat and its write-ahead log stays bounded."""

import random
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from threading import Thread

import httpx2
import pytest

import rowkeep
from tests.coordination.receiver import Receiver
from tests.server.support import bearer, metrics
from tests.support.expecting import at_once
from tests.support.long_runs import LONG, report
from tests.support.postgres import sql

pytestmark = pytest.mark.timeout(3_600 if LONG else 300)

SECONDS = 15 * 60
CLIENTS = 4
ROUND_SECONDS = 0.4
REQUESTS_PER_ROUND = 12
GROWTH_MIB = 5
# Twice the size at which SQLite's log is cut back, and PostgreSQL's own default `max_wal_size`.
WAL_MIB = {"sqlite": 64, "postgres": 1_024}
COUNT = "nodes: {count: {type: operation, params: {op: increment, store: counts, key: %d, field: n}}}\n"

PADDING = "." * 5_000  # so that the cache of flows is full, and evicting, before memory is compared


def one_round(db, rng, name):
    """Every key, run and flow text is new, so whatever is cached by one of them must be let go again."""
    rows, jobs = db.acting_as("soak", name).store("rows"), db.store("jobs")
    data = {"group": rng.randrange(20), "password": name, "text": rng.randbytes(2_000).hex()}
    rows.put(name, data, ttl="20s", tags=["new"], idempotency_key=name)
    rows.merge(name, {"seen": True}, field_ttl="2s")
    rows.get(name, cached=True)
    rows.list(where={"group": data["group"]}, count=True)
    rows.history(name)
    jobs.put(name, 1)
    jobs.acquire(f"lock-{name}", "1s")
    (claimed,) = jobs.claim("1m", prefix=name).claims
    jobs.delete(name, lease_token=claimed.lease_token, release=True)
    db.transaction([{"op": "increment", "store": "counts", "key": "rounds", "field": "n"}])
    assert db.run_flow(f"{COUNT % rng.randrange(10)}# {name}{PADDING}\n").status == "completed"
    with pytest.raises(rowkeep.SchemaViolation):
        rows.put(name, {"group": name})


@contextmanager
def following(server, token):
    """Reads the event stream until the row `last` is written."""

    def follow():
        next(line for line in events.iter_lines() if '"key":"last"' in line)

    url = f"{server.url}/v1/stores/rows/events"
    with httpx2.stream("GET", url, headers=bearer(token), timeout=120) as events:
        (reader := Thread(target=follow, daemon=True)).start()
        yield
        reader.join()


def wal_mib(backend, target):
    if backend == "sqlite":
        return Path(f"{target}-wal").stat().st_size / 2**20
    return float(sql(target, "SELECT sum(size) FROM pg_ls_waldir()")[0][0]) / 2**20


def test_steady_use_leaves_memory_flat_and_the_log_bounded(backend, shared_target, server, direct, capsys):
    schema = {"properties": {"group": {"type": "integer"}, "password": {"sensitive": True}}}
    direct.create_store("rows", schema=schema, indexes=["group"], history="30s")
    token, memory, wal = direct.create_token("soak", ["admin"]).token, [], []
    end = time.monotonic() + SECONDS

    def work(client):
        rng, done = random.Random(client), 0
        while time.monotonic() < end if LONG else done < 5:
            done += 1
            next_round = time.monotonic() + ROUND_SECONDS * LONG
            one_round(db, rng, f"{client}-{done}.")
            if client == 0 and done % 5 == 0:
                memory.append(metrics(server)["process_resident_memory_bytes",] / 2**20)
                wal.append(wal_mib(backend, shared_target))
                receiver.deliveries.clear()
            time.sleep(max(0, next_round - time.monotonic()))
        return done

    with Receiver().start() as receiver, rowkeep.open(server.url, token=token) as db:
        hook = db.create_webhook("rows", receiver.url)
        with following(server, token):
            rounds = sum(at_once(CLIENTS, work))
            db.store("rows").put("last", {})
        receiver.wait_for("last")
        db.delete_webhook(hook.id)
        assert db.check().faults == []

    assert direct.store("counts").get("rounds").data == {"n": rounds}
    assert max(wal) <= WAL_MIB[backend]
    if LONG:
        # The first fifth is left out: caches fill, and code is loaded on first use.
        fifth = len(memory) // 5
        levels = [median(memory[part * fifth : (part + 1) * fifth]) for part in range(5)]
        figures = f"memory by fifths {', '.join(f'{each:.1f}' for each in levels)} MiB"
        figures += f"; WAL at most {max(wal):.1f} MiB; {rounds * REQUESTS_PER_ROUND:,} requests"
        report(capsys, "soaked", SECONDS // 60, f"minutes on {backend}: {figures}")
        assert levels[-1] - levels[1] < GROWTH_MIB
