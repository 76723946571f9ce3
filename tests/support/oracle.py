"""What a query should answer, worked out naively on plain dicts. It shares no code with Rowkeep."""

import operator
from datetime import datetime

ABSENT = object()

_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_KINDS = {type(None): 0, bool: 1, int: 2, float: 2, str: 3, datetime: 4, list: 5, dict: 6, object: 7}


def kind(value):
    """A value's JSON type, numbered in the order in which types sort."""
    return _KINDS[type(value)]


def is_number(value):
    return kind(value) == kind(0)


def equal(left, right):
    if kind(left) != kind(right):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(equal(left[name], right[name]) for name in left)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, left, right, strict=True))
    return left == right


def dig(data, path):
    for name in path.split("."):
        data = data.get(name, ABSENT) if isinstance(data, dict) else ABSENT
    return data


def read(row, field):
    return (row[field[1:]] or ABSENT) if field.startswith("$") else dig(row["data"], field)


def _holds(value, name, operand):
    match name:
        case "$eq" | "$ne":
            return equal(value, operand) == (name == "$eq")
        case "$in" | "$nin":
            return any(equal(value, choice) for choice in operand) == (name == "$in")
        case "$exists":
            return (value is not ABSENT) == operand
        case "$contains" if isinstance(value, list):
            return any(equal(item, operand) for item in value)
        case "$contains":
            return isinstance(value, str) and isinstance(operand, str) and operand in value
        case "$prefix":
            return isinstance(value, str) and value.startswith(operand)
    return kind(value) == kind(operand) and _RANGES[name](value, operand)


def _clause_holds(row, name, wanted):
    match name:
        case "$and":
            return all(matches(row, part) for part in wanted)
        case "$or":
            return any(matches(row, part) for part in wanted)
        case "$not":
            return not matches(row, wanted)
    if not (isinstance(wanted, dict) and any(each.startswith("$") for each in wanted)):
        wanted = {"$eq": wanted}
    return all(_holds(read(row, name), *condition) for condition in wanted.items())


def matches(row, where):
    return all(_clause_holds(row, *clause) for clause in where.items())


def select(rows, prefix="", tags=(), where=None, sort="$key"):
    """The matching rows in order. Lists tie with each other, as maps do: the contract gives them no order."""
    field = sort.removeprefix("-")

    def rank(row):
        value = read(row, field)
        return kind(value), value if isinstance(value, int | float | str | datetime) else 0

    found = [
        row
        for row in sorted(rows, key=lambda row: row["key"])
        if row["key"].startswith(prefix) and set(tags) <= set(row["tags"]) and matches(row, where or {})
    ]
    found.sort(key=rank, reverse=sort.startswith("-"))
    return sorted(found, key=lambda row: read(row, field) is ABSENT)
