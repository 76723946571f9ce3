"""How values and times read on a page. All of it is plain text, which the templates escape."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from itertools import compress, count
from operator import ne
from typing import Any
from urllib.parse import quote

import msgspec

from rowkeep.model.values import MASK, MISSING, encode

type DiffLine = tuple[str, str]  # "same", "added", "removed" or "gap", and the text

_UNITS = (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1))
_INDENTED_BYTES = 100_000  # indenting deep data makes it a hundred times longer
_DIFF_LINES = 200
_COMPARED_LINES = 500  # matching takes quadratic time
_LINE_CHARACTERS = 1_000
_CONTEXT = 2


def compact(value: Any) -> str:
    return encode(value).decode()


def pretty(value: Any) -> str:
    text = encode(value)
    return (msgspec.json.format(text, indent=2) if len(text) < _INDENTED_BYTES else text).decode()


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def kind_of(value: Any) -> str:
    if value is MISSING:
        return "missing"
    if isinstance(value, str):
        return "secret" if value == MASK else "text"
    return {bool: "boolean", int: "number", float: "number"}.get(type(value), "json")


def cell(value: Any) -> str:
    if value is MISSING:
        return ""
    return clip(value if value and isinstance(value, str) else compact(value), 120)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(seconds: float, units: int = 2) -> str:
    """`3h 12m`. live.js counts down in the same words."""
    whole = max(0, int(seconds))
    first = next((place for place, (_, size) in enumerate(_UNITS) if whole >= size), len(_UNITS) - 1)
    parts = []
    for name, size in _UNITS[first : first + units]:
        number, whole = divmod(whole, size)
        parts.append(f"{number}{name}")
    return " ".join(parts)


def took(length: timedelta) -> str:
    seconds = length.total_seconds()
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else span(seconds)


def headline(message: str, listed: object = None) -> str:
    """An error's message as a sentence, without the faults that are listed below it anyway."""
    message = re.split(r":\s", message)[0] if listed else message
    first, space, rest = message.partition(" ")
    return (
        (first.capitalize() if first.isalpha() and first.islower() else first)
        + space
        + rest.removesuffix(".")
        + "."
    )


def exact_time(instant: datetime) -> str:
    return f"{instant:%Y-%m-%d %H:%M:%S} UTC"


def outside_url(template: str | None, workflow: str | None, run: str) -> str | None:
    """The run's address on the platform that made it."""
    if template is None or (workflow is None and "{workflow}" in template):
        return None
    names = {"workflow": workflow or "", "run": run}
    return re.sub(r"\{(workflow|run)\}", lambda match: quote(names[match[1]], safe=""), template)


def _shared_start(left: Sequence[str], right: Sequence[str]) -> int:
    return next(compress(count(), map(ne, left, right, strict=False)), min(len(left), len(right)))


def diff(before: Any, after: Any) -> list[DiffLine]:
    """The lines in which two values differ, with a little around them. `MISSING` has no lines."""
    old, new = ([] if value is MISSING else pretty(value).split("\n") for value in (before, after))
    if old == new:
        return []
    if len(old) == len(new) == 1 and (shared := _shared_start(old[0], new[0])) > _LINE_CHARACTERS // 2:
        # Data that is too large to indent is one line, and its start may show nothing of the change.
        old, new = (["…" + line[shared - _LINE_CHARACTERS // 10 :]] for (line,) in (old, new))
    # Without commas, so that a field added at the end leaves the one above it unchanged.
    left, right = ([line.removesuffix(",") for line in lines] for lines in (old, new))
    head = _shared_start(left, right)
    tail = _shared_start(left[head:][::-1], right[head:][::-1])
    head, tail = max(0, head - _CONTEXT), max(0, tail - _CONTEXT)
    left, right = left[head : len(left) - tail], right[head : len(right) - tail]
    old, new = old[head:], new[head:]
    lines: list[DiffLine] = []
    for group in SequenceMatcher(None, left[:_COMPARED_LINES], right[:_COMPARED_LINES]).get_grouped_opcodes(
        _CONTEXT
    ):
        if lines or head:
            lines.append(("gap", "⋯"))
        for tag, old_from, old_to, new_from, new_to in group:
            if tag != "equal":
                lines += [("removed", line) for line in old[old_from:old_to]]
            lines += [("same" if tag == "equal" else "added", line) for line in new[new_from:new_to]]
    if len(lines) > _DIFF_LINES or max(len(left), len(right)) > _COMPARED_LINES:
        lines[_DIFF_LINES:] = [("gap", "⋯ the rest is too long to show")]
    return [(kind, clip(text, _LINE_CHARACTERS)) for kind, text in lines]
