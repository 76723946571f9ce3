"""SQL for the stored replies to idempotency keys."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from rowkeep.storage.database import Connection, Insert, Source, in_lists

type ReplyRow = tuple[bytes, int, int, str, bytes]  # reply, place, store, key and doc

_ADD = Insert.into("rk_replies", "id expires_at fingerprint reply")
_ADD_ROWS = Insert.into("rk_reply_rows", "reply place store key doc")
_SELECT_ROWS = "SELECT reply, place, store, key, doc FROM rk_reply_rows"


class ReplyRecord(Struct):
    id: bytes
    expires_at: int
    fingerprint: bytes
    reply: bytes
    rows: list[ReplyRow] | None = None  # None until they are read


def load(source: Connection, ids: Iterable[bytes]) -> list[ReplyRecord]:
    """Locks them, so that one about to lapse is not trimmed before its rows are read."""
    sql = "SELECT id, expires_at, fingerprint, reply FROM rk_replies WHERE id IN ({})" + source.for_update
    return [
        ReplyRecord(*line)
        for marks, chunk in in_lists(ids)
        for line in source.query(sql.format(marks), chunk)
    ]


def rows_of(source: Source, reply: bytes) -> list[ReplyRow]:
    return source.query(f"{_SELECT_ROWS} WHERE reply = ?", (reply,))


def rows_with_key(source: Source, store: int, key: str) -> list[ReplyRow]:
    return source.query(f"{_SELECT_ROWS} WHERE store = ? AND key = ?", (store, key))


def rows_after(source: Source, store: int, last: ReplyRow | None, limit: int) -> list[ReplyRow]:
    reply, place, _, key, _ = last or (b"", 0, store, "", b"")
    order = "key, reply, place"
    sql = f"{_SELECT_ROWS} WHERE store = ? AND ({order}) > (?, ?, ?) ORDER BY {order} LIMIT ?"
    return source.query(sql, (store, key, reply, place, limit))


def rewrite_rows(connection: Connection, rows: Sequence[ReplyRow]) -> None:
    connection.execute_many(
        "UPDATE rk_reply_rows SET doc = ? WHERE reply = ? AND place = ?",
        [(doc, reply, place) for reply, place, _, _, doc in rows],
    )


def add(connection: Connection, records: Sequence[ReplyRecord]) -> None:
    connection.insert(_ADD, [(each.id, each.expires_at, each.fingerprint, each.reply) for each in records])
    connection.insert(_ADD_ROWS, [row for each in records for row in each.rows or ()])


def lapsed(source: Source, now: int, limit: int) -> list[bytes]:
    sql = "SELECT id FROM rk_replies WHERE expires_at <= ? LIMIT ?"
    return [reply for (reply,) in source.query(sql, (now, limit))]


def remove_lapsed(connection: Connection, ids: Iterable[bytes], now: int) -> None:
    for marks, chunk in in_lists(ids):
        # Checked again, since a key may have been used anew in the meantime.
        sql = f"DELETE FROM rk_replies WHERE id IN ({marks}) AND expires_at + 0 <= ? RETURNING id"
        for gone_marks, gone in in_lists(reply for (reply,) in connection.query(sql, (*chunk, now))):
            connection.execute(f"DELETE FROM rk_reply_rows WHERE reply IN ({gone_marks})", gone)
