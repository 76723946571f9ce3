"""Waiting, and reading feeds, for the coordination tests."""

import time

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


def lines_in(db, table):
    return db.transport.engine.core.database.query(f"SELECT count(*) FROM {table}")[0][0]
