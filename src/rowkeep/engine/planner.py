"""Reads what a selection requires, to tell storage where its matches can be. It never decides a match."""

from functools import lru_cache
from math import inf
from typing import Any

from msgspec import Struct

from rowkeep.engine.config import ENTRY_BYTES, TAGS_PATH, StoreConfig, entry_value, joint_path, tag_value
from rowkeep.model.filters import Condition, Field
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
    hints: Prematch
    narrowings: list[Narrowing]
    sorted_span: Span | None  # where every match has an entry, in the order of the sort
    rivals: list[Narrowing]  # the narrowings that a walk of that span does not profit from


def plan(selection: Selection, config: StoreConfig) -> Plan:
    required = selection.filter.required
    if not (selection.tags or config.indexes):
        return Plan(_key_range(selection), _hints(required), [], None, [])
    tagged = [[Span(TAGS_PATH, tag_value(tag), tag_value(tag))] for tag in selection.tags]
    leading = config.leading and _spans(config.leading.name, config.leading, required)
    lead = leading[0].low if leading and len(leading) == 1 and not is_range(leading) else None
    paths = {
        field: field.name if lead is None or field == config.leading else joint_path(field.name, lead)
        for field in config.indexes
    }
    indexed = {
        field: spans for field, path in paths.items() if (spans := _spans(path, field, required)) is not None
    }
    sorted_span, rivals = None, dict(indexed)
    if selection.sort in paths:
        sorted_span = Span(paths[selection.sort], b"", ABSENT)
        if len(rivals.get(selection.sort, ())) == 1:
            (sorted_span,) = rivals.pop(selection.sort)
        if config.leading and lead is not None:
            rivals.pop(config.leading, None)
    narrowings = [*tagged, *indexed.values()]
    return Plan(_key_range(selection), _hints(required), narrowings, sorted_span, [*tagged, *rivals.values()])


def is_range(narrowing: Narrowing) -> bool:
    return any(span.low != span.high for span in narrowing)


def _hints(required: list[Condition]) -> Prematch:
    needles = [needle[:_NEEDLE_CHARACTERS] for each in required if (needle := _needle(each))]
    numbers = [bounds for each in required if (bounds := _number_bounds(each))]
    return Prematch(needles[:_MOST_HINTS], numbers[:_MOST_HINTS])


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


def _spans(path: str, field: Field, required: list[Condition]) -> Narrowing | None:
    conditions = [each for each in required if each.field == field]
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


@lru_cache(maxsize=1024)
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
