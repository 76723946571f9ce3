"""A row, its writer, and a change to it."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

type ChangeType = Literal["created", "updated", "deleted", "expired"]


class Writer(Struct, frozen=True, gc=False):
    """Who made a write: the workflow and run that the caller named, and its token's name."""

    workflow: str | None = None
    run: str | None = None
    token: str | None = None


NOBODY = Writer()


class Row(Struct, gc=False):
    """A JSON value under a key."""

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


class Change(Struct):
    """One step in a store's history. An expiry has no writer; `before` names who set it."""

    revision: int
    type: ChangeType
    key: str
    before: Row | None
    after: Row | None
    at: datetime
    written_by: Writer
