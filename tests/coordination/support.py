"""Waiting, racing and replaying, for the coordination tests."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

PATIENCE_SECONDS = 90
SECRET = "hunter2-do-not-show"
SECRET_SCHEMA = {"type": "object", "properties": {"password": {"type": "string", "sensitive": True}}}


def eventually(look):
    """The first truthy result of `look`."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return found


def together(count, work):
    """Runs `work(number)` on `count` threads that start at one moment, and returns their results."""
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def whole_feed(store, after=0):
    changes = []
    while feed := store.changes(after=after, limit=1000):
        changes += feed.changes
        after = feed.cursor
    return changes


def steps(changes):
    return [(change.type, change.key) for change in changes]


def finish_upkeep(db):
    while db.transport.engine.upkeep.step():
        pass


def put_all(db, data_by_key, **options):
    puts = [{"op": "put", "store": "things", "key": key, "data": data} for key, data in data_by_key.items()]
    assert db.transaction([put | options for put in puts])


def lines_in(db, table):
    return db.transport.engine.core.database.query(f"SELECT count(*) FROM {table}")[0][0]
