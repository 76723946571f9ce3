"""Operations on one key. Each can also be a member of a transaction."""

from datetime import datetime
from typing import Any

from msgspec import UNSET, UnsetType

from rowkeep.model.errors import Invalid
from rowkeep.model.names import check_key, check_tags
from rowkeep.model.operations.base import (
    Duration,
    Instant,
    Key,
    LeaseToken,
    Operation,
    Positive,
    Repeatable,
    Tags,
    check_idempotency_key,
)
from rowkeep.model.paths import parse_path
from rowkeep.model.results import Applied, Count, FieldWrite, Found, Lease, Write
from rowkeep.model.times import check_duration, check_instant, check_ttl, check_wait, seconds_in
from rowkeep.model.values import json_copy


class Get(Operation[Found]):
    """Read one row. With `cached`, a PostgreSQL-backed server may answer from its memory."""

    scope = "read"

    store: str
    key: Key
    cached: bool = False

    def __post_init__(self) -> None:
        self.key = check_key(self.key)


class KeyedWrite[R](Repeatable[R]):
    store: str
    key: Key

    def __post_init__(self) -> None:
        self.key = check_key(self.key)
        if self.idempotency_key is not None:
            self.idempotency_key = check_idempotency_key(self.idempotency_key)


class RowWrite[R: Write](KeyedWrite[R], kw_only=True):
    """A write with conditions. A null version or token is refused: it would make the write unconditional."""

    if_absent: bool = False
    if_exists: bool = False
    if_version: Positive | UnsetType = UNSET
    lease_token: LeaseToken | UnsetType = UNSET
    release: bool = False

    def __post_init__(self) -> None:
        KeyedWrite.__post_init__(self)
        if self.if_absent and (self.if_exists or self.if_version):
            raise Invalid("if_absent cannot hold together with if_exists or if_version")
        if self.release and not self.lease_token:
            raise Invalid("release needs the lease_token of the lease to end")


class TimedWrite[R: Write](RowWrite[R], kw_only=True):
    ttl: Duration = None
    expires_at: Instant = None

    def __post_init__(self) -> None:
        RowWrite.__post_init__(self)
        if self.ttl is not None:
            if self.expires_at is not None:
                raise Invalid("give ttl or expires_at, not both")
            self.ttl = check_ttl(self.ttl, "ttl")
        elif self.expires_at is not None:
            self.expires_at = check_instant(self.expires_at, "expires_at")


class TaggedWrite(TimedWrite[Write], kw_only=True):
    tags: Tags = None

    def __post_init__(self) -> None:
        TimedWrite.__post_init__(self)
        if self.tags:
            self.tags = check_tags(self.tags)


class Put(TaggedWrite):
    """Write a row, replacing its data, tags and expiry."""

    data: Any

    def __post_init__(self) -> None:
        TaggedWrite.__post_init__(self)
        self.data = json_copy(self.data)


class PutRow(RowWrite[Write]):
    """Write a row as an export or its history shows it: with exactly these tags and deadlines."""

    data: Any
    tags: Tags = None
    expires_at: datetime | None = None
    field_expires_at: dict[str, datetime] | None = None
    created_at: datetime | None = None

    def __post_init__(self) -> None:
        RowWrite.__post_init__(self)
        self.data = json_copy(self.data)
        self.tags = check_tags(self.tags or ())
        self.expires_at = self.expires_at and check_instant(self.expires_at, "expires_at")
        self.created_at = self.created_at and check_instant(self.created_at, "created_at")
        deadlines = self.field_expires_at or {}
        if deadlines and not (type(self.data) is dict and deadlines.keys() <= self.data.keys()):
            raise Invalid("field_expires_at names a field that data does not have")
        self.field_expires_at = {
            name: check_instant(at, "field_expires_at") for name, at in deadlines.items()
        }


class Merge(TaggedWrite):
    """Remove the paths in `unset`, then merge `data` into the row: maps deeply, anything else replaces."""

    data: Any = UNSET
    unset: list[str] | None = None
    field_ttl: Duration = None

    def __post_init__(self) -> None:
        TaggedWrite.__post_init__(self)
        if self.data is not UNSET:
            self.data = json_copy(self.data)
        for path in self.unset or ():
            parse_path(path)
        if self.field_ttl is not None:
            self.field_ttl = check_ttl(self.field_ttl, "field_ttl")
            if type(self.data) is not dict:
                raise Invalid("field_ttl needs data that is an object")


class Touch(TaggedWrite):
    """Change a row's expiry or tags, and leave its data alone. Never creates a row."""


class FieldOperation[R: Write](TimedWrite[R]):
    field: str

    def __post_init__(self) -> None:
        TimedWrite.__post_init__(self)
        parse_path(self.field)


class Increment(FieldOperation[Count]):
    """Add to a number, within optional bounds. Missing counts as 0. Deadlines are set only on creation."""

    by: int | float = 1
    min: int | float | None = None
    max: int | float | None = None
    field_ttl: Duration = None

    def __post_init__(self) -> None:
        FieldOperation.__post_init__(self)
        self.by, self.min, self.max = json_copy([self.by, self.min, self.max], "[by, min, max]")
        self.field_ttl = check_ttl(self.field_ttl, "field_ttl")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise Invalid("min is greater than max")


class Advance(FieldOperation[FieldWrite]):
    """Set a field only if `to` is greater: numbers, digit strings or RFC 3339 times."""

    to: Any

    def __post_init__(self) -> None:
        FieldOperation.__post_init__(self)
        if isinstance(self.to, datetime):
            self.to = check_instant(self.to, "to").isoformat().replace("+00:00", "Z")
        self.to = json_copy(self.to, "to")


class Append(FieldOperation[Write]):
    """Add items to a list. `ttl` moves the row's deadline, but never past its creation plus `max_ttl`."""

    items: list[Any]
    keep_last: Positive | None = None
    max_ttl: Duration = None

    def __post_init__(self) -> None:
        FieldOperation.__post_init__(self)
        self.items = json_copy(self.items, "items")
        self.max_ttl = check_ttl(self.max_ttl, "max_ttl")


class Delete(RowWrite[Write]):
    """Remove a row and return it. `purge` also blanks the key's values in history and stored replies."""

    purge: bool = False


class Acquire(KeyedWrite[Lease]):
    """Take a lease on a key, whether or not its row exists, waiting up to `wait` for it."""

    lease: Duration
    wait: Duration = None

    def __post_init__(self) -> None:
        KeyedWrite.__post_init__(self)
        self.lease = check_duration(self.lease, "lease")
        self.wait = check_wait(self.wait)


class Renew(KeyedWrite[Applied]):
    """Make a live lease last for `lease` from now."""

    lease_token: LeaseToken
    lease: Duration

    def __post_init__(self) -> None:
        KeyedWrite.__post_init__(self)
        self.lease = check_duration(self.lease, "lease")


class Release(KeyedWrite[Applied]):
    """End a live lease. `delay` keeps the key unavailable that long."""

    lease_token: LeaseToken
    delay: Duration = None

    def __post_init__(self) -> None:
        KeyedWrite.__post_init__(self)
        delayed = self.delay is not None and seconds_in(self.delay, "delay") != 0
        self.delay = check_duration(self.delay, "delay") if delayed else None


Keyed = Get | Put | PutRow | Merge | Touch | Increment | Advance | Append | Delete | Acquire | Renew | Release
