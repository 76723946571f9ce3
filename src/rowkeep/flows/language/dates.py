"""Moving instants by calendar units, and writing them with Luxon's tokens."""

import calendar
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from rowkeep.flows.errors import Problem, unknown
from rowkeep.flows.language.values import as_decimal
from rowkeep.model.times import from_micros, to_micros

type Token = Callable[[datetime], object]

# Spelled out, since `calendar` and `strftime` would follow the process's locale.
_MONTHS = [month.name.title() for month in calendar.Month]
_DAYS = [day.name.title() for day in calendar.Day]
_PIECE = re.compile(r"'([^']*)'|(([A-Za-z])\3*)|([^A-Za-z']+|')")
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_FORMAT_CHARACTERS = 200


def seconds(instant: datetime) -> int:
    return to_micros(instant) // 1_000_000


def milliseconds(instant: datetime) -> int:
    return to_micros(instant) // 1_000


def iso(instant: datetime) -> str:
    return instant.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _number(letter: str, read: Callable[[datetime], int], *widths: int) -> dict[str, Token]:
    def padded(width: int) -> Token:
        return lambda at: f"{read(at):0{width}}"

    return {letter * width: padded(width) for width in widths}


def _named(letter: str, names: list[str], read: Callable[[datetime], int]) -> dict[str, Token]:
    return _number(letter, read, 1, 2) | {
        letter * 3: lambda at: names[read(at) - 1][:3],
        letter * 4: lambda at: names[read(at) - 1],
    }


_TOKENS: dict[str, Token] = {
    **_number("y", lambda at: at.year, 1, 4),
    "yy": lambda at: f"{at.year % 100:02}",
    **_named("M", _MONTHS, lambda at: at.month),
    **_named("L", _MONTHS, lambda at: at.month),
    **_named("E", _DAYS, datetime.isoweekday),
    **_named("c", _DAYS, datetime.isoweekday),
    **_number("d", lambda at: at.day, 1, 2),
    **_number("o", lambda at: at.timetuple().tm_yday, 1, 3),
    **_number("q", lambda at: (at.month + 2) // 3, 1, 2),
    **_number("W", lambda at: at.isocalendar().week, 1, 2),
    **_number("k", lambda at: at.isocalendar().year, 4),
    **_number("H", lambda at: at.hour, 1, 2),
    **_number("h", lambda at: at.hour % 12 or 12, 1, 2),
    **_number("m", lambda at: at.minute, 1, 2),
    **_number("s", lambda at: at.second, 1, 2),
    **_number("S", lambda at: at.microsecond // 1000, 1, 3),
    "a": lambda at: "AM" if at.hour < 12 else "PM",
    "ZZ": lambda at: f"{at:%:z}",
    "ZZZ": lambda at: f"{at:%z}",
    "z": lambda at: at.tzinfo,
    "x": milliseconds,
    "X": seconds,
}


def _piece(quoted: str, token: str, _letter: str, other: str) -> Token:
    if not token:
        return lambda at: quoted or other or "'"
    if token not in _TOKENS:
        raise Problem(unknown("date token", token, ()) + "; put plain letters in single quotes")
    return _TOKENS[token]


@lru_cache(maxsize=256)
def writer(pattern: str) -> Callable[[datetime], str]:
    if pattern == "iso":
        return iso
    if len(pattern) > _FORMAT_CHARACTERS:
        raise Problem(f"a date format has at most {_FORMAT_CHARACTERS} characters")
    pieces = [_piece(*groups) for groups in _PIECE.findall(pattern)]
    return lambda at: "".join([str(piece(at)) for piece in pieces])


def zone(name: str) -> tzinfo:
    if name.lower() == "utc":
        return UTC
    try:
        return ZoneInfo("Asia/Jerusalem" if name.lower() == "ist" else name)  # as the bots' vendor reads it
    except KeyError, ValueError, OSError:
        raise Problem(
            unknown("time zone", name, ()) + '; use "utc" or a name such as "Europe/Oslo"'
        ) from None


def shifted(at: datetime, amount: int, unit: str) -> datetime:
    """Days and longer units keep the time on the wall clock; shorter ones are exact."""
    try:
        if unit in "yM":
            year, month = divmod(at.year * 12 + at.month - 1 + amount * (12 if unit == "y" else 1), 12)
            last_day = calendar.monthrange(year, month + 1)[1]
            moved = at.replace(year=year, month=month + 1, day=min(at.day, last_day))
        else:
            moved = (at if unit in "wd" else at.astimezone(UTC)) + timedelta(seconds=amount * _SECONDS[unit])
        return moved.astimezone(UTC).astimezone(at.tzinfo)
    except ValueError, OverflowError:
        raise Problem("the time is outside the years 1 to 9999") from None


def read_instant(value: Any, place: tzinfo) -> datetime:
    """Epoch milliseconds, or ISO 8601 text, which is local to `place` unless it has an offset."""
    try:
        number = as_decimal(value)
        at = datetime.fromisoformat(value) if number is None else from_micros(int(number * 1000))
        return (at if at.tzinfo else at.replace(tzinfo=place)).astimezone(place)
    except ValueError, TypeError, OverflowError:
        raise Problem("formatDate needs epoch milliseconds or an ISO 8601 date") from None
