"""SQL that reads a store whole, to verify it."""

from collections.abc import Iterator

from rowkeep.storage.database import Connection, Record, Source

_OF_STORES = ("rk_settings", "rk_rows", "rk_entries", "rk_changes", "rk_webhooks")


def rows(connection: Connection, store: int) -> Iterator[Record]:
    return connection.stream("SELECT key, due, ends, doc FROM rk_rows WHERE store = ?", (store,))


def entries(connection: Connection, store: int) -> Iterator[Record]:
    return connection.stream("SELECT store, path, value, key FROM rk_entries WHERE store = ?", (store,))


def changes(connection: Connection, store: int) -> Iterator[Record]:
    sql = "SELECT revision, key, doc_before, doc_after FROM rk_changes WHERE store = ?"
    return connection.stream(sql, (store,))


def orphans(source: Source) -> dict[str, int]:
    """How many lines of each table belong to no store."""
    known = "SELECT id FROM rk_stores UNION SELECT store FROM rk_trash"
    counts = {
        name: source.query(f"SELECT count(*) FROM {name} WHERE store NOT IN ({known})")[0][0]
        for name in _OF_STORES
    }
    return {name: count for name, count in counts.items() if count}


def sqlite_faults(source: Source) -> list[str]:
    return [message for (message,) in source.query("PRAGMA integrity_check(20)") if message != "ok"]
