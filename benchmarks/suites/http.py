"""A server on its defaults, beside PocketBase, and beside Webdis over Redis as the ceiling. Needs wrk."""

import asyncio
import itertools
import socket
import sys
from contextlib import ExitStack
from urllib.parse import quote

import httpx2

import rowkeep
from benchmarks.harness import per_second, sample_row
from benchmarks.http_load import FRESH, ROW, Request, load
from benchmarks.http_peers import RECORDS, pocketbase, record_id, webdis
from benchmarks.loading import key_of, put_many
from tests.support.servers import running_server

KEY = f"customer-{ROW}"
CHANGED = sample_row(1) | {"visits": FRESH}
POCKETBASE = "PocketBase (no token, no sync per commit)"
WEBDIS = "Webdis over Redis (appendfsync always)"
BATCH = 100
STREAMS = 500


def run(bench):
    path = bench.path("rowkeep.db")
    with running_server(path) as server, rowkeep.open(path) as db:
        suite = Suite(bench, server, db)
        suite.idle_memory()
        db.create_store("indexed", indexes=["score"])
        for slug in ("customers", "indexed"):
            put_many(db, slug, range(suite.rows))
        with pocketbase(bench, suite.rows) as url, webdis(bench, suite.rows) as ceiling:

            def theirs(method, path, body=None):
                return Request(method, url, path, body)

            suite.single_rows(theirs, ceiling)
            suite.batches_and_queries(theirs)
        suite.python_client()
        suite.idle_streams()


