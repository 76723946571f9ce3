"""The stored form of a row: its JSON as a masked reader sees it, plus the sealed secrets."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from rowkeep.model.rows import NOBODY, Row, Writer
from rowkeep.model.values import encode

type Sealed = dict[str, bytes]  # ciphertext by path


class _Extras(Struct, gc=False):
    sealed: Sealed = {}
    purged: bool = False


class _Document(Struct, omit_defaults=True, gc=False):
    key: str
    data: Any
    version: int
    created_at: datetime
    updated_at: datetime
    tags: list[str] = []
    expires_at: datetime | None = None
    field_expires_at: dict[str, datetime] = {}
    written_by: Writer = NOBODY
    masked: list[str] = []
    sealed: Sealed | None = None
    purged: bool = False


read_row = msgspec.json.Decoder(Row).decode
_read_extras = msgspec.json.Decoder(_Extras).decode
_fields_of = msgspec.structs.astuple


def write_row(row: Row, sealed: Sealed | None = None) -> bytes:
    return encode(_Document(*_fields_of(row), sealed))  # type: ignore[call-arg]


def read_sealed(doc: bytes) -> Sealed:
    return _read_extras(doc).sealed


def is_purged(doc: bytes) -> bool:
    return _read_extras(doc).purged


def blanked(doc: bytes) -> bytes:
    """What `purge` leaves: who wrote the key and when, but no value."""
    row = read_row(doc)
    return encode(
        _Document(
            row.key, None, row.version, row.created_at, row.updated_at, written_by=row.written_by, purged=True
        )
    )
