"""SQL for data keys, each stored wrapped by the secret key."""

from collections.abc import Sequence

from rowkeep.storage.database import Connection, Insert, Source

type KeyRecord = tuple[int, int, bytes]  # generation, id and wrapped key

_ADD = Insert.into("rk_keys", "generation id wrapped")


def load(source: Source) -> list[KeyRecord]:
    """Oldest first."""
    return source.query("SELECT generation, id, wrapped FROM rk_keys ORDER BY generation")


def add(connection: Connection, record: KeyRecord) -> None:
    """Fails if another transaction added this generation first."""
    connection.insert(_ADD, [record])


def rewrap(connection: Connection, records: Sequence[KeyRecord]) -> None:
    sql = "UPDATE rk_keys SET wrapped = ? WHERE id = ?"
    connection.execute_many(sql, [(wrapped, key_id) for _, key_id, wrapped in records])
