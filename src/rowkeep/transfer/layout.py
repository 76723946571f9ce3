"""Finds the table among a file's cells: its header, and the rows that hold data."""

import re
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice
from statistics import median_high
from typing import Protocol

from rowkeep.model.errors import Invalid, TooLarge
from rowkeep.transfer.cells import looks_numeric, unguard_name
from rowkeep.transfer.reading import Problems, Reading, Unreadable, fold, in_chunks, quoted

type Line = tuple[int, list[str]]  # a row's line number and cells

_COLUMNS = 16_384  # as in Excel
_SAMPLE_ROWS = 100
_SAMPLE_CHARACTERS = 2**20
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe|gesamt|totale|totaal)\s*:?\s*", re.IGNORECASE)
_LITERALLY = "pass --header-line {} to import it all the same"


class Grid(Protocol):
    """Cells that can be read again and again."""

    delimiter: str

    def __iter__(self) -> Iterator[Line]: ...


def first_lines(lines: Iterable[Line]) -> list[Line]:
    """Enough of the rows that are not blank to judge the table's shape by."""
    found, size = [], 0
    for line in islice((line for line in lines if _filled(line[1])), _SAMPLE_ROWS):
        found.append(line)
        size += sum(map(len, line[1])) + len(line[1])
        if size > _SAMPLE_CHARACTERS:
            break
    return found


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _extent(cells: list[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _find_header(sample: list[Line], keys: set[str]) -> int:
    """The first row that is not a title.

    A title is much emptier than the table, or shows two of three signs: an empty row follows it, it is
    shorter than the table, and the next row names the key's column.
    """
    if len(sample) == 1:
        return 0
    for place, (number, cells) in enumerate(sample[:-1]):
        below = [row for _, row in sample[place + 1 :]]
        extent, filled = max(map(_extent, below)), len(_filled(cells))
        usual = max(median_high(len(_filled(row)) for row in below), len(_filled(below[0])))
        signs = [
            sample[place + 1][0] > number + 1,
            _extent(cells) < extent,
            keys.isdisjoint(map(fold, cells)) and not keys.isdisjoint(map(fold, below[0])),
        ]
        set_apart = sum(signs) > 1
        sparse = 2 * filled <= usual and (_extent(cells) < extent or usual > 2)
        if not (set_apart or sparse or (cells[0].startswith("# ") and len(cells) < extent)):
            return place
    return 0


class Table:
    def __init__(self, grid: Grid, reading: Reading) -> None:
        self._grid, self._reading = grid, reading
        given = reading.options.header_line
        sample = first_lines(dropwhile(lambda line: line[0] < (given or 0), grid))
        if not sample:
            raise Invalid(f"the file has nothing from line {given} on" if given else "the file is empty")
        place = 0 if given else _find_header(sample, set(map(fold, reading.key_names)))
        self.header_line, self._header = sample[place]
        if len(self._header) > _COLUMNS:
            raise Unreadable(self.header_line, TooLarge(f"the limit is {_COLUMNS:,} columns"))
        if place:
            reading.note(f"the header is on line {self.header_line}; what stands above it was left out")
        self.written_names = [cell.strip() for cell in self._header[: _extent(self._header)]]
        self.names = [unguard_name(cell) for cell in self.written_names]
        self._first_row = sample[place + 1][1] if place + 1 < len(sample) else []
        # An export has neither totals nor a missing header, whatever its keys and field names are.
        self._literal = given is not None or self.written_names[0] in ("key", "$key")

    def refuse_if_headless(self) -> None:
        """A number above a number is more likely data than a column's name."""
        for name, below in zip(self.names, self._first_row, strict=False):
            if not self._literal and looks_numeric(name) and looks_numeric(below):
                advice = _LITERALLY.format(self.header_line)
                raise Unreadable(
                    self.header_line, f"this looks like data: add a row of column names, or {advice}"
                )

    def chunks(self, problems: Problems) -> Iterator[list[Line]]:
        """The data rows, each exactly as wide as `names`."""
        return in_chunks(self._rows(problems))

    def _rows(self, problems: Problems) -> Iterator[tuple[Line, int]]:
        width, header, last = len(self.names), self._header, None
        for line in dropwhile(lambda line: line[0] <= self.header_line, self._grid):
            number, cells = line
            text = "".join(cells)
            if not text or text.isspace():
                continue
            if width > 2 and cells == header:
                self._reading.note(f"line {number} repeats the header, and was left out")
                continue
            if len(cells) != width:
                if problem := self._misfit(cells):
                    problems.add(number, problem)
                    if problems.enough:
                        return
                    continue
                line = number, cells[:width] + [""] * (width - len(cells))
            last = line
            yield line, len(text) + width
        if last and not self._literal and _is_total(last[1]):
            advice = _LITERALLY.format(self.header_line)
            problems.add(last[0], f"this looks like a row of totals: remove it, or {advice}")

    def _misfit(self, cells: list[str]) -> str | None:
        width = len(self.names)
        if _extent(cells) > width:
            advice = f"; quote a cell that holds {quoted(self._grid.delimiter)}" * bool(self._grid.delimiter)
            return f"the row has {_extent(cells)} cells, but the header names only {width}{advice}"
        # Some programs leave out a row's last empty cells, but so does a file that was cut short.
        if len(cells) < width and (len(cells) == 1 or self._reading.options.header_line is None):
            advice = (
                "" if len(cells) == 1 else f"; if the rest are empty, {_LITERALLY.format(self.header_line)}"
            )
            return f"the row has only {len(cells)} of the header's {width} cells{advice}"
        return None


def _is_total(cells: list[str]) -> bool:
    label, *rest = _filled(cells) or [""]
    return bool(_TOTAL.fullmatch(label) and rest) and all(map(looks_numeric, rest))
