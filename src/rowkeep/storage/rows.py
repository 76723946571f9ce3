"""SQL for rows."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct

from rowkeep.storage.database import Connection, Insert, Prematch, Record, Source, in_lists, not_in

# Store, key, due, ends, attempts and doc.
type RowRecord = tuple[int, str, int | None, int | None, int, bytes]

# The one statement behind `get`. It takes the workspace, the slug and the key.
SELECT_DOC = (
    "SELECT doc, store FROM rk_rows"
    " WHERE store = (SELECT id FROM rk_stores WHERE workspace = ? AND slug = ?) AND key = ?"
)

_COLUMNS = "store key due ends attempts doc"
_SELECT = f"SELECT {', '.join(_COLUMNS.split())} FROM rk_rows"
_SELECT_ONE = f"{_SELECT} WHERE store = ? AND key = ?"
_ANY_TEXT = Prematch()
_SAVE = Insert.into("rk_rows", _COLUMNS, on="store key", update="due ends attempts doc")


class KeyRange(Struct, frozen=True):
    """The keys from `low` up to but not including `high`, and which way to walk them."""

    low: str = ""
    high: str | None = None
    descending: bool = False

    def beyond(self, key: str) -> KeyRange:
        """What is left once the walk has passed `key`."""
        if self.descending:
            return KeyRange(self.low, min(key, self.high or key), descending=True)
        return KeyRange(max(self.low, key + "\x01"), self.high)  # no key holds NUL, so none lies between

    def sql(self) -> tuple[str, tuple[str, ...]]:
        if self.high is None:
            return "key >= ?", (self.low,)
        return "key >= ? AND key < ?", (self.low, self.high)

    @property
    def order(self) -> str:
        return "key DESC" if self.descending else "key"


def load(connection: Connection, store: int, keys: Iterable[str]) -> Iterator[RowRecord]:
    for marks, chunk in in_lists(keys):
        yield from connection.stream(f"{_SELECT} WHERE store = ? AND key IN ({marks})", (store, *chunk))


def load_one(source: Source, store: int, key: str) -> RowRecord | None:
    found: list[Any] = source.query(_SELECT_ONE, (store, key))
    return found[0] if found else None


def docs(source: Source, workspace: str, slug: str, keys: Iterable[str]) -> dict[str, tuple[bytes, int]]:
    """What `SELECT_DOC` gives, for each of the keys that has a row."""
    sql = (
        "SELECT key, doc, store FROM rk_rows"
        " WHERE store = (SELECT id FROM rk_stores WHERE workspace = ? AND slug = ?) AND key IN ({})"
    )
    return {
        key: (doc, store)
        for marks, chunk in in_lists(keys)
        for key, doc, store in source.query(sql.format(marks), (workspace, slug, *chunk))
    }


def save(connection: Connection, records: Sequence[RowRecord]) -> None:
    connection.insert(_SAVE, records)


def remove(connection: Connection, store: int, keys: Iterable[str]) -> None:
    for marks, chunk in in_lists(keys):
        connection.execute(f"DELETE FROM rk_rows WHERE store = ? AND key IN ({marks})", (store, *chunk))


def walk(
    connection: Connection, store: int, keys: KeyRange, limit: int, hints: Prematch = _ANY_TEXT
) -> Iterator[Record]:
    """Key and doc of the rows in a range that may fit the hints."""
    bounds, values = keys.sql()
    holds, needles = connection.prematch(hints)
    sql = f"SELECT key, doc FROM rk_rows WHERE store = ? AND {bounds}{holds} ORDER BY {keys.order} LIMIT ?"
    return connection.stream(sql, (store, *values, *needles, limit))


def count_live(source: Source, store: int, keys: KeyRange, now: int) -> int:
    bounds, values = keys.sql()
    sql = f"SELECT count(*) FROM rk_rows WHERE store = ? AND {bounds} AND (ends IS NULL OR ends > ?)"
    return int(source.query(sql, (store, *values, now))[0][0])


# `store + 0` keeps the planner on the index of deadlines, where few rows are overdue.
_OVERDUE = "FROM rk_rows WHERE due <= ? AND store + 0 = ?"


def count_ended(source: Source, store: int, now: int) -> int:
    return int(source.query(f"SELECT count(*) {_OVERDUE} AND ends <= ?", (now, store, now))[0][0])


def ended_keys(source: Source, store: int, now: int, limit: int) -> list[str]:
    sql = f"SELECT key {_OVERDUE} AND ends <= ? ORDER BY due LIMIT ?"
    return [key for (key,) in source.query(sql, (now, store, now, limit))]


def keys_with_lapsed_fields(source: Source, store: int, now: int, limit: int) -> list[str]:
    sql = f"SELECT key {_OVERDUE} AND (ends IS NULL OR ends > ?) ORDER BY due LIMIT ?"
    return [key for (key,) in source.query(sql, (now, store, now, limit))]


def overdue(source: Source, now: int, limit: int, but: Sequence[int]) -> list[Record]:
    """Workspace, slug, key and size of the rows in any store that have passed a deadline, earliest first."""
    return source.query(
        "SELECT s.workspace, s.slug, r.key, length(r.doc) FROM rk_rows r CROSS JOIN rk_stores s"
        f" WHERE r.due <= ? AND s.id = r.store + 0{not_in('r.store', but)} ORDER BY r.due LIMIT ?",
        (now, *but, limit),
    )


def count_keys(source: Source, store: int, keys: KeyRange, at_most: int) -> int:
    bounds, values = keys.sql()
    sql = f"SELECT count(*) FROM (SELECT 1 FROM rk_rows WHERE store = ? AND {bounds} LIMIT ?) AS some_rows"
    return int(source.query(sql, (store, *values, at_most))[0][0])


def is_overdue(source: Source, workspace: str, slug: str, key: str, now: int) -> bool:
    return bool(source.query(f"{SELECT_DOC} AND coalesce(due <= ?, false)", (workspace, slug, key, now)))


def overdue_keys(source: Source, workspace: str, slug: str, now: int, limit: int) -> list[str]:
    sql = (
        "SELECT key FROM rk_rows WHERE due <= ?"
        " AND store + 0 = (SELECT id FROM rk_stores WHERE workspace = ? AND slug = ?) ORDER BY due LIMIT ?"
    )
    return [key for (key,) in source.query(sql, (now, workspace, slug, limit))]
