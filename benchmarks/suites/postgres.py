"""Servers on PostgreSQL, against plain psycopg on the same database. Needs wrk."""

import json
import random
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import count

import psycopg

import rowkeep
from benchmarks.harness import per_second, sample_row
from benchmarks.loading import key_of, put_many
from tests.support.postgres import running_cluster, sql
from tests.support.servers import running_server

CALLERS = 64
KEYS = 10_000
STORES = 16
UPSERT = "INSERT INTO plain VALUES (%s, %s) ON CONFLICT (key) DO UPDATE SET data = excluded.data"
SELECT = "SELECT data::json FROM plain WHERE key = %s"
ROW = json.dumps(sample_row(1, revision="VISITS")).replace('"VISITS"', "%d")

SCRIPT = """
math.randomseed({seed})
function request()
  local path = string.format("/v1/stores/store-%d/{operation}", math.random({stores}))
  local body = string.format([[{body}]], math.random({keys}) - 1, math.random(1e9))
  return wrk.format("POST", path, {{Authorization = "Bearer {token}"}}, body)
end
"""
PUT = ("put", f'{{"key": "customer-%07d", "data": {ROW}}}')
GET = ("get", '{"key": "customer-%07d"}')
CACHED_GET = ("get", '{"key": "customer-%07d", "cached": true}')

_seeds = count()


def over_http(bench, servers, request, stores=1):
    """Requests a second, from 64 connections that are spread over the servers."""
    loads = []
    for number, server in enumerate(servers):
        fields = {"operation": request[0], "body": request[1], "stores": stores, "keys": bench.size(KEYS)}
        script = bench.path("requests.lua")
        script.write_text(SCRIPT.format(seed=next(_seeds), token=server.token, **fields))
        connections = len(range(number, CALLERS, len(servers)))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds(bench)}s", "-s", script, server.url]
        loads.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    reports = [load.communicate()[0] for load in loads]
    assert not any("Non-2xx" in report for report in reports), reports
    return sum(float(re.search(r"Requests/sec:\s*(\S+)", report)[1]) for report in reports)


def seconds(bench):
    return 1 if bench.quick else 2


def upsert(connection, number):
    connection.execute(UPSERT, (key_of(number), ROW % random.randrange(10**9)))


def select(connection, number):
    connection.execute(SELECT, (key_of(number),)).fetchone()


def in_threads(bench, url, call, callers=CALLERS):
    """Calls a second, from threads that each have a connection."""

    def work(connection):
        done = 0
        while time.perf_counter() < end:
            call(connection, random.randrange(bench.size(KEYS)))
            done += 1
        return done

    with ExitStack() as stack, ThreadPoolExecutor(callers) as threads:
        connections = [stack.enter_context(psycopg.connect(url, autocommit=True)) for _ in range(callers)]
        start = time.perf_counter()
        end = start + seconds(bench)
        return sum(threads.map(work, connections)) / (time.perf_counter() - start)


def embedded_puts(bench, store):
    numbers = range(bench.size(2_000))
    revision = random.randrange(10**9)
    return per_second(lambda: [store.put(key_of(n), sample_row(n, revision)) for n in numbers], len(numbers))


def run(bench):
    # /tmp may be in memory, where nothing is durable.
    with running_cluster(parent="/var/tmp") as cluster, ExitStack() as stack:
        url = cluster.url()
        db = stack.enter_context(rowkeep.open(url))
        for number in range(1, STORES + 1):
            put_many(db, f"store-{number}", range(bench.size(KEYS)))
        sql(url, "CREATE TABLE plain (key text PRIMARY KEY, data text NOT NULL)")
        with psycopg.connect(url) as connection:
            for number in range(bench.size(KEYS)):
                upsert(connection, number)
        sql(url, "VACUUM ANALYZE")
        servers = [stack.enter_context(running_server(url))]
        http, plain = partial(over_http, bench, servers), partial(in_threads, bench, url)

        bench.measure(
            "HTTP write, 64 connections, 1 server, 1 store",
            "/s",
            partial(http, PUT),
            "psycopg upserts, 64 threads",
            partial(plain, upsert),
            at_least=1,
        )
        bench.measure(
            "HTTP read, 64 connections",
            "/s",
            partial(http, GET),
            "psycopg selects, 64 threads",
            partial(plain, select),
        )
        bench.measure("HTTP cached read, 64 connections", "/s", partial(http, CACHED_GET))
        bench.measure("Embedded write, one caller", "/s", partial(embedded_puts, bench, db.store("store-1")))
        for server_count, store_counts in ((1, (4, STORES)), (3, (1, STORES))):
            servers += [stack.enter_context(running_server(url)) for _ in range(server_count - len(servers))]
            for stores in store_counts:
                spread = (
                    f"{server_count} server{'s' * (server_count > 1)}, {stores} store{'s' * (stores > 1)}"
                )
                bench.measure(f"HTTP write, 64 connections, {spread}", "/s", partial(http, PUT, stores))
