"""The comparisons of `route_flow` and `matchExpression`."""

import operator
from collections.abc import Callable
from typing import Any

from rowkeep.flows.errors import Problem
from rowkeep.flows.language import patterns
from rowkeep.flows.language.values import as_decimal, as_text, kind_of
from rowkeep.model.ordering import sort_bytes
from rowkeep.model.values import is_number, same

type Comparison = Callable[[Any, Any], bool]


def _equal(left: Any, right: Any) -> bool:
    """Text beside a number is read as one. Two texts are compared as written, so "007" is not "7"."""
    if is_number(left) or is_number(right):
        return as_decimal(left) == as_decimal(right)
    return same(left, right)


def _ordering(sign: str, compare: Comparison) -> Comparison:
    def ordered(left: Any, right: Any) -> bool:
        if left is None or right is None:
            return False
        numbers = as_decimal(left), as_decimal(right)
        if numbers[0] is not None and numbers[1] is not None:
            return compare(*numbers)
        if type(left) is str and type(right) is str:
            return compare(left, right)
        raise Problem(f"{sign} cannot compare {kind_of(left)} with {kind_of(right)}")

    return ordered


def contains(whole: Any, part: Any) -> bool:
    if type(whole) is list:
        return any(same(item, part) for item in whole)
    if type(whole) is dict:
        return type(part) is str and part in whole
    return type(whole) is str and part is not None and as_text(part) in whole


def _is_among(value: Any, choices: Any) -> bool:
    """A list is among the choices if each of its items is."""
    items, allowed = (each if type(each) is list else [each] for each in (value, choices))
    return set(map(sort_bytes, items)) <= set(map(sort_bytes, allowed))


def _matches(text: Any, pattern: Any) -> bool:
    if type(pattern) is not str:
        raise Problem(f"~= needs a pattern on its right, and got {kind_of(pattern)}")
    return text is not None and patterns.search(pattern, as_text(text))


_ORDERINGS = {
    "<": _ordering("<", operator.lt),
    "<=": _ordering("<=", operator.le),
    ">": _ordering(">", operator.gt),
    ">=": _ordering(">=", operator.ge),
}
ROUTE_COMPARISONS: dict[str, Comparison] = {
    "=": _equal,
    "<>": lambda left, right: not _equal(left, right),
    **_ORDERINGS,
    "contains": contains,
}
MATCH_COMPARISONS: dict[str, Comparison] = {
    "==": same,
    "!=": lambda left, right: not same(left, right),
    **_ORDERINGS,
    "in": _is_among,
    "not in": lambda left, right: not _is_among(left, right),
    "~=": _matches,
}
