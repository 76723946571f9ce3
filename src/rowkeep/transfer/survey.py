"""Reads a whole table once, to choose each column's type and decimal mark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rowkeep.model.values import MISSING
from rowkeep.transfer.cells import (
    BOOLEAN_SPELLINGS,
    decimal_marks,
    exact_numbers,
    is_exact_json,
    looks_numeric,
)
from rowkeep.transfer.messages import CellType, DecimalMark
from rowkeep.transfer.reading import Reading, Unreadable, quoted

_FITS: dict[str, Callable[[set[str]], bool]] = {
    ".": lambda cells: exact_numbers(cells, ".") is not None,
    ",": lambda cells: exact_numbers(cells, ",") is not None,
    "boolean": BOOLEAN_SPELLINGS.issuperset,
    "json": lambda cells: all(map(is_exact_json, cells)),
}


@dataclass
class Column:
    name: str
    place: int
    kind: CellType | None  # None until the survey has chosen
    secret: bool = False
    blank: Any = MISSING  # what an empty cell stands for
    mark: DecimalMark = "."
    filled: bool = False
    fits: list[str] = field(default_factory=lambda: list(_FITS))  # what every cell so far converts back from
    shown_mark: DecimalMark | None = None  # the only one that some cell can have
    doubtful: tuple[int, str] | None = None  # the first cell like 1.234, and its line
    misfit: tuple[int, str] | None = None  # the first cell that keeps a column of numbers as text

    def shown(self, cell: str) -> str:
        return "the value" if self.secret else quoted(cell)

    @property
    def is_open(self) -> bool:
        """Whether more cells could change how the column is read."""
        if self.kind is None:
            return bool(self.fits)
        return self.kind in ("number", "integer") and self.shown_mark is None

    def observe(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        if not (distinct := set(cells) - {""}):
            return
        self.filled = True
        numeric = self.kind is not None or "." in self.fits or "," in self.fits
        if self.kind is None:
            before, self.fits = self.fits, [each for each in self.fits if _FITS[each](distinct)]
            if numeric and not self.fits:
                numeric = 2 * sum(map(looks_numeric, filter(None, cells))) > len(cells) - cells.count("")
                self.misfit = _first_misfit(lines, cells, before) if numeric else None
        if numeric and self.shown_mark is None and _has_mark("".join(distinct)):
            self._look_for_mark(lines, cells)

    def _look_for_mark(self, lines: Sequence[int], cells: Sequence[str]) -> None:
        for line, cell in zip(lines, cells, strict=True):
            if _has_mark(cell) and (marks := decimal_marks(cell)):
                if len(marks) == 1:
                    self.shown_mark = marks[0]
                    return
                self.doubtful = self.doubtful or (line, cell)


def _has_mark(text: str) -> bool:
    return "." in text or "," in text


def _first_misfit(lines: Sequence[int], cells: Sequence[str], fits: list[str]) -> tuple[int, str] | None:
    for line, cell in zip(lines, cells, strict=True):
        if cell and not (fits := [each for each in fits if _FITS[each]({cell})]):
            return line, cell
    return None


def settle(columns: list[Column], reading: Reading, delimiter: str) -> None:
    """Gives each surveyed column its type and decimal mark."""
    shown = {column.shown_mark for column in columns if column.shown_mark}
    # Where the comma is the decimal mark, spreadsheets put semicolons between cells.
    usual: DecimalMark = "," if delimiter == ";" else "."
    for column in columns:
        known = reading.options.decimal or column.shown_mark or (min(shown) if len(shown) == 1 else None)
        column.mark = "." if not delimiter and column.kind is None else known or usual
        if known is None and column.doubtful and usual not in column.doubtful[1]:
            line, cell = column.doubtful
            if column.kind or "." in column.fits:
                problem = (
                    f"{column.shown(cell)} in {column.name!r} could be a decimal or have a thousands mark"
                )
                raise Unreadable(
                    line, f"{problem}; pass --decimal . or --decimal , to say which is the decimal mark"
                )
        if column.kind is None:
            column.kind = _chosen(column, reading, delimiter)


def _chosen(column: Column, reading: Reading, delimiter: str) -> CellType:
    fits = column.fits if column.filled else []
    # Between commas, a quoted "1,2" is as likely a list.
    unsure = delimiter == "," and fits == [","] and not reading.options.decimal
    kind: CellType = "text"
    if column.mark in fits and not unsure:
        kind = "number"
    elif fits in (["boolean"], ["json"]):
        kind = "boolean" if fits == ["boolean"] else "json"
    stays, advice = f"{column.name!r} stays text", f"--type {column.name}="
    if kind != "text" and column.name in reading.text_fields:
        reading.note(f"{stays}, as in the store's rows; {advice}{kind} converts it")
        return "text"
    if kind == "text" and column.misfit:
        line, cell = column.misfit
        reading.note(f"{stays} because of {column.shown(cell)} on line {line}; {advice}number converts it")
    elif kind == "text" and fits:
        reading.note(f"{stays}, since its marks may not be decimal ones; {advice}number converts it")
    return kind
