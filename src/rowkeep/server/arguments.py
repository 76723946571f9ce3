"""Builds an operation from the parts of a request: its URL, its headers, and JSON or form fields."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from msgspec import inspect
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import File, FormParser, parse_options_header

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge
from rowkeep.model.operations import Operation, parse
from rowkeep.model.operations.bulk import Transaction
from rowkeep.model.values import parse_json
from rowkeep.server.access import Headers, header_text

type Kind = type[Operation[Any]]
type Fields = Iterable[tuple[str, str]]

_ONE_ROW_BYTES = limits.DATA_BYTES + 2**20  # with room for the other arguments
_FORM_FIELDS = 2 * limits.BATCH_ITEMS


def build(
    kind: Kind, arguments: dict[str, Any], fixed: Mapping[str, Any], headers: Headers
) -> Operation[Any]:
    """`fixed` is what the URL says. The arguments may repeat it, but not contradict it."""
    if kind.writes and b"idempotency-key" in headers:
        # A blank key is kept, to be refused: the caller believes that its retries are safe.
        fixed = {**fixed, "idempotency_key": header_text(headers, b"idempotency-key") or ""}
    for name, value in fixed.items():
        if arguments.setdefault(name, value) is not value and arguments[name] != value:
            raise Invalid(f"{kind.op}: `{name}` contradicts the request's URL or headers")
    return parse(kind, arguments)


def json_body(kind: Kind, body: bytes) -> Any:
    # Decoded, a body of brackets takes 20 times its size, so one that no row could hold is refused unread.
    oversized = len(body) > _ONE_ROW_BYTES and kind is not Transaction
    if oversized and sum(map(body.count, b"[]{},:")) > _ONE_ROW_BYTES:
        raise TooLarge(
            f"the body is {len(body):,} bytes; the limit for data is {limits.DATA_BYTES:,} (4 MiB)",
            limit=limits.DATA_BYTES,
        )
    return parse_json(body.removeprefix(BOM_UTF8), "the body")


def body_arguments(kind: Kind, body: bytes, headers: Headers) -> dict[str, Any]:
    # `curl -d` calls everything a form, and no form starts like JSON.
    if not body.startswith(b"{"):
        if not body:
            return {}
        media_type = headers.get(b"content-type", b"").lower()
        if media_type.startswith(b"multipart/form-data"):
            return typed(kind, _multipart_fields(body, headers[b"content-type"]))
        looks_like_json = body.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
        if media_type.startswith(b"application/x-www-form-urlencoded") and not looks_like_json:
            return typed(kind, url_fields(body))
    arguments = json_body(kind, body)
    if type(arguments) is not dict:
        raise Invalid("the body must be a JSON object of arguments")
    return arguments


def url_fields(text: bytes) -> list[tuple[str, str]]:
    """The fields of a query string or a URL-encoded form."""
    try:
        return parse_qsl(text.decode(), keep_blank_values=True, errors="strict", max_num_fields=_FORM_FIELDS)
    except UnicodeError:
        raise Invalid("a field of the form or query is not UTF-8") from None
    except ValueError:
        raise _too_many_fields() from None


def _too_many_fields() -> TooLarge:
    return TooLarge(f"a form or query has at most {_FORM_FIELDS:,} fields", limit=_FORM_FIELDS)


def _multipart_fields(body: bytes, content_type: bytes) -> Fields:
    parts: list[tuple[bytes | None, bytes | None]] = []

    def add(name: bytes | None, value: bytes | None) -> None:
        if len(parts) == _FORM_FIELDS:
            raise _too_many_fields()
        parts.append((name, value))

    def add_file(file: File) -> None:
        file.file_object.seek(0)
        add(file.field_name, file.file_object.read())

    ended: list[bool] = []
    try:
        parser = FormParser(
            "multipart/form-data",
            lambda field: add(field.field_name, field.value),
            add_file,
            lambda: ended.append(True),
            parse_options_header(content_type)[1].get(b"boundary"),
            config={"MAX_MEMORY_FILE_SIZE": limits.REQUEST_BYTES},  # values never reach a temporary file
        )
        parser.write(body)
        fields = [((name or b"").decode(), (value or b"").decode()) for name, value in parts]
    except FormParserError, UnicodeError:
        raise Invalid("the body is not a well-formed multipart form in UTF-8") from None
    if not ended:
        raise Invalid("the multipart form ends before its last boundary")
    return fields


def typed(kind: Kind, fields: Fields) -> dict[str, Any]:
    """Reads each field as the type of the argument that it fills, so that the key `007` stays text."""
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in fields:
        texts[name].append(text)
    readers = _readers(kind)
    return {name: readers.get(name, _text)(name, values) for name, values in texts.items()}


def _text(name: str, values: list[str]) -> str:
    if len(values) > 1:
        raise Invalid(f"the field {name[:100]!r} is given more than once")
    return values[0]


def _json(name: str, values: list[str]) -> Any:
    return parse_json(_text(name, values), f"the field {name!r}")


def _flag(name: str, values: list[str]) -> Any:
    text = _text(name, values)
    return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)


def _json_or_text(name: str, values: list[str]) -> Any:
    with suppress(Invalid):
        return _json(name, values)
    return _text(name, values)


def _texts(name: str, values: list[str]) -> Any:
    """A repeated field, or one that holds a JSON array."""
    whole = _json_or_text(name, values) if len(values) == 1 else None
    return whole if type(whole) is list else values


@cache
def _readers(kind: Kind) -> dict[str, Callable[[str, list[str]], Any]]:
    struct = inspect.type_info(kind)
    assert isinstance(struct, inspect.StructType)
    # `to` is a number or a time, and nobody would think to put a time in quotes.
    return {field.name: _reader(field.type) for field in struct.fields} | {"to": _json_or_text}


def _reader(kind: inspect.Type) -> Callable[[str, list[str]], Any]:
    match kind:
        case inspect.UnionType(types=[first, *_]):
            return _reader(first)
        case inspect.StrType() | inspect.LiteralType() | inspect.DateTimeType() | inspect.Metadata():
            return _text  # the last is a duration or an instant
        case inspect.BoolType():
            return _flag
        case inspect.ListType(item_type=item) if _reader(item) is _text:
            return _texts
        case _:
            return _json
