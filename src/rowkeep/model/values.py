"""JSON values: admitting, parsing, comparing and merging them."""

import math
from typing import Any, Final

import msgspec

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge

MASK: Final = "••••••••"
MISSING: Final[Any] = msgspec.UNSET  # no value at all, as opposed to null


def _plain(value: object) -> object:
    """Subclasses of text and numbers, such as NumPy's, count as what they are."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


encode = msgspec.json.Encoder(enc_hook=_plain).encode
encode_sorted = msgspec.json.Encoder(enc_hook=_plain, order="deterministic").encode
decode = msgspec.json.Decoder().decode


def parse_json(text: bytes | str, what: str) -> Any:
    """Decodes JSON that a user sent, naming `what` it was if it is malformed."""
    try:
        return decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Invalid(f"{what} is not valid JSON: {error}") from None
    except RecursionError:
        raise _too_deep(what) from None


def json_copy(value: Any, what: str = "data", most_bytes: int = limits.DATA_BYTES) -> Any:
    """A private copy of `value`, which must be JSON and fit in a row."""
    try:
        text = encode(value)
        copy = decode(text) if len(text) <= most_bytes else value  # or else it is refused below
        # Whatever is not JSON (NaN, bytes, a set, a date) comes back as something else.
        survived = copy == value
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError) as error:
        _inspect(value, what, what, 1)
        raise Invalid(f"{what} is not JSON: {getattr(error, 'reason', error)}") from None
    if not survived:
        _inspect(value, what, what, 1)
    if len(text) > 2 * limits.DATA_DEPTH:
        check_size(copy, text, what, most_bytes)
    return copy


def check_size(value: Any, text: bytes, what: str, most_bytes: int = limits.DATA_BYTES) -> None:
    """Refuses a value, given with its JSON text, that is too long or too deep for a row."""
    if len(text) > most_bytes:
        raise TooLarge(
            f"{what} is {len(text):,} bytes as JSON; the limit is {most_bytes:,} ({most_bytes >> 20} MiB)",
            limit=most_bytes,
        )
    if text.count(b"[") + text.count(b"{") > limits.DATA_DEPTH:
        level = [value]
        for _ in range(limits.DATA_DEPTH):
            level = [
                child
                for parent in level
                if type(parent) in (dict, list)
                for child in (parent.values() if type(parent) is dict else parent)
                if type(child) in (dict, list)
            ]
        if level:
            raise _too_deep(what)


def _too_deep(what: str) -> TooLarge:
    return TooLarge(f"{what} is nested more than {limits.DATA_DEPTH} deep", limit=limits.DATA_DEPTH)


def _inspect(value: Any, what: str, place: str, depth: int) -> None:
    """Finds and names the part of `value` that is not JSON."""
    if isinstance(value, dict | list | tuple):
        if depth > limits.DATA_DEPTH:
            raise _too_deep(what)
        if isinstance(value, dict) and not all(isinstance(name, str) for name in value):
            raise Invalid(f"{place} has a field name that is not text")
        for name, child in value.items() if isinstance(value, dict) else enumerate(value):
            _inspect(child, what, f"{place}[{name!r}]", depth + 1)
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise Invalid(f"{place} is {value}, which JSON cannot hold")
    elif not (value is None or isinstance(value, str | int)):
        raise Invalid(f"{place} is of type {type(value).__name__}, which is not JSON")


def is_number(value: Any) -> bool:
    return type(value) is int or type(value) is float


def same(left: Any, right: Any) -> bool:
    """Typed equality: 1 equals 1.0 but not true, and field order does not count."""
    return left == right and _same_kinds(left, right)


def _same_kinds(left: Any, right: Any) -> bool:
    if type(left) is dict:
        return all(_same_kinds(value, right[name]) for name, value in left.items())
    if type(left) is list:
        return all(map(_same_kinds, left, right, strict=True))
    return (type(left) is bool) == (type(right) is bool)


def deep_merge(base: Any, patch: Any) -> Any:
    """Merges maps deeply; anything else replaces. Neither argument is changed."""
    if type(base) is not dict or type(patch) is not dict:
        return patch
    merged = base | patch
    for name, value in patch.items():
        if type(value) is dict and name in base:
            merged[name] = deep_merge(base[name], value)
    return merged
