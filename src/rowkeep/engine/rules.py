"""The write rules: pure functions from the current row, an operation and the time to the next row.

They never change the current row. The version and writer of the next one are filled in later.
"""

import math
import re
from collections.abc import Callable
from copy import replace
from datetime import datetime
from decimal import Context, Decimal
from typing import Any

from rowkeep.model import limits
from rowkeep.model.errors import Invalid
from rowkeep.model.operations.keyed import (
    Advance,
    Append,
    Increment,
    Merge,
    Put,
    PutRow,
    RowWrite,
    TimedWrite,
    Touch,
)
from rowkeep.model.paths import parse_path, value_at, with_value, without
from rowkeep.model.results import Reason
from rowkeep.model.rows import Row
from rowkeep.model.times import check_instant, deadline, to_micros
from rowkeep.model.values import MISSING, deep_merge, is_number

# The last argument is the store's default TTL. None as an answer means "out of bounds".
type Rule = Callable[[Any, Row | None, datetime, object], Row | None]

_EXACT = Context(prec=50)
_DIGITS = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+")


def unmet_condition(op: RowWrite[Any], current: Row | None) -> Reason | None:
    if current is None:
        return "missing" if op.if_exists or op.if_version or type(op) is Touch else None
    if op.if_absent:
        return "exists"
    return "version" if op.if_version and op.if_version != current.version else None


def _expiry(op: TimedWrite[Any], kept: Row | None, now: datetime, default_ttl: object) -> datetime | None:
    """The deadline that the operation asks for, else the one that `kept` has, else the store's default."""
    if op.ttl is not None:
        return deadline(now, op.ttl)
    if isinstance(op.expires_at, datetime):
        if op.expires_at <= now:
            raise Invalid("expires_at must be in the future")
        return op.expires_at
    return kept.expires_at if kept else deadline(now, default_ttl)


def _revised(
    op: TimedWrite[Any], current: Row | None, now: datetime, data: Any, expiry: datetime | None
) -> Row:
    """The row with other data, keeping its tags and the deadlines of the fields that remain."""
    if current is None:
        return Row(str(op.key), data, 0, now, now, [], expiry)
    deadlines = current.field_expires_at
    if deadlines:
        deadlines = {name: at for name, at in deadlines.items() if type(data) is dict and name in data}
    return Row(current.key, data, 0, current.created_at, now, current.tags, expiry, deadlines)


def _set_field_deadlines(row: Row, names: Any, ttl: object) -> None:
    at = deadline(row.updated_at, ttl)
    kept = {name: old for name, old in row.field_expires_at.items() if name not in names}
    row.field_expires_at = kept if at is None else kept | dict.fromkeys(names, at)


def put(op: Put, current: Row | None, now: datetime, default_ttl: object) -> Row:
    created_at = current.created_at if current else now
    return Row(str(op.key), op.data, 0, created_at, now, op.tags or [], _expiry(op, None, now, default_ttl))


def put_row(op: PutRow, current: Row | None, now: datetime, default_ttl: object) -> Row:
    if op.created_at and (op.created_at - now).total_seconds() > limits.DURATION_SECONDS:
        raise Invalid("created_at is more than 100 years ahead")
    created_at = op.created_at or (current.created_at if current else now)
    return Row(
        str(op.key), op.data, 0, created_at, now, op.tags or [], op.expires_at, op.field_expires_at or {}
    )


def merge(op: Merge, current: Row | None, now: datetime, default_ttl: object) -> Row:
    row = _revised(op, current, now, current.data if current else {}, _expiry(op, current, now, default_ttl))
    if op.unset:
        data = row.data
        for path in op.unset:
            data = without(data, parse_path(path))
        row = _revised(op, row, now, data, row.expires_at)
    if op.data is not MISSING:
        row = _revised(op, row, now, deep_merge(row.data, op.data), row.expires_at)
    if op.field_ttl is not None:
        _set_field_deadlines(row, op.data, op.field_ttl)
    if op.tags is not None:
        row.tags = op.tags
    return row


def touch(op: Touch, current: Row | None, now: datetime, default_ttl: object) -> Row:
    assert current
    row = _revised(op, current, now, current.data, _expiry(op, current, now, default_ttl))
    if op.tags is not None:
        row.tags = op.tags
    return row


