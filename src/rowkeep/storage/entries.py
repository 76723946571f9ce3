"""SQL for the index table, which serves tags and declared indexes. Walks give value, key and doc."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from rowkeep.storage.database import Connection, Insert, Parameters, Record, Source
from rowkeep.storage.rows import KeyRange

type Entry = tuple[int, str, bytes, str]  # store, path, value and key

_ADD = Insert.into("rk_entries", "store path value key")


class Span(Struct, frozen=True):
    """The entries of one path whose values lie from `low` to `high`, both included."""

    path: str
    low: bytes
    high: bytes

    def sql(self, store: int) -> tuple[str, tuple[object, ...]]:
        if self.low == self.high:
            return "store = ? AND path = ? AND value = ?", (store, self.path, self.low)
        return "store = ? AND path = ? AND value >= ? AND value <= ?", (store, self.path, self.low, self.high)


def add(connection: Connection, entries: Sequence[Entry]) -> None:
    connection.insert(_ADD, entries)


def remove(connection: Connection, entries: Sequence[Entry]) -> None:
    connection.execute_many(
        "DELETE FROM rk_entries WHERE store = ? AND path = ? AND value = ? AND key = ?", entries
    )


def remove_all_but(connection: Connection, store: int, path: str) -> None:
    connection.execute("DELETE FROM rk_entries WHERE store = ? AND path <> ?", (store, path))


def count(source: Source, store: int, span: Span, at_most: int) -> int:
    where, values = span.sql(store)
    sql = f"SELECT count(*) FROM (SELECT 1 FROM rk_entries WHERE {where} LIMIT ?) AS some_entries"
    return int(source.query(sql, (*values, at_most))[0][0])


def _walk(connection: Connection, where: str, order: str, parameters: Parameters) -> Iterator[Record]:
    # A subquery and not a join, so that no planner reads or sorts documents beyond the limit.
    return connection.stream(
        "SELECT value, key, (SELECT doc FROM rk_rows r WHERE r.store = e.store AND r.key = e.key)"
        f" FROM (SELECT store, value, key FROM rk_entries WHERE {where} ORDER BY {order} LIMIT ?) AS e",
        parameters,
    )


def walk_by_key(
    connection: Connection, store: int, span: Span, keys: KeyRange, limit: int
) -> Iterator[Record]:
    where, values = span.sql(store)
    bounds, ends = keys.sql()
    return _walk(connection, f"{where} AND {bounds}", keys.order, (*values, *ends, limit))


def walk_up(connection: Connection, store: int, span: Span, after_key: str, limit: int) -> Iterator[Record]:
    """By value and then key, starting after `after_key` among the entries of the lowest value."""
    where = "store = ? AND path = ? AND (value, key) > (?, ?) AND value <= ?"
    return _walk(connection, where, "value, key", (store, span.path, span.low, after_key, span.high, limit))


def walk_down(connection: Connection, store: int, span: Span, limit: int) -> Iterator[Record]:
    """By value and then key, both falling, over the values below the span's highest."""
    where = "store = ? AND path = ? AND value >= ? AND value < ?"
    return _walk(connection, where, "value DESC, key DESC", (store, span.path, span.low, span.high, limit))
