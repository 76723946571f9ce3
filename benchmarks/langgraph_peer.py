"""LangGraph's SqliteStore, syncing every commit."""

from contextlib import contextmanager

from langgraph.store.sqlite import SqliteStore

# It ships with a rollback journal. A write-ahead log is just as durable, and quicker.
SHIPPED, TUNED = "SqliteStore", "SqliteStore, switched to WAL"
_JOURNALS = {SHIPPED: "DELETE", TUNED: "WAL"}


@contextmanager
def sqlite_store(bench, peer):
    with SqliteStore.from_conn_string(str(bench.path("langgraph.db"))) as store:
        store.conn.executescript(
            f"PRAGMA journal_mode = {_JOURNALS[peer]}; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON"
        )
        store.setup()
        yield store
