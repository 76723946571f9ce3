"""What can follow `|`. A transformer's annotations say which values and arguments it takes."""

import inspect
import re
from collections.abc import Callable
from typing import Any, get_origin
from urllib.parse import quote, unquote

import msgspec

from rowkeep.flows import limits
from rowkeep.flows.errors import Problem, unknown
from rowkeep.flows.language import dates, patterns
from rowkeep.flows.language.values import as_text, check_length, dig_or_null, kind_of
from rowkeep.flows.meter import Meter
from rowkeep.model.errors import RowkeepError
from rowkeep.model.ordering import sort_bytes
from rowkeep.model.values import MISSING, encode, is_number, json_copy, parse_json

_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,1000})(?![0-9])")
_URI_SAFE = ";,/?:@&=+$!*'()#"
_TYPE_NAMES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "undefined"}


def length(value: Any) -> int:
    return len(value if type(value) in (list, dict) else as_text(value))


def _parse_int(text: str) -> int | None:
    return int(match[1]) if (match := _INTEGER.match(text)) else None


def _split(text: str, separator: str) -> list[str]:
    check_length(len(text))
    return text.split(separator) if separator else list(text)


def _slice(value: Any, start: int = 0, end: int | None = None) -> Any:
    return (value if type(value) is list else as_text(value))[start:end]


def _column(items: list[Any], field: str) -> list[Any]:
    path = field.split(".")
    return [dig_or_null(item, path) for item in items]


def _join(items: list[Any], separator: str = ",") -> str:
    texts = list(map(as_text, items))
    check_length(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


def _reverse(items: list[Any]) -> list[Any]:
    return items[::-1]


def _sort(items: list[Any], *fields: str) -> list[Any]:
    def order(value: Any) -> tuple[bool, bytes]:
        return value is None, sort_bytes(value)

    if len(fields) > limits.SORT_FIELDS:
        raise Problem(f"sort takes at most {limits.SORT_FIELDS} fields")
    paths = [field.split(".") for field in fields] or [[]]
    for path in reversed(paths):
        items = sorted(items, key=lambda item: order(dig_or_null(item, path)))
    return items


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    while depth > 0 and any(type(item) is list for item in items):
        items = [member for item in items for member in (item if type(item) is list else (item,))]
        depth -= 1
    return items


def _get(value: Any, path: str, *more: str) -> Any:
    return dig_or_null(value, (path, *more) if more else path.split("."))


def _pick(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: fields[name] for name in names if name in fields}


def _omit(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def _to_json(value: Any, pretty: bool = False) -> str:
    text = encode(value).decode()
    if not pretty or type(value) not in (list, dict):
        return text
    # Deep indentation can make a text a hundred times as long.
    check_length(len(text) * Meter().measure(value)[1] // 10)
    return msgspec.json.format(text)


def _json_parse(text: str) -> Any:
    check_length(len(text))
    try:
        return json_copy(parse_json(text, "the text"))
    except RowkeepError:
        raise Problem("jsonParse needs JSON text that would fit in a row") from None


def _decode_uri(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeError:
        raise Problem("decodeURI needs escapes that spell UTF-8") from None


def _format_date(value: Any, pattern: str = "yyyy-MM-dd", zone: str = "utc") -> str:
    return dates.writer(pattern)(dates.read_instant(value, dates.zone(zone)))


def _on_text(function: Callable[[str], str]) -> Callable[..., Any]:
    def transform(text: str) -> str:
        return function(text)

    return transform


_TRANSFORMERS: dict[str, Callable[..., Any]] = {
    "toString": as_text,
    "parseInt": _parse_int,
    "length": length,
    "trim": _on_text(str.strip),
    "toUpperCase": _on_text(str.upper),
    "toLowerCase": _on_text(str.lower),
    "split": _split,
    "slice": _slice,
    "replace": patterns.replace,
    "column": _column,
    "join": _join,
    "reverse": _reverse,
    "sort": _sort,
    "flatten": _flatten,
    "get": _get,
    "pick": _pick,
    "omit": _omit,
    "toJson": _to_json,
    "jsonParse": _json_parse,
    "typeof": lambda value: _TYPE_NAMES.get(type(value), "object"),
    "encodeURI": _on_text(lambda text: quote(text, _URI_SAFE)),
    "decodeURI": _decode_uri,
    "formatDate": _format_date,
}
_SEE_NULL = ("length", "toJson", "typeof")  # the others pass it on
_SAMPLES = {"replace": "", "formatDate": 0, "sort": []}  # tried at once, to find a bad argument


def transformer(name: str, arguments: list[Any]) -> Callable[[Any], Any]:
    """Checks the name and arguments, and gives the function that transforms a value."""
    if name not in _TRANSFORMERS:
        raise Problem(unknown("transformer", name, [*_TRANSFORMERS, "default"]))
    function = _TRANSFORMERS[name]
    subject = _check_arguments(name, inspect.signature(function), arguments)
    if name in _SAMPLES:
        function(_SAMPLES[name], *arguments)

    def transform(value: Any) -> Any:
        if value is MISSING or (value is None and name not in _SEE_NULL):
            return value
        if subject is str and is_number(value):
            value = as_text(value)
        if subject and type(value) is not subject:
            raise Problem(f"{name} needs {kind_of(subject())}, and got {kind_of(value)}")
        return function(value, *arguments)

    return transform


def _check_arguments(name: str, signature: inspect.Signature, arguments: list[Any]) -> type | None:
    """Returns the type of value that the transformer takes, if it takes only one."""
    first, *parameters = signature.parameters.values()
    try:
        signature.bind(None, *arguments)
        for position, argument in enumerate(arguments):
            msgspec.convert(argument, parameters[min(position, len(parameters) - 1)].annotation)
    except TypeError, msgspec.ValidationError:
        usage = ", ".join(map(str, parameters))
        raise Problem(f"{name} takes ({usage})" if usage else f"{name} takes no arguments") from None
    subject = get_origin(first.annotation) or first.annotation
    return subject if subject in (str, list, dict) else None
