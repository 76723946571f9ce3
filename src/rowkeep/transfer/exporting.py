"""Exports a store's rows, as they stand at one moment."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import IO, Any

from rowkeep.engine.engine import Engine
from rowkeep.engine.reads import snapshot
from rowkeep.engine.search import Search
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Forbidden, no_such_store
from rowkeep.model.operations import parse
from rowkeep.model.operations.admin import DescribeStore
from rowkeep.model.operations.bulk import List
from rowkeep.model.rows import Row
from rowkeep.model.values import encode
from rowkeep.transfer.cells import guard_name, guard_text
from rowkeep.transfer.messages import ExportOptions, Progress, no_progress
from rowkeep.transfer.reading import fold, in_chunks

type Chunks = Iterable[list[Row]]

_PARTS = ("tags", "expires_at", "field_expires_at")


def export_rows(
    engine: Engine,
    caller: Caller,
    store: str,
    out: IO[bytes],
    options: ExportOptions,
    progress: Progress = no_progress,
) -> int:
    """Returns how many rows it wrote."""
    caller.require_scope("read", "export")
    if options.secrets:
        caller.require_scope("secrets", "an export with secrets")
        if caller.masks:
            raise Forbidden("a masked handle cannot export secrets")
    request = parse(
        List, {"store": store, "prefix": options.prefix, "tags": options.tags, "where": options.where}
    )
    info = engine.execute(caller, DescribeStore(store))
    total = None if options.prefix or options.tags or options.where else info.row_count
    core, viewer = engine.core, caller if options.secrets else caller.masked()
    with snapshot(core, caller.workspace, info.slug) as (connection, record, now):
        if record is None:
            raise no_such_store(store)
        search = Search(connection, record, core.configs.of(connection, record), request.selection, now)

        def read(stage: str) -> Iterator[list[Row]]:
            done = 0
            for chunk in in_chunks(
                (core.show(connection, viewer, record.id, doc, row) if row.masked else row, len(doc))
                for row, doc in search.first(limits.LARGEST_COUNT)
            ):
                yield chunk
                progress(stage, done := done + len(chunk), total)

        if options.format == "csv":
            return _write_csv(read, out, bom=options.bom)
        return _write_json_lines(read("Writing"), out)


def _write_json_lines(chunks: Chunks, out: IO[bytes]) -> int:
    count = 0
    for rows in chunks:
        out.write(b"\n".join(map(encode, rows)) + b"\n")
        count += len(rows)
    return count


def _find_columns(chunks: Chunks) -> tuple[list[str], bool, list[str]]:
    """The fields in order of appearance, whether any data is no object, and the other parts in use."""
    fields: dict[str, Any] = {}
    bare, parts = False, set[str]()
    for rows in chunks:
        for row in rows:
            if type(row.data) is dict:
                if not row.data.keys() <= fields.keys():
                    fields |= dict.fromkeys(row.data)
            else:
                bare = True
            if row.tags or row.expires_at or row.field_expires_at:
                parts.update(name for name in _PARTS if getattr(row, name))
    return list(fields), bare, [name for name in _PARTS if name in parts]


def _write_csv(read: Callable[[str], Chunks], out: IO[bytes], *, bom: bool) -> int:
    fields, bare, parts = _find_columns(read("Reading"))
    key = "$key" if any(fold(name) in ("key", "$key") for name in fields) else "key"
    header = [key, *map(guard_name, fields), *["$data"] * bare, *(f"${name}" for name in parts)]
    out.write("\ufeff".encode() * bom + _lines([header]))
    count = 0
    for rows in read("Writing"):
        objects = [row.data if type(row.data) is dict else {} for row in rows]
        columns = [[guard_name(row.key) for row in rows]]
        columns += [_cells([each.get(name) for each in objects]) for name in fields]
        if bare:
            columns.append(["" if type(row.data) is dict else encode(row.data).decode() for row in rows])
        columns += [_cells([getattr(row, name) or None for row in rows]) for name in parts]
        out.write(_lines(zip(*columns, strict=True)))
        count += len(rows)
    return count


def _cells(values: list[Any]) -> list[str]:
    return [
        (value if value[:1].isalnum() else guard_text(value)) if type(value) is str else _other_cell(value)
        for value in values
    ]


def _other_cell(value: Any) -> str:
    if value is None:
        return ""
    text = encode(value).decode()
    return text.strip('"') if type(value) is datetime else text


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
