"""The statements of a tour run again on tables that have grown, and must read little but their answers."""

import os
import re

import psycopg
import pytest

import rowkeep
from rowkeep.engine.engine import Engine
from rowkeep.storage.postgres import link, settings
from rowkeep.storage.postgres.statements import numbered
from tests.support.clock import FakeClock
from tests.support.postgres import sql

ROWS = int(os.environ.get("ROWKEEP_PLAN_ROWS", 20_000))
NEVER = 2**62
FILLERS = {
    "rk_rows": f"{{store}}, 'z' || n, {NEVER}, {NEVER}, 0, ''",
    "rk_entries": "{store}, '$tags', 'z', 'z' || n",
    "rk_changes": f"{{store}}, 1000 + n, NULL, {NEVER}, {NEVER},"
    " 'deleted', 'z' || n, NULL, NULL, NULL, NULL, ''",
    "rk_leases": f"{{store}}, 'z' || n, NULL, {NEVER}",
    "rk_replies": f"int4send(n), {NEVER}, '', ''",
    "rk_reply_rows": "int4send(n), 0, {store}, 'z' || n, ''",
    "rk_runs": f"'default', 'z' || n, NULL, {NEVER}, NULL, NULL, NULL, NULL",
    "rk_run_stores": f"'default', 'z' || n, {{store}}, 1, 1, {NEVER}",
}
# Searching unindexed fields reads the store, as it must.
READS_THE_STORE = re.compile(r"doc LIKE")


def tour(url):
    clock = FakeClock()
    with rowkeep.open(url, clock=clock) as db, Engine(url, clock=clock) as engine:
        db.create_store("things", indexes=["n"], row_cap=12)
        store = db.acting_as(workflow="w", run="r").store("things")
        for n in [*range(12), 1]:
            store.put(f"k{n}", {"n": n}, tags=["t"], ttl="1h", idempotency_key=f"i{n}")
        for n in (1, 2, 256):
            store.get_many([f"k{each}" for each in range(n)])
            store.put("k1", {"n": n})
            store.get("k1", cached=True)
        for where in ({}, {"n": 3}, {"n": {"$gt": 3}}, {"m": 3}):
            for sort in ("$key", "-$key", "n", "-n"):
                store.list(where=where, sort=sort)
                store.list(where=where, sort=sort, prefix="k", tags=["t"], count=True)
        store.history("k1")
        store.changes(after=2)
        store.claim(limit=2, lease="5s")
        store.release("x", store.acquire("x", "5s").lease_token)
        store.delete("k2", purge=True)
        store.delete_where(where={"n": {"$in": [4, 5]}})
        db.list_runs()
        db.list_run_changes("r")
        db.undo_run("r", dry_run=True)
        db.list_stores()
        db.store("other").put("k", {}, tags=["t"])
        db.delete_store("other")
        clock.advance(40 * 86_400)
        engine.upkeep.step()
        store.put("k", {"n": 1}, tags=["t"], idempotency_key="last")
        return int(db.describe_store("things").id.partition(":")[2], 16)


def scans(node):
    if "Relation Name" in node and "Scan" in node["Node Type"]:
        yield node
    for child in node.get("Plans", ()):
        yield from scans(child)


def is_wasteful(scan):
    loops = scan["Actual Loops"]
    rows = (scan["Actual Rows"] + scan.get("Rows Removed by Filter", 0)) * loops
    pages = scan["Shared Hit Blocks"] + scan["Shared Read Blocks"]
    probes = loops * scan.get("Index Cond", "").count("$")
    return rows > 5_000 or pages > 40 + 6 * (rows + probes)


@pytest.mark.parametrize("statistics", ["absent", "stale", "fresh", "of many small stores"])
def test_no_statement_reads_a_big_table_for_a_small_answer(postgres, monkeypatch, statistics):
    url, seen, send = postgres.new_database(), {}, link.Link._send

    def spy(self, text, values, formats):
        statement = re.sub(r"^DECLARE \w+ NO SCROLL CURSOR FOR ", "", text)
        if re.match(r"(SELECT|WITH|UPDATE|DELETE) .*rk_", statement):
            seen[statement] = values
        send(self, text, values, formats)

    monkeypatch.setattr(link.Link, "_send", spy)
    store = tour(url)
    for table in FILLERS:
        sql(url, f"ALTER TABLE rowkeep.{table} SET (autovacuum_enabled = off)")
    fills = [(store, 1, ROWS)]
    if statistics == "of many small stores":
        fills.insert(0, ("n / 2", ROWS + 1, ROWS + 5_000))
    elif statistics == "stale":
        sql(url, "VACUUM ANALYZE")
    for owner, first, last in fills:
        for table, columns in FILLERS.items():
            values = columns.format(store=owner)
            sql(url, f"INSERT INTO rowkeep.{table} SELECT {values} FROM generate_series({first}, {last}) n")
        if statistics == "fresh" or owner != store:
            sql(url, "ANALYZE")

    wasteful = {}
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(settings.FOR_SESSION[0])
        for number, (statement, values) in enumerate(seen.items()):
            connection.execute(b"PREPARE p%d AS %b" % (number, numbered(statement)))
            kinds = connection.execute(
                "SELECT parameter_types::text[] FROM pg_prepared_statements WHERE name = %s", [f"p{number}"]
            ).fetchone()[0]
            arguments = [
                value if kind == "bytea" or value is None else value.decode()
                for value, kind in zip(values, kinds, strict=True)
            ]
            marks = f"({', '.join(['%s'] * len(values))})" if values else ""
            explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) EXECUTE p{number}{marks}"
            with connection.transaction(force_rollback=True):
                plan = psycopg.ClientCursor(connection).execute(explain, arguments).fetchone()[0][0]["Plan"]
            bad = [
                (each.get("Index Name"), each.get("Index Cond")) for each in scans(plan) if is_wasteful(each)
            ]
            if bad and not READS_THE_STORE.search(statement):
                wasteful[re.sub(r"(,\?)+", ",…", statement)] = bad
    assert len(seen) > 50
    assert not wasteful, "\n".join(f"{statement}\n    {bad}" for statement, bad in wasteful.items())
