"""LangGraph's filters. They mean slightly more than `where` does, so `where` only narrows the candidates."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from rowkeep.model.errors import Invalid
from rowkeep.model.paths import Path, format_path
from rowkeep.model.values import is_number

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}

type Test = Callable[[Any], bool]


def _has_operators(wanted: Any) -> bool:
    return isinstance(wanted, dict) and any(str(name).startswith("$") for name in wanted)


def fields_test(wanted: dict[str, Any]) -> Test:
    """Matches a map that has these fields, whatever else it has. A missing field counts as `None`."""
    tests = [(name, _value_test(each)) for name, each in wanted.items()]
    return lambda value: type(value) is dict and all(test(value.get(name)) for name, test in tests)


def _value_test(wanted: Any) -> Test:
    if _has_operators(wanted):
        tests = [_operator_test(name, operand) for name, operand in wanted.items()]
        return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)
    if isinstance(wanted, dict):
        return fields_test(wanted)
    if isinstance(wanted, list | tuple):
        tests = list(map(_value_test, wanted))
        return lambda value: (
            type(value) is list
            and len(value) == len(tests)
            and all(map(operator.call, tests, value, strict=True))
        )
    return _operator_test("$eq", wanted)


def _operator_test(name: str, operand: Any) -> Test:
    if equality := _EQUALITIES.get(name):
        return lambda value: equality(value, operand)
    if name not in _RANGES:
        raise Invalid(f"{name!r} is not a LangGraph filter operator; use {', '.join(_EQUALITIES | _RANGES)}")
    if not (is_number(operand) or isinstance(operand, str)):
        raise Invalid(f"{name} takes a number or text")
    compare, kinds = _RANGES[name], (int, float) if is_number(operand) else (str,)
    return lambda value: type(value) in kinds and compare(value, operand)


def narrowing(wanted: dict[str, Any]) -> dict[str, Any]:
    """A `where` that every match meets."""
    return {format_path(path): conditions for path, conditions in _conditions(wanted, ()) if conditions}


def _conditions(fields: dict[str, Any], parent: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for name, wanted in fields.items():
        if not (isinstance(name, str) and name and name.isprintable()):
            continue  # no path can spell it
        path = (*parent, name)
        if _has_operators(wanted):
            ranges = {each: wanted[each] for each in _RANGES if each in wanted}
            yield path, ranges | _equal_to(wanted.get("$eq"))
        elif isinstance(wanted, dict):
            yield from _conditions(wanted, path)
        else:
            yield path, _equal_to(wanted)


def _equal_to(wanted: Any) -> dict[str, Any]:
    if not isinstance(wanted, str | int | float):
        return {}
    # LangGraph compares as Python does, to which True is 1.
    return {"$in": [int(wanted), bool(wanted)]} if wanted in (0, 1) else {"$eq": wanted}
