"""The rows of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from rowkeep.model.errors import Invalid, RowkeepError, TooLarge
from rowkeep.model.rows import Row
from rowkeep.model.values import parse_json
from rowkeep.transfer.declared import Declared
from rowkeep.transfer.reading import Entry, Reading, Unreadable, find_name, in_chunks
from rowkeep.transfer.text import read_lines

type Value = tuple[int, Any, int]  # with its line and its length as text

# A JSON document is held in memory whole, as text.
DOCUMENT_BYTES = 128 * 2**20

_ROW_FIELDS = frozenset(Row.__struct_fields__)
_KEPT_PARTS = ("tags", "expires_at", "field_expires_at", "created_at", "masked")
_WRAPPERS = ("data", "items", "records", "results", "rows", "value")  # as in {"items": [...], "total": 2}
_SPACE = re.compile(r"[ \t\r\n]*")


def read_json_lines(reading: Reading) -> Iterator[list[Entry]]:
    def values() -> Iterator[Value]:
        for number, line in enumerate(read_lines(reading), 1):
            if line.strip():
                try:
                    yield number, parse_json(line, "the line"), len(line)
                except RowkeepError as error:
                    reading.problems.add(number, error)
                    if reading.problems.enough:
                        return

    return in_chunks(_entries(reading, values()))


def read_json(reading: Reading, size: int) -> Iterator[list[Entry]]:
    """A list of records, records one after another, or an object of data by key."""
    if size > DOCUMENT_BYTES:
        raise TooLarge("the limit for a JSON document is 128 MiB; use JSON Lines", limit=DOCUMENT_BYTES)
    text = "".join(read_lines(reading, DOCUMENT_BYTES + 1))
    document = _Document(text)
    if document.next_is("["):
        return in_chunks(_entries(reading, chain(document.items(), document.end())))
    if not document.next_is("{"):
        raise Unreadable(document.line, "expected a JSON list or object")
    members = list(document.members())
    if document.next_is("{") or _is_record(reading, {name: value for name, _, (_, value, _) in members}):
        return in_chunks(_entries(reading, _Document(text).sequence()))
    list(document.end())
    lists = [(name, start) for name, start, (_, value, _) in members if _holds_records(reading, value)]
    others = sum(isinstance(value, list) for _, _, (_, value, _) in members)
    if len(lists) == others == 1 and (len(members) == 1 or reading.options.key or lists[0][0] in _WRAPPERS):
        reading.note(f"the rows come from the list {lists[0][0]!r}; any fields beside it were left out")
        return in_chunks(_entries(reading, _Document(text, lists[0][1]).items()))
    if reading.options.key:
        return in_chunks(_entries(reading, (value for _, _, value in members)))
    reading.note("each field of the document became a row")
    return in_chunks(((line, name, value, None), length) for name, _, (line, value, length) in members)


def _is_record(reading: Reading, value: Any) -> bool:
    """Whether the value is an object with a key in it."""
    if type(value) is not dict:
        return False
    return any(
        type(value[name]) in (str, int) for each in reading.key_names if (name := find_name(each, value))
    )


def _holds_records(reading: Reading, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and _is_record(reading, value[0])


def _is_exported(record: Any) -> bool:
    return type(record) is dict and "key" in record and "data" in record and _ROW_FIELDS.issuperset(record)


def _entries(reading: Reading, values: Iterable[Value]) -> Iterator[tuple[Entry, int]]:
    """The first record decides between an export's rows and plain objects that hold their own keys."""
    problems, key, exported, drops_key = reading.problems, "", False, False
    for line, record, length in values:
        if problems.enough:
            return
        if type(record) is not dict:
            problems.add(line, "expected an object")
            continue
        if not key:
            key = reading.choose_key(list(record), line)
            exported = key == "key" and _is_exported(record)
            drops_key = not Declared(reading.config).keeps_key(key)
        if exported != (key == "key" and _is_exported(record)):
            problems.add(line, "exported rows, with `key` and `data`, are mixed with plain records")
        elif exported:
            parts = {name: record[name] for name in _KEPT_PARTS if name in record}
            yield (line, record["key"], record["data"], parts), length
        else:
            name = key if key in record else find_name(key, record) or key
            its_key = record.pop(name, None) if drops_key else record.get(name)
            if type(its_key) is float and its_key.is_integer() and abs(its_key) < 2**53:
                its_key = int(its_key)
            yield (line, its_key, record, None), length


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise Invalid("an object has two fields of one name")
    return fields


class _Document:
    """Walks the top level of a JSON text, so that each value in it has a line number."""

    _decode = json.JSONDecoder(object_pairs_hook=_unique).raw_decode

    def __init__(self, text: str, start: int = 0) -> None:
        self._text, self._at, self.line = text, 0, 1
        self._move_to(start)

    def _move_to(self, position: int) -> None:
        space = _SPACE.match(self._text, position)
        assert space
        self.line += self._text.count("\n", self._at, space.end())
        self._at = space.end()

    def next_is(self, mark: str) -> bool:
        return self._text.startswith(mark, self._at)

    def _take(self, mark: str) -> None:
        if not self.next_is(mark):
            raise Unreadable(self.line, f"not valid JSON: expected {mark!r}")
        self._move_to(self._at + 1)

    def _value(self) -> Value:
        line, start = self.line, self._at
        try:
            value, end = self._decode(self._text, start)
        except json.JSONDecodeError as error:
            raise Unreadable(error.lineno, f"not valid JSON at column {error.colno}: {error.msg}") from None
        except RecursionError:
            raise Unreadable(line, TooLarge("the value is nested too deeply")) from None
        except ValueError as error:
            raise Unreadable(line, str(error)) from None
        self._move_to(end)
        return line, value, end - start

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while not self.next_is(closing):
            yield
            if not self.next_is(closing):
                self._take(",")
        self._take(closing)

    def items(self) -> Iterator[Value]:
        return (self._value() for _ in self._between("[", "]"))

    def members(self) -> Iterator[tuple[str, int, Value]]:
        """Each field's name, where its value starts, and the value."""
        for _ in self._between("{", "}"):
            if not self.next_is('"'):
                self._take('"')
            name = self._value()[1]
            self._take(":")
            yield name, self._at, self._value()

    def sequence(self) -> Iterator[Value]:
        while self._at < len(self._text):
            yield self._value()

    def end(self) -> Iterator[Value]:
        if self._at < len(self._text):
            raise Unreadable(self.line, "not valid JSON: there is more after the end of the document")
        yield from ()
