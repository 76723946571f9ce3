"""The cells of an xlsx sheet, as the text that a CSV of it would hold."""

import zipfile
from collections.abc import Iterator
from datetime import date, time
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from rowkeep.model.errors import Invalid, TooLarge
from rowkeep.model.values import encode
from rowkeep.transfer.layout import Line
from rowkeep.transfer.reading import Reading, find_name, listed

# A sheet is held in memory whole.
_UNPACKED_BYTES = 512 * 2**20


class Sheet:
    delimiter = ""

    def __init__(self, reading: Reading) -> None:
        try:
            with zipfile.ZipFile(reading.source) as archive:
                if sum(each.file_size for each in archive.infolist()) > _UNPACKED_BYTES:
                    raise TooLarge(
                        "the workbook unpacks to more than 512 MiB; save it as CSV", limit=_UNPACKED_BYTES
                    )
            reading.source.seek(0)
            with CalamineWorkbook.from_filelike(reading.source) as book:
                self._sheet = _choose(book, reading)
        except (zipfile.BadZipFile, CalamineError, NotImplementedError) as error:
            raise Invalid(
                f"the file is not a readable xlsx workbook ({error}); save it as xlsx, with no password"
            ) from None

    def __iter__(self) -> Iterator[Line]:
        if self._sheet.start is not None:
            rows: Iterator[list[Any]] = self._sheet.iter_rows(preserve_errors=True)
            for number, cells in enumerate(rows, 1):
                yield number, [cell if type(cell) is str else _text(cell) for cell in cells]


def _choose(book: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    if wanted := reading.options.sheet:
        if (name := find_name(wanted, book.sheet_names)) is None:
            raise Invalid(f"there is no sheet {wanted!r}; the workbook has {listed(book.sheet_names)}")
        return book.get_sheet_by_name(name, load_merged_cells=False)
    sheets = [
        book.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [sheet for sheet in sheets if sheet.start is not None]
    tables = [sheet for sheet in filled if sheet.width > 1 and sheet.height > 1] or filled
    if not tables:
        raise Invalid("the workbook is empty")
    if len(tables) > 1:
        raise Invalid(
            f"the sheets {listed([each.name for each in tables])} hold data; choose one with --sheet"
        )
    if len(book.sheet_names) > 1:
        reading.note(f"read the sheet {tables[0].name!r}")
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
