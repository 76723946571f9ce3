"""SQL for the change log."""

from collections.abc import Iterator, Sequence
from itertools import starmap

from msgspec import Struct

from rowkeep.model.rows import ChangeType
from rowkeep.storage.database import Connection, Insert, Parameters, Record, Source, in_lists, not_in
from rowkeep.storage.stores import StoreRecord


class ChangeRecord(Struct, gc=False):
    store: int
    revision: int
    previous: int | None
    at: int
    logged_bytes: int
    type: ChangeType
    key: str
    workflow: str | None
    run: str | None
    token: str | None
    doc_after: bytes | None
    doc_before: bytes | None


_SELECT = f"SELECT {', '.join(ChangeRecord.__struct_fields__)} FROM rk_changes"
_APPEND = Insert.into("rk_changes", " ".join(ChangeRecord.__struct_fields__))


def append(connection: Connection, records: Sequence[Parameters]) -> None:
    """Takes plain tuples in `ChangeRecord`'s order, since every write makes one."""
    connection.insert(_APPEND, records)


def after(connection: Connection, store: int, revision: int, limit: int) -> Iterator[ChangeRecord]:
    sql = f"{_SELECT} WHERE store = ? AND revision > ? ORDER BY revision LIMIT ?"
    return starmap(ChangeRecord, connection.stream(sql, (store, revision, limit)))


def keys_after(source: Source, store: int, revision: int, limit: int) -> list[str]:
    sql = "SELECT key FROM rk_changes WHERE store = ? AND revision > ? ORDER BY revision LIMIT ?"
    return [key for (key,) in source.query(sql, (store, revision, limit))]


def of_run(connection: Connection, store: int, run: str, first: int, last: int) -> Iterator[ChangeRecord]:
    sql = f"{_SELECT} WHERE store = ? AND revision BETWEEN ? AND ? AND run = ? ORDER BY revision LIMIT 500"
    while first <= last:
        start = first
        for record in starmap(ChangeRecord, connection.stream(sql, (store, first, last, run))):
            first = record.revision + 1
            yield record
        if first == start:
            return


def load(connection: Connection, store: int, revisions: Sequence[int]) -> Iterator[ChangeRecord]:
    """Takes revisions newest first, and keeps that order."""
    for marks, chunk in in_lists(revisions):
        sql = f"{_SELECT} WHERE store = ? AND revision IN ({marks}) ORDER BY revision DESC"
        yield from starmap(ChangeRecord, connection.stream(sql, (store, *chunk)))


def exists(source: Source, store: int, revision: int) -> bool:
    return bool(source.query("SELECT 1 FROM rk_changes WHERE store = ? AND revision = ?", (store, revision)))


def last_removal(source: Source, store: int, key: str, before: int) -> int | None:
    found = source.query(
        "SELECT max(revision) FROM rk_changes"
        " WHERE store = ? AND key = ? AND revision < ? AND doc_after IS NULL",
        (store, key, before),
    )
    revision: int | None = found[0][0]
    return revision


def of_key(source: Source, store: int, key: str, newest: int | None) -> Iterator[int]:
    """The revisions that changed a key, from `newest` back, through its deletions too."""
    while newest is not None:
        links = source.query(
            "WITH RECURSIVE chain (revision, previous) AS ("
            " SELECT revision, previous FROM rk_changes WHERE store = ? AND revision = ? AND key = ?"
            " UNION ALL SELECT c.revision, c.previous FROM chain CROSS JOIN rk_changes c"
            " WHERE c.store = ? AND c.revision = chain.previous"
            ") SELECT revision, previous FROM chain LIMIT 128",
            (store, newest, key, store),
        )
        if not links:
            return
        yield from (revision for revision, _ in links)
        oldest, previous = links[-1]
        newest = previous or last_removal(source, store, key, oldest)


def rewrite(connection: Connection, records: Sequence[ChangeRecord]) -> None:
    connection.execute_many(
        "UPDATE rk_changes SET doc_after = ?, doc_before = ? WHERE store = ? AND revision = ?",
        [(each.doc_after, each.doc_before, each.store, each.revision) for each in records],
    )


def horizon(source: Source, store: StoreRecord, now: int) -> int:
    """The newest revision that is out of the store's history, whether or not it has been removed yet."""
    found = source.query(
        "SELECT revision FROM rk_changes WHERE store = ? AND revision > ? AND at > ? AND logged_bytes >= ?"
        " ORDER BY revision LIMIT 1",
        (store.id, store.trimmed, now - store.history_micros, store.logged_bytes - store.history_bytes),
    )
    if not found:
        stale = source.query("SELECT max(revision) FROM rk_changes WHERE store = ?", (store.id,))
    else:
        stale = source.query(
            "SELECT max(revision) FROM rk_changes WHERE store = ? AND revision < ?", (store.id, found[0][0])
        )
    return max(store.trimmed, stale[0][0] or 0)


_STALE = (
    "(c.revision <= s.trimmed OR c.at <= ? - s.history_micros"
    " OR c.logged_bytes < s.logged_bytes - s.history_bytes)"
    " AND NOT EXISTS (SELECT 1 FROM rk_webhooks w"
    " WHERE w.store = s.id AND w.failed = 0 AND w.delivered < c.revision)"
)


def stores_to_trim(source: Source, now: int, limit: int, but: Sequence[int]) -> list[Record]:
    """Workspace and slug of stores whose oldest change is past their history and awaited by no webhook."""
    return source.query(
        "SELECT s.workspace, s.slug FROM rk_stores s WHERE EXISTS (SELECT 1 FROM rk_changes c"
        " WHERE c.store = s.id AND c.revision = (SELECT min(revision) FROM rk_changes WHERE store = s.id)"
        f" AND {_STALE}){not_in('s.id', but)} LIMIT ?",
        (now, *but, limit),
    )


def trim(connection: Connection, store: int, now: int, limit: int, limit_bytes: int) -> tuple[int, bool]:
    """Removes the oldest changes that may go. Returns the last revision removed, and whether more may go."""
    oldest = connection.query(
        f"SELECT c.revision, c.logged_bytes, {_STALE} FROM rk_stores s CROSS JOIN"
        " (SELECT revision, at, logged_bytes FROM rk_changes WHERE store = ? ORDER BY revision LIMIT ?) AS c"
        " WHERE s.id = ?",
        (now, store, limit, store),
    )
    oldest.sort()
    last, more = 0, len(oldest) == limit
    for revision, logged_bytes, stale in oldest:
        if not stale or logged_bytes - oldest[0][1] > limit_bytes:
            more = bool(stale)
            break
        last = revision
    connection.execute("DELETE FROM rk_changes WHERE store = ? AND revision <= ?", (store, last))
    return last, more