class Suite:
    def __init__(self, bench, server, db):
        self.bench, self.server, self.db = bench, server, db
        self.rows, self.rounds = bench.size(10_000), min(3, bench.rounds)
        self.token = db.create_token("bench", ["read", "write", "history"]).token
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.put = self.ours("stores/customers/put", {"key": KEY, "data": CHANGED})

    def ours(self, path, body=None):
        return Request("POST" if body else "GET", self.server.url, f"/v1/{path}", body, self.headers)

    def in_turns(self, requests, **options):
        """Each request's loads, taken in turns so that a change in the machine's load hits all alike."""
        rounds = [
            [load(self.bench, each, self.rows, **options) for each in requests] for _ in range(self.rounds)
        ]
        return list(zip(*rounds, strict=True))

    def idle_memory(self):
        text = httpx2.get(f"{self.server.url}/metrics", headers=self.headers).text
        for line in text.splitlines():
            if line.startswith("process_resident_memory_bytes") and self.bench.wants("Idle server's memory"):
                self.bench.record("Idle server's memory", "MB", [float(line.split()[1]) / 1e6], at_most=120)

    def single_rows(self, theirs, ceiling):
        record, store = f"{RECORDS}/{record_id(ROW)}", "stores/customers"
        merge = self.ours(f"{store}/merge", {"key": KEY, "data": {"visits": FRESH}})
        increment = self.ours(f"{store}/increment", {"key": KEY, "field": "visits"})
        read = self.ours(f"{store}/get", {"key": KEY})
        self.compare(
            "write",
            2.5,
            self.put,
            theirs("PATCH", record, CHANGED),
            Request("PUT", ceiling, f"/SET/{KEY}", CHANGED),
        )
        self.compare("merge", 2.5, merge, theirs("PATCH", record, {"visits": FRESH}))
        self.compare("increment", 2.5, increment, theirs("PATCH", record, {"visits+": 1}))
        self.compare("read", 2, read, theirs("GET", record), Request("GET", ceiling, f"/GET/{KEY}"))
        self.compare("read by REST", 2, self.ours(f"{store}/rows/{KEY}"), theirs("GET", record))

    def compare(self, name, target, request, peer, ceiling=None):
        work, record = f"HTTP {name}, 64 connections", self.bench.record
        if not self.bench.wants(work):
            return
        ours, theirs = self.in_turns([request, peer])
        record(work, "ops/s", rates(ours), POCKETBASE, rates(theirs), at_least=target)
        our_p99, their_p99 = ([each.p99_ms for each in side] for side in (ours, theirs))
        record(f"{work}: 99th percentile", "ms", our_p99, POCKETBASE, their_p99, at_most=1 / 3)
        if ceiling:
            try:
                record(f"{work}: the ceiling", "ops/s", rates(ours), WEBDIS, rates(*self.in_turns([ceiling])))
            except RuntimeError as error:  # Webdis now and then fails under wrk, and no target rests on it
                print(f"No figure for Webdis: {error}", file=sys.stderr)

    def batches_and_queries(self, theirs):
        puts = [{"op": "put", "store": "customers", "key": KEY, "data": CHANGED}] * BATCH
        updates = [{"method": "PATCH", "url": f"{RECORDS}/{record_id(ROW)}", "body": CHANGED}] * BATCH

        def query(slug, where, condition):
            path = f"{RECORDS.replace('customers', slug)}?skipTotal=1&perPage=100&filter={quote(condition)}"
            return self.ours(f"stores/{slug}/list", {"where": where, "limit": 100}), theirs("GET", path)

        pairs = {
            f"HTTP batches of {BATCH} writes": (
                self.ours("transaction", {"operations": puts}),
                theirs("POST", "/api/batch", {"requests": updates}),
            ),
            "HTTP page of 100 rows": query("customers", {}, ""),
            "HTTP indexed query": query("indexed", {"score": 7}, "score=7"),
            f"HTTP unindexed query over {self.rows:,} rows": query("customers", {"score": 7}, "score=7"),
        }
        for work, pair in pairs.items():
            if self.bench.wants(work):
                ours, other = self.in_turns(pair, connections=8, seconds=1)
                self.bench.record(
                    f"{work}, 8 connections", "requests/s", rates(ours), POCKETBASE, rates(other)
                )

    def python_client(self):
        numbers, revisions = range(min(self.rows, self.bench.size(1_000))), itertools.count(1)

        def measure(work, action):
            self.bench.measure(f"Python client: {work}", "ops/s", lambda: per_second(action, len(numbers)))

        async def from_tasks():
            async with rowkeep.open_async(self.server.url, token=self.token) as db:

                async def write(share):
                    for n in share:
                        await db.store("customers").put(key_of(n), sample_row(n, next(revisions)))

                await asyncio.gather(*(write(numbers[start::64]) for start in range(64)))

        with rowkeep.open(self.server.url, token=self.token) as db:
            store = db.store("customers")
            measure("read", lambda: [store.get(key_of(n)) for n in numbers])
            measure("write", lambda: [store.put(key_of(n), sample_row(n, next(revisions))) for n in numbers])
        measure("writes from 64 tasks", lambda: asyncio.run(from_tasks()))

    def idle_streams(self):
        """Each stream follows a store of its own, so that no two share any work."""
        work, slugs = f"HTTP write beside {STREAMS} idle event streams", range(self.bench.size(STREAMS))
        if not self.bench.wants(work):
            return
        self.db.transaction([{"op": "put", "store": f"quiet-{n}", "key": "a", "data": 1} for n in slugs])
        # Streams leave their last poll running for a while, so all loads without them come first.
        (without,) = self.in_turns([self.put])
        with ExitStack() as stack:
            for n in slugs:
                stream = stack.enter_context(socket.create_connection(("127.0.0.1", self.server.port)))
                head = f"GET /v1/stores/quiet-{n}/events HTTP/1.1\r\nhost: here\r\n"
                stream.sendall(f"{head}authorization: Bearer {self.token}\r\n\r\n".encode())
                assert stream.recv(12) == b"HTTP/1.1 200"
            (beside,) = self.in_turns([self.put], seconds=4)
        self.bench.record(work, "ops/s", rates(beside), "no streams", rates(without), at_least=0.9)


def rates(loads):
    return [each.rate for each in loads]