def increment(op: Increment, current: Row | None, now: datetime, default_ttl: object) -> Row | None:
    data, path = current.data if current else {}, parse_path(op.field)
    old = value_at(data, path)
    if old is not MISSING and not is_number(old):
        raise Invalid(f"cannot increment {op.field!r}: it does not hold a number")
    value = _add(0 if old is MISSING else old, op.by)
    changed = with_value(data, path, value)
    if (op.min is not None and value < op.min) or (op.max is not None and value > op.max):
        return None
    expiry = current.expires_at if current else _expiry(op, None, now, default_ttl)
    row = _revised(op, current, now, changed, expiry)
    if op.field_ttl is not None and path[0] not in data:
        _set_field_deadlines(row, path[:1], op.field_ttl)
    return row


def _add(left: float, right: float) -> float:
    if type(left) is int and type(right) is int:
        return left + right
    # In decimal, so that ten payments of 0.1 make 1.0.
    total = float(_EXACT.add(Decimal(repr(left)), Decimal(repr(right))))
    if math.isinf(total):
        raise Invalid("the sum is too large for a JSON number")
    return total


def advance(op: Advance, current: Row | None, now: datetime, default_ttl: object) -> Row | None:
    data, path = current.data if current else {}, parse_path(op.field)
    kind, position = _position(op.to, "to")
    if (old := value_at(data, path)) is not MISSING:
        old_kind, old_position = _position(old, f"the value of {op.field!r}")
        if kind != old_kind:
            raise Invalid(f"cannot advance {op.field!r}: it holds {old_kind}, and `to` is {kind}")
        if position <= old_position:
            return None
    return _revised(op, current, now, with_value(data, path, op.to), _expiry(op, current, now, default_ttl))


def _position(value: Any, what: str) -> tuple[str, tuple[int, Decimal]]:
    if is_number(value) or (type(value) is str and _DIGITS.fullmatch(value)):
        return "a number", (0, Decimal(str(value)))
    try:
        check_instant(value, what)
    except Invalid:
        raise Invalid(f"{what} must be a number, a string of digits or an RFC 3339 time") from None
    # The fraction stands apart, since a datetime would round away nanoseconds.
    fraction = _FRACTION.search(value)
    second = check_instant(_FRACTION.sub("", value), what)
    return "a time", (to_micros(second), Decimal(fraction[0] if fraction else 0))


def append(op: Append, current: Row | None, now: datetime, default_ttl: object) -> Row:
    data, path = current.data if current else {}, parse_path(op.field)
    old = value_at(data, path)
    if old is not MISSING and type(old) is not list:
        raise Invalid(f"cannot append to {op.field!r}: it does not hold a list")
    items = (op.items if old is MISSING else old + op.items)[-(op.keep_last or 0) :]
    row = _revised(op, current, now, with_value(data, path, items), _expiry(op, current, now, default_ttl))
    if latest := deadline(row.created_at, op.max_ttl):
        row.expires_at = min(row.expires_at or latest, latest)
    return row


RULES: dict[type, Rule] = {
    Put: put,
    PutRow: put_row,
    Merge: merge,
    Touch: touch,
    Increment: increment,
    Advance: advance,
    Append: append,
}


def first_deadline(row: Row) -> datetime | None:
    """When the row, or a field of it, next expires."""
    if not row.field_expires_at:
        return row.expires_at
    first = min(row.field_expires_at.values())
    return min(first, row.expires_at or first)


def end_of(row: Row) -> datetime | None:
    """When the row is gone: at its own deadline, or with its last field."""
    if not row.field_expires_at or len(row.field_expires_at) < len(row.data):
        return row.expires_at
    last = max(row.field_expires_at.values())
    return min(last, row.expires_at or last)


def as_of(row: Row, now: datetime) -> Row | None:
    """What is left of a row at `now`: the same object if no deadline has passed."""
    due = first_deadline(row)
    if due is None or due > now:
        return row
    if (end := end_of(row)) and end <= now:
        return None
    lapsed = {name for name, at in row.field_expires_at.items() if at <= now}
    return replace(
        row,
        data={name: value for name, value in row.data.items() if name not in lapsed},
        field_expires_at={name: at for name, at in row.field_expires_at.items() if name not in lapsed},
        masked=[path for path in row.masked if parse_path(path)[0] not in lapsed],
        updated_at=max(row.updated_at, *(row.field_expires_at[name] for name in lapsed)),
    )
