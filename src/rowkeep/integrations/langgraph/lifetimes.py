"""TTLs that start again on a read. Tags hold what that takes, so a row's data is just the item's value."""

from datetime import datetime
from typing import Any

from rowkeep.model.errors import Invalid
from rowkeep.model.rows import Row
from rowkeep.model.times import FOREVER, check_duration, format_duration

_TTL_TAG = "langgraph-ttl:"
_UPDATED_TAG = "langgraph-updated:"  # a refresh moves the row's `updated_at`, but must not move the item's


def lifetime(minutes: float | None) -> dict[str, Any]:
    """The arguments of a `put` that lasts this long."""
    if minutes is None:
        return {"ttl": FOREVER}
    if not isinstance(minutes, int | float):
        raise Invalid("a LangGraph ttl is a number of minutes")
    seconds = check_duration(minutes * 60, "ttl")
    return {"ttl": seconds, "tags": [_TTL_TAG + format_duration(seconds)]}


def _tagged(row: Row, label: str) -> str | None:
    return next((tag.removeprefix(label) for tag in row.tags if tag.startswith(label)), None)


def updated_at(row: Row) -> datetime:
    noted = row.tags and _tagged(row, _UPDATED_TAG)
    return datetime.fromisoformat(noted) if noted else row.updated_at


def refresh(row: Row) -> dict[str, Any] | None:
    """The arguments of the `touch` that starts a row's TTL again, if it has one."""
    if not (ttl := _tagged(row, _TTL_TAG)):
        return None
    tags = [*row.tags, _UPDATED_TAG + updated_at(row).isoformat()]
    # Whoever wrote the row since has set its deadline, and that one stands.
    return {"key": row.key, "ttl": ttl, "tags": tags, "if_version": row.version}
