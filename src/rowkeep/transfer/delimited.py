"""The cells of a CSV or TSV file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from rowkeep.transfer.layout import Line, first_lines
from rowkeep.transfer.reading import Reading, Unreadable
from rowkeep.transfer.text import LINE_CHARACTERS, read_lines

_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_EXPORT_HEADER = re.compile(r"\$?key[,\r\n]")
# Of two that fit equally well, the first wins: it is less likely to stand in every row by chance.
_DELIMITERS = "\t;,|"
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 2**18


class Delimited:
    def __init__(self, reading: Reading) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LINE_CHARACTERS))
        self._reading = reading
        sample, size = [], 0
        for line in read_lines(reading):
            sample.append(line)
            size += len(line)
            if len(sample) == _SAMPLE_LINES + (reading.options.header_line or 0) or size > _SAMPLE_CHARACTERS:
                break
        hint = _EXCEL_HINT.fullmatch(sample[0]) if sample else None
        self._skipped = int(hint is not None)
        sample = sample[max(self._skipped, (reading.options.header_line or 1) - 1) :]
        given = reading.options.delimiter or (hint and hint[1])
        self.delimiter: str = given or _find_delimiter(
            sample, "\t" if reading.summary.format == "tsv" else ","
        )
        self._padded = _is_padded(sample, self.delimiter)

    def __iter__(self) -> Iterator[Line]:
        lines = read_lines(self._reading)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self._padded, strict=True)
        number = 1
        try:
            for cells in reader:
                if number > self._skipped:
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            if "end of data" in str(error):
                raise Unreadable(number, "a quote opens here and never closes") from None
            raise Unreadable(number, f'{error}; inside quotes, write a quote as ""') from None


def _rows(sample: Iterable[str], delimiter: str, *, padded: bool) -> list[list[str]]:
    found: list[Line] = []
    with suppress(csv.Error):
        found += enumerate(csv.reader(sample, delimiter=delimiter, skipinitialspace=padded))
    return [cells for _, cells in first_lines(found)]


def _find_delimiter(sample: list[str], usual: str) -> str:
    if sample and _EXPORT_HEADER.match(sample[0]):
        return ","
    fits = {each: fit for each in _DELIMITERS if (fit := _fit(sample, each))}
    return max(fits, key=fits.__getitem__, default=usual)


def _fit(sample: list[str], delimiter: str) -> tuple[int, int] | None:
    """How well a delimiter makes a table: an unbroken run of rows of one width, with no stray quotes."""
    rows = _rows(sample, delimiter, padded=True)
    widths = list(map(len, rows))
    width, count = max(Counter(widths).items(), key=lambda each: each[::-1], default=(1, 0))
    if width == 1:
        return None
    misfits = len(widths) - widths.index(width) - count
    return count - misfits, -sum(cell.count('"') % 2 for row in rows for cell in row)


def _is_padded(sample: list[str], delimiter: str) -> bool:
    """Whether a space follows every delimiter of the header, as in a file that somebody typed."""
    header = next((row for row in _rows(sample, delimiter, padded=False) if len(row) > 1), None)
    return header is not None and all(cell.startswith(" ") for cell in header[1:])
