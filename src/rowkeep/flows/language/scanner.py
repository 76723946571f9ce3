"""A position in a text, and the literals that every kind of expression shares."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rowkeep.flows import limits
from rowkeep.flows.errors import Oversize, Problem
from rowkeep.model.values import MISSING, json_copy, parse_json

LETTER = r"(?:\w|[^\x00-\x7f\s])"  # \w alone leaves out combining accents and vowel signs

_SPACE = re.compile(r"\s*")
_STRING = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'""", re.DOTALL)
_ESCAPE = re.compile(r"""\\([nrt\\"'])""")  # any other stays, for the sake of patterns
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_SCALAR = re.compile(rf"(true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?)(?!{LETTER}|\.)")


class Scanner:
    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.position = position
        self._start = position
        self._depth = self._terms = 0

    def skip_space(self) -> None:
        self.touching(_SPACE)

    def touching(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Takes a match that starts right here."""
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.skip_space()
        return self.touching(pattern)

    def sees(self, *signs: str) -> bool:
        self.skip_space()
        return self.text.startswith(signs, self.position)

    def take(self, sign: str) -> bool:
        if found := self.sees(sign):
            self.position += len(sign)
        return found

    def expect(self, sign: str) -> None:
        if not self.take(sign):
            raise self.expected(sign)

    def expected(self, what: str) -> Problem:
        read = self.text[self._start : self.position][-60:].strip()
        found = self.text[self.position :][:20]
        return Problem(f"expected {what} after `{read}`, and found {f'`{found}`' if found else 'the end'}")

    def count_term(self) -> None:
        self._terms += 1
        if self._terms > limits.EXPRESSION_TERMS:
            limit = limits.EXPRESSION_TERMS
            raise Oversize(f"an expression has at most {limit} terms", limit=limit)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > limits.EXPRESSION_DEPTH:
            limit = limits.EXPRESSION_DEPTH
            raise Oversize(f"an expression is nested at most {limit} deep", limit=limit)
        yield
        self._depth -= 1

    def listed[T](self, read: Callable[[], T]) -> list[T]:
        """What follows an opening bracket, up to and with the closing one."""
        items: list[T] = []
        while not self.take(")"):
            if items and not self.take(","):
                raise self.expected(")")
            self.count_term()
            items.append(read())
        return items

    def string(self) -> str | None:
        if match := self.match(_STRING):
            return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), match[0][1:-1])
        return None

    def literal(self) -> Any:
        """Quoted text or JSON, or `MISSING` if neither starts here."""
        if (text := self.string()) is not None:
            return text
        if match := self.match(_SCALAR):
            return parse_json(match[0], "a number")
        if self.sees("{{") or not self.sees("[", "{"):
            return MISSING
        try:
            value, self.position = json.JSONDecoder().raw_decode(self.text, self.position)
        except ValueError, RecursionError:
            raise self.expected("JSON") from None
        return json_copy(value, "a literal")

    def argument(self) -> Any:
        if (value := self.literal()) is MISSING:
            raise self.expected("a number or text in quotes")
        return value
