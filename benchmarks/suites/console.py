"""A page of the console's row browser, from a real server, at a million rows beside a thousand."""

import re
from contextlib import contextmanager

import httpx2

import rowkeep
from benchmarks.harness import seconds_each
from benchmarks.loading import key_of, put_many
from rowkeep.console.pages.browser import PAGE_ROWS
from rowkeep.console.visit import link
from tests.support.servers import running_server

SMALL = 1_000


def run(bench):
    rows = bench.size(1_000_000)
    with served(bench, rows) as large, served(bench, SMALL) as small:
        for view in large:
            work = f"Browser page at {rows:,} rows: {view}"
            bench.measure(work, "ms", large[view], f"{SMALL:,} rows", small[view], at_most=2)


@contextmanager
def served(bench, rows):
    """A trial for each view. Each size has its own database, since the menu counts every store's rows."""
    path = bench.path("console.db")
    with rowkeep.open(path) as db:
        views = fill(db, "customers", rows)
    with (
        running_server(path) as server,
        httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):
        client.get(re.search(r"/console/enter\S+", server.banner())[0])

        def trial(query):
            address = link("stores", "customers", **query)
            assert client.get(address).text.count("<tr data-version") == PAGE_ROWS
            return lambda: 1000 * seconds_each(lambda: client.get(address), bench.size(50))

        yield {view: trial(query) for view, query in views.items()}


def fill(db, slug, rows):
    """Returns the query of each view that is timed."""
    db.create_store(slug, row_cap=None, indexes=["score"])
    put_many(db, slug, range(rows), extras=lambda n: {} if n % 10 else {"tags": ["vip"], "ttl": "1d"})
    late_keys = key_of(rows - 100)[:-2]
    return {
        "first page": {},
        "a late page": {"after": db.store(slug).list(prefix=late_keys, limit=1).cursor},
        "key search": {"prefix": late_keys},
        "tag filter": {"tag": "vip"},
        "sorted by an index": {"sort": "-score"},
        "filtered by an index": {"field": "score", "test": "gte", "value": 500},
    }
