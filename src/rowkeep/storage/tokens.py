"""SQL for tokens."""

from msgspec import Struct
from msgspec.structs import astuple

from rowkeep.storage.database import Connection, Insert, Source


class TokenRecord(Struct):
    hash: bytes
    id: str
    workspace: str
    name: str
    scopes: bytes  # JSON
    stores: bytes  # JSON
    created_at: int


_SELECT = f"SELECT {', '.join(TokenRecord.__struct_fields__)} FROM rk_tokens"
_ADD = Insert.into("rk_tokens", " ".join(TokenRecord.__struct_fields__))


def find(source: Source, token_hash: bytes) -> TokenRecord | None:
    found = source.query(f"{_SELECT} WHERE hash = ?", (token_hash,))
    return TokenRecord(*found[0]) if found else None


def in_workspace(source: Source, workspace: str) -> list[TokenRecord]:
    return [
        TokenRecord(*line)
        for line in source.query(f"{_SELECT} WHERE workspace = ? ORDER BY name", (workspace,))
    ]


def add(connection: Connection, record: TokenRecord) -> None:
    connection.insert(_ADD, [astuple(record)])


def remove(connection: Connection, token_hash: bytes) -> None:
    connection.execute("DELETE FROM rk_tokens WHERE hash = ?", (token_hash,))
