"""SQL for leases."""

from collections.abc import Iterable, Sequence

from rowkeep.storage.database import Connection, Insert, Source, in_lists

type LeaseRecord = tuple[int, str, str | None, int]  # store, key, token and expiry

_SAVE = Insert.into("rk_leases", "store key token expires_at", on="store key", update="token expires_at")


def live(source: Source, store: int, keys: Iterable[str], now: int) -> dict[str, LeaseRecord]:
    sql = "SELECT key, token, expires_at FROM rk_leases WHERE store = ? AND key IN ({})"
    return {
        key: (store, key, token, expires_at)
        for marks, chunk in in_lists(keys)
        for key, token, expires_at in source.query(sql.format(marks), (store, *chunk))
        if expires_at > now
    }


def save(connection: Connection, records: Sequence[LeaseRecord]) -> None:
    connection.insert(_SAVE, records)


def remove(connection: Connection, store: int, keys: Iterable[str]) -> None:
    for marks, chunk in in_lists(keys):
        connection.execute(f"DELETE FROM rk_leases WHERE store = ? AND key IN ({marks})", (store, *chunk))


def any_lapsed(source: Source, now: int) -> bool:
    return bool(source.query("SELECT 1 FROM rk_leases WHERE expires_at <= ? LIMIT 1", (now,)))


def trim(connection: Connection, now: int, limit: int) -> None:
    # The outer test matters where a writer can take the lease again between the two steps.
    connection.execute(
        "DELETE FROM rk_leases WHERE expires_at + 0 <= ? AND (store, key) IN"
        " (SELECT store, key FROM rk_leases WHERE expires_at <= ? LIMIT ?)",
        (now, now, limit),
    )
