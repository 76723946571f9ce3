"""Durations and instants."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Final, Literal

import msgspec

from rowkeep.model import limits
from rowkeep.model.errors import Invalid

FOREVER: Final = "forever"
EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)

type Clock = Callable[[], datetime]
system_clock: Clock = partial(datetime.now, UTC)

_MICROSECOND = timedelta(microseconds=1)
_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_DURATION = re.compile(r"\s*(-?[0-9]{1,30}(?:\.[0-9]{1,30})?) ?(ms|[wdhms])?\s*")


def seconds_in(duration: object, what: str) -> float:
    """Reads any spelling of a length of time, without judging its size."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if isinstance(duration, int | float) and not isinstance(duration, bool):
        return duration
    if isinstance(duration, str) and (match := _DURATION.fullmatch(duration)):
        return float(match[1]) * _UNIT_SECONDS[match[2] or "s"]
    raise Invalid(f'{what} must be a duration such as "500ms", "90s", "15m", "24h" or "7d", or seconds')


def check_duration(duration: object, what: str) -> float:
    seconds = seconds_in(duration, what)
    if not 0.001 <= seconds <= limits.DURATION_SECONDS:
        raise Invalid(f"{what} must be between 1 millisecond and 100 years")
    return float(seconds)


def check_ttl(duration: object, what: str) -> float | Literal["forever"] | None:
    if duration is None:
        return None
    return FOREVER if duration == FOREVER else check_duration(duration, what)


def check_wait(duration: object) -> float:
    seconds = 0 if duration is None else seconds_in(duration, "wait")
    if not 0 <= seconds <= limits.WAIT_SECONDS:
        raise Invalid(f"wait must be between 0 and {limits.WAIT_SECONDS} seconds")
    return float(seconds)


def format_duration(seconds: float) -> str:
    """The spelling with the largest unit, up to days, that is exact."""
    for unit in "dhms":
        if seconds % _UNIT_SECONDS[unit] == 0:
            return f"{int(seconds // _UNIT_SECONDS[unit])}{unit}"
    return f"{seconds * 1000:.3f}".rstrip("0").rstrip(".") + "ms"


def after(start: datetime, duration: object) -> datetime:
    return start + timedelta(seconds=seconds_in(duration, "a duration"))


def deadline(start: datetime, ttl: object) -> datetime | None:
    return None if ttl is None or ttl == FOREVER else after(start, ttl)


def check_instant(value: object, what: str) -> datetime:
    """An aware `datetime` or RFC 3339 text, in UTC."""
    try:
        instant = msgspec.convert(value, datetime)
        if instant.tzinfo is not None:
            return instant.astimezone(UTC)
    except msgspec.ValidationError, OverflowError, UnicodeError:
        pass
    raise Invalid(f'{what} must be an RFC 3339 time with its offset, such as "2030-01-31T09:00:00Z"')


def to_micros(instant: datetime) -> int:
    return (instant - EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + micros * _MICROSECOND
