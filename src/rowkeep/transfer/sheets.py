"""The cells of an xlsx sheet, as the text that a CSV of it would hold."""

import zlib
from collections.abc import Iterator
from datetime import date, time
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rowkeep.model.errors import Invalid, RowkeepError
from rowkeep.model.values import encode
from rowkeep.transfer.layout import Line
from rowkeep.transfer.reading import Reading, find_name, listed
from rowkeep.transfer.workbook import Workbook

# RuntimeError is how `zipfile` reports a password, and LookupError a missing part.
_UNREADABLE = (
    BadZipFile,
    CalamineError,
    ParseError,
    zlib.error,
    EOFError,
    LookupError,
    RuntimeError,
    ValueError,
)


class Sheet:
    delimiter = ""

    def __init__(self, reading: Reading) -> None:
        try:
            with ZipFile(reading.source) as archive:
                parts = Workbook(archive)
                reading.source.seek(0)
                with CalamineWorkbook.from_filelike(reading.source) as book:
                    names = _candidates(book, reading.options.sheet)
                    padded = {name: parts.survey(name) for name in names}
                    name = _choose(book, names)
                    if len(names) > 1:
                        reading.note(f"read the sheet {name!r}")
                    self._sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                    self._padded = padded[name]
        except RowkeepError:
            raise
        except _UNREADABLE as error:
            advice = "save it as xlsx or CSV, with no password"
            raise Invalid(f"the file is not a readable xlsx workbook ({error}); {advice}") from None

    def __iter__(self) -> Iterator[Line]:
        if (start := self._sheet.start) is None:
            return
        rows: Iterator[list[Any]] = self._sheet.iter_rows(preserve_errors=True)
        for number, cells in enumerate(rows, 1):
            texts = [cell if type(cell) is str else _text(cell) for cell in cells]
            for column, width in self._padded.get(number, {}).items():
                place = (
                    column - 1 - start[1]
                )  # rows count from the sheet's top, but columns from the first cell
                if 0 <= place < len(cells) and type(cells[place]) is not str and texts[place].isdecimal():
                    texts[place] = texts[place].zfill(width)
            yield number, texts


def _candidates(book: CalamineWorkbook, wanted: str | None) -> list[str]:
    if not wanted:
        return [
            each.name
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        ]
    if (name := find_name(wanted, book.sheet_names)) is None:
        raise Invalid(f"there is no sheet {wanted!r}; the workbook has {listed(book.sheet_names)}")
    return [name]


def _choose(book: CalamineWorkbook, names: list[str]) -> str:
    """The only sheet with a table in it. A line or a column of notes is none."""
    if len(names) == 1:
        return names[0]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = {sheet.name: min(sheet.width, sheet.height) for sheet in sheets if sheet.start is not None}
    tables = [name for name, side in filled.items() if side > 1] or list(filled)
    if not tables:
        raise Invalid("the workbook is empty")
    if len(tables) > 1:
        raise Invalid(f"the sheets {listed(tables)} hold data; choose one with --sheet")
    return tables[0]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e16:
            return str(int(cell))
        return encode(float(f"{cell:.15g}")).decode()  # the digits that Excel shows: 0.1 + 0.2 is 0.3
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, date | time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)
