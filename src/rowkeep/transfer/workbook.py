"""What calamine does not tell of a workbook: its size before loading, and the zeros that numbers show."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from rowkeep.model.errors import TooLarge

# A sheet is held in memory whole, as a rectangle that reaches its farthest cell.
_UNPACKED_BYTES = 512 * 2**20
_CELLS = 10_000_000

_BLOCK_BYTES = 2**20
_INDEX_BYTES = 2**24  # of the parts that list sheets and styles
_FILLED_CELL = re.compile(rb"<(?:\w{1,20}:)?c (?=[^<>]{0,200}\br=.([A-Z]{1,3})([0-9]{1,7}))([^<>/]{0,300})>")
_STYLE = re.compile(rb"\bs=.([0-9]{1,9})")
_PADDED = re.compile("0{2,40}")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


class Workbook:
    def __init__(self, archive: ZipFile) -> None:
        if sum(each.file_size for each in archive.infolist()) > _UNPACKED_BYTES:
            raise TooLarge("the workbook unpacks to more than 512 MiB; save it as CSV", limit=_UNPACKED_BYTES)
        self._archive = archive
        targets = {
            link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target", "")))[1:]
            for link in self._find("xl/_rels/workbook.xml.rels", "{*}Relationship")
        }
        self._parts = {
            sheet.get("name"): targets.get(value, "")
            for sheet in self._find("xl/workbook.xml", "{*}sheets/{*}sheet")
            for name, value in sheet.items()
            if name.endswith("}id")
        }
        formats = self._find("xl/styles.xml", "{*}numFmts/{*}numFmt")
        codes = {each.get("numFmtId"): each.get("formatCode", "") for each in formats}
        self._widths = {
            place: len(code)
            for place, style in enumerate(self._find("xl/styles.xml", "{*}cellXfs/{*}xf"))
            if _PADDED.fullmatch(code := codes.get(style.get("numFmtId"), ""))
        }

    def _find(self, part: str, path: str) -> list[ElementTree.Element]:
        if part not in self._archive.namelist():
            return []
        with self._archive.open(part) as stream:
            return ElementTree.fromstring(stream.read(_INDEX_BYTES)).findall(path)

    def _cells(self, sheet: str) -> Iterator[list[tuple[bytes, bytes, bytes]]]:
        """Column letters, row number and attributes of the cells with a value, a block at a time."""
        with self._archive.open(self._parts[sheet]) as stream:
            tail = b""
            while block := stream.read(_BLOCK_BYTES):
                yield _FILLED_CELL.findall(tail + block)
                tail = block[-512:]  # a tag may lie across two blocks

    def survey(self, sheet: str) -> dict[int, dict[int, int]]:
        """Refuses too large a sheet. Returns the width of each zero-padded cell, by row and column."""
        padded: dict[int, dict[int, int]] = {}
        columns = rows = 0
        for cells in filter(None, self._cells(sheet)):
            columns = max(columns, *map(_column, {cell[0] for cell in cells}))
            rows = max(rows, *map(int, {cell[1] for cell in cells}))
            if columns * rows > _CELLS:
                raise TooLarge(
                    f"the sheet {sheet!r} reaches row {rows:,} and column {columns:,}, and the limit is"
                    f" {_CELLS:,} cells; clear any stray cell, or save it as CSV",
                    limit=_CELLS,
                )
            for letters, row, attributes in cells if self._widths else ():
                if (style := _STYLE.search(attributes)) and (width := self._widths.get(int(style[1]))):
                    padded.setdefault(int(row), {})[_column(letters)] = width
        return padded
