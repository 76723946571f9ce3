"""Turns shared SQL and Python values into what goes to the server."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, starmap
from struct import Struct
from typing import Any

from psycopg.postgres import types

from rowkeep.model.values import encode
from rowkeep.storage.database import Insert, Parameters

type Statement = tuple[str, Parameters]
type ColumnTypes = dict[tuple[str, str], str]  # by table and column

SAMPLE_ROWS = 4_096
_SAMPLE_ROW_BYTES = 16 * 2**10
_DOCUMENTS = re.compile(r"(?<= )doc(?:_after|_before)?\b")
_MOST_BYTES = 16 * 2**20  # in one statement, of which both sides hold several copies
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


@lru_cache(256)
def sampling(sql: str) -> str | None:
    """A query of documents, cut off past `SAMPLE_ROWS` and with nulls in place of each big row."""
    sizes = [f"coalesce(octet_length({name}), 0)" for name in _DOCUMENTS.findall(sql.partition(" FROM ")[0])]
    if not sizes:
        return None
    return (
        f"SELECT small.* FROM (SELECT * FROM ({sql}) AS whole LIMIT {SAMPLE_ROWS + 1}) AS sample LEFT JOIN"
        f" LATERAL (SELECT sample.* WHERE {' + '.join(sizes)} <= {_SAMPLE_ROW_BYTES}) AS small ON true"
    )


def bound(parameters: Parameters) -> tuple[list[bytes | None], list[int]]:
    """The values, and which are binary. The server infers their types, so one plan serves nulls too."""
    if not parameters:
        return [], []
    values = [
        each.encode() if isinstance(each, str) else b"%d" % each if isinstance(each, int) else each
        for each in parameters
    ]
    return values, [not isinstance(each, (int, _Literal)) for each in parameters]


def inserting(insert: Insert, rows: Sequence[Parameters], column_types: ColumnTypes) -> Iterator[Statement]:
    """Many rows go as one array for each column: one statement and one plan, whatever their number."""
    if len(rows) <= 1:
        yield from ((_insert_sql(insert, None), row) for row in rows)
        return
    kinds = tuple([column_types[insert.table, column] for column in insert.columns])
    columns = list(zip(kinds, zip(*rows, strict=True), strict=True))
    if (
        sum([sum(map(len, filter(None, values))) for kind, values in columns if kind == "bytea"])
        > _MOST_BYTES
    ):
        for half in (rows[: len(rows) // 2], rows[len(rows) // 2 :]):
            yield from inserting(insert, half, column_types)
    else:
        yield _insert_sql(insert, kinds), list(starmap(_array, columns))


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
