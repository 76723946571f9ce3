"""The model's keyed writes. Each takes a draft of the row, and gives what to change in it."""

from datetime import timedelta
from fractions import Fraction

from tests.support.model.state import Refusal
from tests.support.oracle import ABSENT, dig, is_number


def later(now, seconds):
    return None if seconds in (None, "forever") else now + timedelta(seconds=seconds)


def _merged(base, patch):
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    return base | {name: _merged(base.get(name), value) for name, value in patch.items()}


def _without(data, path):
    name, _, rest = path.partition(".")
    if not isinstance(data, dict) or name not in data:
        return data
    if rest:
        return data | {name: _without(data[name], rest)}
    return {each: value for each, value in data.items() if each != name}


def _with(data, path, value):
    if not isinstance(data, dict):
        raise Refusal("invalid")
    name, _, rest = path.partition(".")
    return data | {name: _with(data.get(name, {}), rest, value) if rest else value}


def _deadlines_in(data, deadlines):
    return {name: at for name, at in deadlines.items() if at and isinstance(data, dict) and name in data}


def put(row, op, now):
    return {"data": op["data"], "tags": sorted(set(op.get("tags", ()))), "field_expires_at": {}}


def touch(row, op, now):
    return {"tags": sorted(set(op.get("tags", row["tags"])))}


def merge(row, op, now):
    data = row["data"]
    for path in op.get("unset", ()):
        data = _without(data, path)
    deadlines = _deadlines_in(data, row["field_expires_at"])
    if "field_ttl" in op:
        deadlines |= dict.fromkeys(op["data"], later(now, op["field_ttl"]))
    data = _merged(data, op["data"])
    return touch(row, op, now) | {"data": data, "field_expires_at": _deadlines_in(data, deadlines)}


def increment(row, op, now):
    old = dig(row["data"], op["field"])
    old = 0 if old is ABSENT else old
    if not is_number(old):
        raise Refusal("invalid")
    exact = Fraction(str(old)) + Fraction(str(op["by"]))
    total = float(exact) if float in (type(old), type(op["by"])) else int(exact)
    data = _with(row["data"], op["field"], total)
    if not op.get("min", total) <= total <= op.get("max", total):
        return None
    top, deadlines = op["field"].partition(".")[0], row["field_expires_at"]
    if top not in row["data"]:
        deadlines = deadlines | {top: later(now, op.get("field_ttl"))}
    return {"data": data, "field_expires_at": _deadlines_in(data, deadlines)}


def advance(row, op, now):
    def amount(value):
        if not (is_number(value) or (isinstance(value, str) and value.isdigit())):
            raise Refusal("invalid")
        return Fraction(str(value))

    old = dig(row["data"], op["field"])
    if old is not ABSENT and amount(op["to"]) <= amount(old):
        return None
    return {"data": _with(row["data"], op["field"], op["to"])}


def append(row, op, now):
    old = dig(row["data"], op["field"])
    if old is not ABSENT and not isinstance(old, list):
        raise Refusal("invalid")
    items = ([] if old is ABSENT else old) + op["items"]
    while len(items) > op.get("keep_last", len(items)):
        items.pop(0)
    deadlines = filter(None, (row["expires_at"], later(row["created_at"], op.get("max_ttl"))))
    return {"data": _with(row["data"], op["field"], items), "expires_at": min(deadlines, default=None)}


WRITES = {write.__name__: write for write in (put, touch, merge, increment, advance, append)}
