"""Tells a file's format, and hands it to that format's reader."""

from collections.abc import Iterable
from itertools import islice
from pathlib import PurePath

from rowkeep.model.errors import Invalid, RowkeepError
from rowkeep.model.values import parse_json
from rowkeep.transfer import records
from rowkeep.transfer.delimited import Delimited
from rowkeep.transfer.layout import Grid
from rowkeep.transfer.messages import ImportFormat, Progress
from rowkeep.transfer.reading import Entry, Reading
from rowkeep.transfer.tabular import Tabular
from rowkeep.transfer.text import find_encoding, read_lines

_TABLE_SUFFIXES: dict[str, ImportFormat] = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv"}
# A zip archive, and the container of old or password-protected workbooks.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_entries(reading: Reading, name: str, size: int, progress: Progress) -> Iterable[list[Entry]]:
    options, summary = reading.options, reading.summary
    reading.source.seek(0)
    grid: Grid
    if options.format == "xlsx" or reading.source.read(4) in _WORKBOOK_STARTS:
        from rowkeep.transfer.sheets import Sheet

        summary.format, grid = "xlsx", Sheet(reading)
    else:
        summary.encoding = options.encoding or find_encoding(reading.source)
        summary.format = options.format or _text_format(reading, PurePath(name).suffix.lower())
        if summary.format in ("json", "jsonl"):
            if options.types:
                raise Invalid("--type is for the cells of a table; JSON values have their types already")
            return (
                records.read_json(reading, size)
                if summary.format == "json"
                else records.read_json_lines(reading)
            )
        grid = Delimited(reading)
    table = Tabular(grid, reading)
    table.survey(progress, size)
    return table


def _text_format(reading: Reading, suffix: str) -> ImportFormat:
    if suffix in _TABLE_SUFFIXES:
        return _TABLE_SUFFIXES[suffix]
    lines = list(islice(filter(str.strip, read_lines(reading, records.DOCUMENT_BYTES + 1)), 2))
    start = lines[0].lstrip()[0] if lines else None
    if suffix in (".jsonl", ".ndjson") and start != "[":
        return "jsonl"  # an empty one too, which is what an empty store exports
    if start is None:
        raise Invalid("the file is empty")
    if start not in "[{" and suffix != ".json":
        return "csv"
    try:
        return "jsonl" if start == "{" and len(lines) == 2 and parse_json(lines[0], "") else "json"
    except RowkeepError:
        return "json"
