"""Keeps an answer small enough for a model's context, and says how to get the rest."""

import re
from collections.abc import Iterator
from typing import Any

from rowkeep.model.errors import Invalid
from rowkeep.model.values import encode

ANSWER_CHARACTERS = 40_000

# Escaping can double a part's length, and the rows need room around their data.
_PART_CHARACTERS = ANSWER_CHARACTERS // 3
_DATA_CURSOR = re.compile(r"([0-9]{1,20}):([0-9]{1,10})")

type Answer = dict[str, Any]


def as_text(value: Any) -> str:
    return encode(value).decode()


def fits(answer: Answer) -> bool:
    return len(as_text(answer)) <= ANSWER_CHARACTERS


def _rows_in(answer: Answer) -> Iterator[Answer]:
    yield from answer.get("rows", ())
    for holder in (answer, *answer.get("claims", ()), *answer.get("changes", ())):
        yield from filter(None, map(holder.get, ("row", "before", "after")))


def _cut(row: Answer, text: str, start: int, length: int) -> None:
    """Replaces the row's data with a stretch of its JSON text."""
    end = start + length
    del row["data"]
    row["data_part"] = text[start:end]
    row["data_characters"] = len(text)
    row["data_cursor"] = f"{row['version']}:{end}" if end < len(text) else None


def bounded(answer: Answer) -> Answer:
    if fits(answer):
        return answer
    rows = list(_rows_in(answer))
    for row in rows:
        if len(text := as_text(row["data"])) > (share := _PART_CHARACTERS // len(rows)):
            _cut(row, text, 0, share)
    while not fits(answer):  # something other than data is long: a schema, or an error's details
        longest = max(answer, key=lambda name: len(as_text(answer[name])))
        del answer[longest]
        answer.setdefault("omitted", []).append(longest)
    return answer


def later_part(found: Answer, cursor: object) -> Answer:
    """A `get`'s answer with the part of the data that `cursor` points at."""
    if not (match := isinstance(cursor, str) and _DATA_CURSOR.fullmatch(cursor)):
        raise Invalid("cursor is not the data_cursor of a row")
    row = found["row"]
    if row is None or row["version"] != int(match[1]):
        raise Invalid("the row has changed since that data_cursor was made: get it again without one")
    _cut(row, as_text(row["data"]), int(match[2]), _PART_CHARACTERS)
    return found
