"""What operations on rows answer. Over HTTP each is a JSON object with the same fields."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from rowkeep.model.rows import Change, Row

type Reason = Literal["exists", "missing", "version", "bounds", "lease"]


class Found(Struct, gc=False):
    """The answer to one `get`."""

    found: bool
    row: Row | None

    def __bool__(self) -> bool:
        return self.found


class FoundMany(Struct):
    """One answer per key, in order."""

    results: list[Found]


class Applied(Struct, gc=False):
    """Whether a request took effect. `replayed` marks the stored reply to an idempotency key."""

    applied: bool
    replayed: bool = False

    def __bool__(self) -> bool:
        return self.applied


class Write(Applied, kw_only=True, gc=False):
    """The outcome of a write. If it did not apply, `reason` says why and `row` is the current row."""

    created: bool = False
    changed: bool = False
    reason: Reason | None = None
    row: Row | None = None


class FieldWrite(Write, kw_only=True, gc=False):
    """A write to one field, with the value that the field now has."""

    value: Any = None


class Count(FieldWrite, kw_only=True, gc=False):
    """An increment. Out of bounds, `retry_after` is the seconds until the counter expires."""

    retry_after: float | None = None


class Outcomes(Applied, kw_only=True):
    """A transaction's results, in order. If it did not apply, they end with the one at `failed_at`."""

    results: list[Any] = []
    failed_at: int | None = None


class Page(Struct):
    """Rows, and the cursor of the next page if there is one."""

    rows: list[Row]
    cursor: str | None = None
    total: int | None = None


class Deleted(Struct):
    """How many rows went."""

    deleted: int
    replayed: bool = False


class Lease(Struct):
    """A lease on a key. If somebody else has it, `retry_after` is the seconds until theirs lapses."""

    acquired: bool
    lease_token: str | None = None
    lease_expires_at: datetime | None = None
    retry_after: float | None = None
    row: Row | None = None
    replayed: bool = False

    def __bool__(self) -> bool:
        return self.acquired


class ClaimedRow(Struct):
    """A leased row. `attempt` counts its claims since it was last put."""

    row: Row | None
    lease_token: str
    attempt: int


class Claims(Struct):
    """The rows that a claim leased."""

    claims: list[ClaimedRow]
    replayed: bool = False

    def __bool__(self) -> bool:
        return bool(self.claims)


class HistoryPage(Struct):
    """A key's changes, newest first, and the cursor of older ones if there are any."""

    changes: list[Change]
    cursor: int | None = None


class Feed(Struct):
    """A store's changes in commit order. Pass `cursor` as `after` to go on."""

    changes: list[Change]
    cursor: int

    def __bool__(self) -> bool:
        return bool(self.changes)
