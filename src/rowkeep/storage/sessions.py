"""SQL for the console's sign-in links and sessions."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from rowkeep.storage.database import Connection, Insert, Source

type Kind = Literal["link", "session"]


class SessionRecord(Struct):
    hash: bytes
    kind: Kind
    token_hash: bytes | None
    expires_at: int


_ADD = Insert.into("rk_sessions", " ".join(SessionRecord.__struct_fields__))
_FIND = (
    f"SELECT {', '.join(SessionRecord.__struct_fields__)} FROM rk_sessions"
    " WHERE hash = ? AND kind = ? AND expires_at > ?"
)


def find(source: Source, secret_hash: bytes, kind: Kind, now: int, lock: str = "") -> SessionRecord | None:
    found = source.query(_FIND + lock, (secret_hash, kind, now))
    return SessionRecord(*found[0]) if found else None


def add(connection: Connection, record: SessionRecord) -> None:
    connection.insert(_ADD, [astuple(record)])


def remove(connection: Connection, secret_hash: bytes) -> None:
    connection.execute("DELETE FROM rk_sessions WHERE hash = ?", (secret_hash,))


def remove_expired(connection: Connection, now: int) -> None:
    connection.execute("DELETE FROM rk_sessions WHERE expires_at <= ?", (now,))
