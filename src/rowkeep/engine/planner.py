"""Reads what a selection requires, to tell storage where its matches can be. It never decides a match."""

from math import inf
from typing import Any

from msgspec import Struct

from rowkeep.engine.config import ENTRY_BYTES, TAGS_PATH, StoreConfig, entry_value, tag_value
from rowkeep.model.filters import Condition
from rowkeep.model.operations.bulk import Selection
from rowkeep.model.ordering import ABSENT
from rowkeep.model.paths import Path
from rowkeep.model.values import encode, is_number
from rowkeep.storage.database import Prematch
from rowkeep.storage.entries import Span
from rowkeep.storage.rows import KeyRange

_LAST_CHARACTER = "\U0010ffff"
_LARGEST_PLAIN_FLOAT = 1e15  # beyond this, a whole float may be written with an exponent
_MOST_SPANS = 20
_MOST_HINTS = 4
_NEEDLE_CHARACTERS = 100

type Narrowing = list[Span]  # every match has an entry in one of these


class Plan(Struct):
    keys: KeyRange
    narrowings: list[Narrowing]
    hints: Prematch


def plan(selection: Selection, config: StoreConfig) -> Plan:
    required = selection.filter.required
    narrowings = [[Span(TAGS_PATH, tag_value(tag), tag_value(tag))] for tag in selection.tags]
    for field in config.indexes:
        conditions = [each for each in required if each.field == field]
        if conditions and (spans := _spans(field.name, conditions)) is not None:
            narrowings.append(spans)
    needles = [needle[:_NEEDLE_CHARACTERS] for each in required if (needle := _needle(each))]
    numbers = [bounds for each in required if (bounds := _number_bounds(each))]
    return Plan(_key_range(selection), narrowings, Prematch(needles[:_MOST_HINTS], numbers[:_MOST_HINTS]))


def _key_range(selection: Selection) -> KeyRange:
    lows, highs = [selection.prefix], [_after_prefix(selection.prefix)]
    for each in selection.filter.required:
        if each.field.name != "$key":
            continue
        keys = each.operand if each.operator == "$in" else [each.operand]
        if keys and each.operator in ("$eq", "$in", "$gt", "$gte", "$prefix"):
            lows.append(min(keys))
        if keys and each.operator in ("$eq", "$in", "$lt", "$lte"):
            highs.append(max(keys) + "\x01")
        if each.operator == "$prefix":
            highs.append(_after_prefix(each.operand))
    backwards = selection.descending and selection.sort.name == "$key"
    return KeyRange(max(lows), min(filter(None, highs), default=None), backwards)


def _after_prefix(prefix: str) -> str | None:
    """The first text beyond all that start with `prefix`."""
    stem = prefix.rstrip(_LAST_CHARACTER)
    if not stem:
        return None
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(0xE000 if following == 0xD800 else following)  # surrogates cannot be stored


def _spans(path: str, conditions: list[Condition]) -> Narrowing | None:
    bounds = [found for each in conditions if (found := _bounds(each))]
    for each in conditions:
        if each.operator == "$in" and len(each.operand) <= _MOST_SPANS:
            return [Span(path, value, value) for value in sorted(set(map(entry_value, each.operand)))]
    if not bounds:
        return None
    return [Span(path, max(low for low, _ in bounds), min(high for _, high in bounds))]


def _bounds(condition: Condition) -> tuple[bytes, bytes] | None:
    if condition.operator == "$exists":
        return (b"", bytes([ABSENT[0] - 1, 255])) if condition.operand else (ABSENT, ABSENT)
    if condition.operator == "$in":
        values = list(map(entry_value, condition.operand))
        return (min(values), max(values)) if values else None
    value = entry_value(condition.operand)
    kind = value[:1]  # a range matches only the operand's type, which the first byte gives
    match condition.operator:
        case "$eq":
            return value, value
        case "$gt" | "$gte":
            return value, kind + b"\xff" * ENTRY_BYTES
        case "$lt" | "$lte":
            return kind, value
        case "$prefix":
            return value, value + b"\xff"
    return None


def _text(value: Any) -> str:
    return encode(value).decode()


def _label(path: Path) -> str:
    """Documents are written in one way, so a field's name has a known spelling."""
    return _text(path[-1])[1:] + ":"  # a search that starts with a quote stops at every string


def _needle(condition: Condition) -> str | None:
    path, operand = condition.field.path, condition.operand
    if path is None:
        return None
    match condition.operator:
        case "$eq":
            return _label(path) + _start_of(operand)
        case "$prefix":
            return _label(path) + _text(operand)[:-1]
        case "$contains" if type(operand) is str:
            return _text(operand)[1:-1]
        case "$exists" if operand:
            return _label(path)
    return None


def _start_of(value: Any) -> str:
    """How every value that is the same as this one starts."""
    if type(value) in (dict, list):
        return ""
    if is_number(value) and value == int(value):
        return _text(int(value)) if 0 < abs(value) < _LARGEST_PLAIN_FLOAT else ""
    return _text(value)


def _number_bounds(condition: Condition) -> tuple[str, float, float] | None:
    path, operand = condition.field.path, condition.operand
    if path is None or not is_number(operand) or abs(operand) > 1e300:
        return None
    slack = abs(operand) * 1e-9 + 1e-300  # a database reads numbers less exactly
    if condition.operator in ("$gt", "$gte"):
        return _label(path), operand - slack, inf
    return (_label(path), -inf, operand + slack) if condition.operator in ("$lt", "$lte") else None
