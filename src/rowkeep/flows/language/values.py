"""How expressions read values: as text, as exact numbers, and along paths."""

import re
from collections.abc import Callable, Iterable
from decimal import Context, Decimal, DecimalException, Overflow
from typing import Any

from rowkeep.flows import limits
from rowkeep.flows.errors import Oversize, Problem
from rowkeep.model.values import MISSING, encode, is_number

_EXACT = Context(prec=limits.NUMBER_DIGITS, Emax=limits.NUMBER_DIGITS - 1, Emin=-999)
_NUMERAL = re.compile(r"\s*[-+]?[0-9]{1,400}(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,4})?\s*")
_KINDS = {str: "text", list: "a list", dict: "an object", bool: "true or false", type(None): "null"}


def kind_of(value: Any) -> str:
    """For messages, which never quote a value."""
    return _KINDS.get(type(value), "a number")


def as_text(value: Any) -> str:
    """Null is no text at all, and what is not text is written as JSON."""
    if type(value) is str:
        return value
    return "" if value is None else encode(value).decode()


def check_length(characters: int) -> None:
    if characters > limits.TEXT_CHARACTERS:
        limit = limits.TEXT_CHARACTERS
        raise Oversize(f"the text would be longer than {limit:,} characters", limit=limit)


def dig(value: Any, path: Iterable[str]) -> Any:
    """The value at a path in which numbers pick from lists, or `MISSING`."""
    for name in path:
        if type(value) is dict:
            value = value.get(name, MISSING)
        elif type(value) is list and name.isdecimal() and len(name) < 10 and int(name) < len(value):
            value = value[int(name)]
        else:
            return MISSING
    return value


def dig_or_null(value: Any, path: Iterable[str]) -> Any:
    found = dig(value, path)
    return None if found is MISSING else found


def as_decimal(value: Any) -> Decimal | None:
    """A number, or text that spells one, as forms and prompts give it."""
    if type(value) is Decimal:
        return value
    if is_number(value) or (type(value) is str and _NUMERAL.fullmatch(value)):
        return Decimal(repr(value) if type(value) is float else value)
    return None


def as_json(value: Any) -> Any:
    """Ends a calculation: a whole number becomes an integer."""
    if type(value) is not Decimal:
        return value
    if value == value.to_integral_value():
        return int(value)
    rounded = float(value)
    return int(rounded) if rounded.is_integer() else rounded


def _arithmetic(sign: str, operate: Callable[[Decimal, Decimal], Decimal]) -> Callable[[Any, Any], Decimal]:
    def number(value: Any) -> Decimal:
        if (exact := as_decimal(value)) is None:
            raise Problem(f"{sign} needs numbers, and got {kind_of(value)}")
        return _EXACT.plus(exact)

    def calculate(left: Any, right: Any) -> Decimal:
        try:
            result = operate(number(left), number(right))
        except Overflow:
            limit = limits.NUMBER_DIGITS
            raise Oversize(f"a calculation is past {limit} digits", limit=limit) from None
        except DecimalException:
            result = Decimal("NaN")
        if not result.is_finite():
            raise Problem(f"{sign} has no answer here: it divides by zero, or is undefined")
        return result

    return calculate


ARITHMETIC = {
    "+": _arithmetic("+", _EXACT.add),
    "-": _arithmetic("-", _EXACT.subtract),
    "*": _arithmetic("*", _EXACT.multiply),
    "/": _arithmetic("/", _EXACT.divide),
    "%": _arithmetic("%", _EXACT.remainder),
    "^": _arithmetic("^", _EXACT.power),
    "**": _arithmetic("**", _EXACT.power),
}
