"""Reads a flow's YAML into JSON values, noting the line of each.

It works from the parser's events, so that it can type scalars as JSON does and weigh aliases as it goes.
"""

import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from rowkeep.flows import limits
from rowkeep.flows.errors import Place, at_line
from rowkeep.model.errors import Invalid, RowkeepError, TooLarge
from rowkeep.model.values import parse_json

_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_QUOTED_OR_COMMENT = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\s#.*""")
_BARE_EXPRESSION = re.compile(r"\{\{|[:,\[-]\s*[@%]\w")
_QUOTE_IT = 'a value that starts with {{, @ or % needs quotes around it, as in "{{name}}"'
_ODD_SPACE = re.compile(r"^ *[\t\xa0]|^[^\"':]*:\xa0")
_PLAIN_SPACES = "this is not valid YAML: it needs a plain space where this line has a tab or a no-break space"
_TEXT_TAG = "tag:yaml.org,2002:str"


class Source:
    """A flow's text as `value`. `weight` is its size with every alias expanded."""

    def __init__(self, text: str, file: str) -> None:
        self.weight = 0
        self._lines: dict[Place, int] = {}
        self._line = 1
        self._deepest = 0
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # value, weight and depth
        text = text.removeprefix("\ufeff")
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        try:
            self.value = self._document()
        except RowkeepError as error:
            raise at_line(error, file, self._line) from None
        except MarkedYAMLError as error:
            raise _syntax_error(error, text, file) from None
        except ReaderError as error:
            cause = Invalid(f"YAML does not allow the character U+{error.character:04X}")
            raise at_line(cause, file, text.count("\n", 0, error.position) + 1) from None
        except AssertionError, ValueError, OverflowError:  # ruamel's answer to a bad %YAML line or \U escape
            raise at_line(Invalid("this is not valid YAML"), file, self._line) from None

    def line_of(self, place: Place) -> int:
        """What came through an alias has the line of that alias."""
        while place and place not in self._lines:
            place = place[:-1]
        return self._lines.get(place, 1)

    def _next(self) -> Any:
        event = next(self._events)
        self._line = event.start_mark.line + 1
        return event

    def _document(self) -> Any:
        self._next()
        if isinstance(self._next(), events.StreamEndEvent):
            raise Invalid("the flow is empty")
        value = self._value(self._next(), ())
        self._next()
        if not isinstance(self._next(), events.StreamEndEvent):
            raise Invalid("a flow is one YAML document, and a second starts here")
        return value

    def _grow(self, weight: int, depth: int) -> None:
        self.weight += weight
        self._deepest = max(self._deepest, depth)
        if self.weight > limits.FLOW_WEIGHT:
            raise TooLarge("with its aliases expanded, the flow is past 1 MiB", limit=limits.FLOW_WEIGHT)
        if depth > limits.FLOW_DEPTH:
            raise TooLarge(f"the flow is nested more than {limits.FLOW_DEPTH} deep", limit=limits.FLOW_DEPTH)

    def _value(self, event: Any, place: Place) -> Any:
        self._lines.setdefault(place, self._line)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                raise Invalid(f"the alias *{event.anchor} has no finished anchor before it")
            value, weight, depth = self._anchors[event.anchor]
            self._grow(weight, len(place) + depth)
            return value
        if event.tag not in (None, _TEXT_TAG):
            raise Invalid(f"the YAML tag {event.tag} has no meaning in a flow; put quotes around text")
        weight, deepest, self._deepest = self.weight, self._deepest, 0
        self._grow(limits.VALUE_WEIGHT, len(place))
        if isinstance(event, events.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, events.MappingStartEvent):
            value = self._mapping(place)
        else:
            value = []
            while not isinstance(item := self._next(), events.SequenceEndEvent):
                value.append(self._value(item, (*place, len(value))))
        if event.anchor:
            self._anchors[event.anchor] = (value, self.weight - weight, self._deepest - len(place))
        self._deepest = max(self._deepest, deepest)
        return value

    def _text(self, event: Any) -> str:
        self._grow(len(event.value), 0)
        try:
            # JSON spells an emoji as two escapes, which the YAML scanner leaves apart.
            return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise Invalid("this text is not valid Unicode") from None

    def _scalar(self, event: Any) -> Any:
        text = self._text(event)
        if event.style or event.tag:
            return text
        return parse_json(text, "this number") if _JSON_SCALAR.fullmatch(text) else text or None

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        while not isinstance(key := self._next(), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise Invalid(
                    _QUOTE_IT if isinstance(key, events.MappingStartEvent) else "a key must be text"
                )
            name = self._text(key)
            if not key.style and _ODD_SPACE.search(name):
                raise Invalid(_PLAIN_SPACES)
            if name in own:
                raise Invalid(
                    f"{name[:100]!r} is here twice; it is also on line {self.line_of((*place, name))}"
                )
            self._lines[*place, name] = self._line
            value = self._value(self._next(), (*place, name))
            if name != "<<" or key.style:
                own[name] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise Invalid("<< takes a mapping, or a list of them")
                inherited = base | inherited
        return inherited | own


def _syntax_error(error: MarkedYAMLError, text: str, file: str) -> RowkeepError:
    line = error.problem_mark.line + 1
    lines = re.split(r"\r\n?|\n", text)[:line]
    for number, each in list(enumerate(lines, 1))[-2:]:
        if _ODD_SPACE.search(each):
            return at_line(Invalid(_PLAIN_SPACES), file, number)
    written = lines[-1][:2000]
    if _BARE_EXPRESSION.search(_QUOTED_OR_COMMENT.sub("''", written)):
        return at_line(Invalid(_QUOTE_IT), file, line)
    start = error.context_mark
    context = f" ({error.context} that starts on line {start.line + 1})" if start and error.context else ""
    return at_line(Invalid(f"this is not valid YAML: {error.problem}{context}"), file, line)
