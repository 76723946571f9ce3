"""Turns shared SQL and Python values into what goes to the server."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from struct import Struct
from typing import Any

from psycopg.postgres import types

from rowkeep.model.values import encode
from rowkeep.storage.database import Insert, Parameters

type Statement = tuple[str, Parameters]
type ColumnTypes = dict[tuple[str, str], str]  # by table and column

_MARK_OR_QUOTED = re.compile(r"\?|'[^']*'|--.*")
_ARRAY_HEAD = Struct("!5i")  # dimensions, whether there may be nulls, element type, length and first index
_LENGTH = Struct("!i").pack
_NULL = _LENGTH(-1)


class _Literal(bytes):
    """A value in PostgreSQL's text form."""


@lru_cache(1024)
def numbered(sql: str) -> bytes:
    numbers = count(1)
    return _MARK_OR_QUOTED.sub(
        lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql
    ).encode()


def bound(parameters: Parameters) -> tuple[list[bytes | None], list[int]]:
    """The values, and which are binary. The server infers their types, so one plan serves nulls too."""
    values = [
        each.encode() if isinstance(each, str) else b"%d" % each if isinstance(each, int) else each
        for each in parameters
    ]
    return values, [not isinstance(each, (int, _Literal)) for each in parameters]


def inserting(insert: Insert, rows: Sequence[Parameters], column_types: ColumnTypes) -> Statement:
    """Many rows go as one array for each column: one statement and one plan, whatever their number."""
    if len(rows) == 1:
        return _insert_sql(insert, None), rows[0]
    kinds = tuple([column_types[insert.table, column] for column in insert.columns])
    return _insert_sql(insert, kinds), list(map(_array, kinds, zip(*rows, strict=True), strict=True))


@lru_cache(256)
def _insert_sql(insert: Insert, kinds: tuple[str, ...] | None) -> str:
    if kinds:
        source = f"SELECT {', '.join(f'unnest(?::{kind}[])' for kind in kinds)}"
    else:
        source = f"VALUES ({', '.join('?' * len(insert.columns))})"
    return f"INSERT INTO {insert.table} ({', '.join(insert.columns)}) {source} {insert.on_conflict}"


def _array(kind: str, values: Sequence[Any]) -> bytes:
    # psycopg's own list adapter takes several times as long, and every write passes here.
    if kind == "int8":
        return _Literal(b"{%b}" % encode(values)[1:-1])
    if kind == "text":
        values = [None if each is None else each.encode() for each in values]
    elements = [_NULL if each is None else _LENGTH(len(each)) + each for each in values]
    return _ARRAY_HEAD.pack(1, 1, types[kind].oid, len(values), 1) + b"".join(elements)
