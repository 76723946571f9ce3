"""Turns a table's cells into values, and guards text that a spreadsheet would run as a formula."""

import math
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from rowkeep.model.values import decode, encode
from rowkeep.transfer.messages import CellType, DecimalMark

# An apostrophe is guarded too when it stands before these, so that taking one off restores any text.
_FORMULA = r"\s*[=+\-@＝＋－＠]|[\t\r\n]"
_RISKY_TEXT = re.compile(rf"'*(?:{_FORMULA})")
# A name or key is also read without the spaces around it, and `$` starts the names of a row's own parts.
_RISKY_NAME = re.compile(rf"'*(?:{_FORMULA}|\s|\$|\Z|.*\s'*\Z)", re.DOTALL)

_TRUE = ("true", "yes", "y", "1", "on", "t", "wahr", "vrai", "verdadero")
_FALSE = ("false", "no", "n", "0", "off", "f", "falsch", "faux", "falso")
_BOOLEANS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
BOOLEAN_SPELLINGS = frozenset({"true", "false", "TRUE", "FALSE", "True", "False"})


def _number_pattern(point: str, comma: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{comma} \u00a0\u202f'’][0-9]{{3}})+"
    return re.compile(
        rf"\s*([-+−]?)(?=[{point}]?[0-9])({grouped}|[0-9]*)(?:[{point}]([0-9]*))?([eE][-+]?[0-9]{{1,3}})?\s*"
    )


_NUMBERS: dict[DecimalMark, re.Pattern[str]] = {
    ".": _number_pattern(".", ","),
    ",": _number_pattern(",", "."),
}
_NOT_DIGITS = re.compile("[^0-9]")


def guard_text(text: str) -> str:
    return "'" + text if _RISKY_TEXT.match(text) else text


def unguard_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _RISKY_TEXT.match(cell) else cell


def guard_name(name: str) -> str:
    """Also closes the guard after trailing spaces, which reading would drop."""
    if not _RISKY_NAME.match(name):
        return name
    return "'" + name + "'" * name.rstrip("'")[-1:].isspace()


def unguard_name(cell: str) -> str:
    name = cell.strip()
    if name[:1] != "'" or not _RISKY_NAME.match(name):
        return name
    return name[1:].removesuffix("'") if name.rstrip("'")[-1:].isspace() else name[1:]


def decimal_marks(cell: str) -> list[DecimalMark]:
    """The decimal marks with which the cell is a number: both for `12`, and for `1.234`."""
    return [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]


def looks_numeric(cell: str) -> bool:
    return bool(decimal_marks(cell))


def exact_numbers(cells: Collection[str], mark: DecimalMark) -> list[Any] | None:
    """The cells as numbers, if every one converts back to the same text."""
    text = "\0".join(cells)
    if mark == ",":
        text = text.replace(".", "\1").replace(",", ".")
    written = f"[{text.replace('\0', ',')}]".encode(errors="replace")
    try:
        numbers = _decode_numbers(written)
    except msgspec.DecodeError:
        return None
    return numbers if len(numbers) == len(cells) and encode(numbers) == written else None


_decode_numbers = msgspec.json.Decoder(list[int | float]).decode


def is_exact_json(cell: str) -> bool:
    """Whether the cell is a list or an object, spelt just as an export spells it."""
    try:
        return cell[0] in "[{" and encode(decode(cell)).decode() == cell
    except msgspec.DecodeError, RecursionError:
        return False


def _number(mark: DecimalMark, whole: bool, cell: str) -> int | float:
    if not (match := _NUMBERS[mark].fullmatch(cell)):
        raise ValueError
    sign, digits, fraction, exponent = match.groups()
    text = ("-" if sign in ("-", "−") else "") + (_NOT_DIGITS.sub("", digits) or "0")
    if fraction is None and exponent is None:
        return int(text)
    exact = Decimal(f"{text}.{fraction or 0}{exponent or ''}")
    if whole and exact == exact.to_integral_value():
        return int(exact)
    if whole or math.isinf(number := float(exact)):
        raise ValueError
    return number


def _boolean(cell: str) -> bool:
    if (value := _BOOLEANS.get(cell.strip().lower())) is None:
        raise ValueError
    return value


def _json(cell: str) -> Any:
    try:
        return decode(unguard_text(cell))
    except msgspec.DecodeError, RecursionError:
        raise ValueError from None


def converter(kind: CellType, mark: DecimalMark) -> Callable[[str], Any]:
    """A function that raises ValueError for a cell that is not of this type."""
    if kind in ("number", "integer"):
        return partial(_number, mark, kind == "integer")
    return _boolean if kind == "boolean" else _json if kind == "json" else unguard_text
