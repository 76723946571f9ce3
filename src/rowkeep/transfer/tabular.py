"""The rows of a table, as keys and typed data."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from rowkeep.model.errors import Invalid
from rowkeep.model.times import check_instant
from rowkeep.model.values import MASK, MISSING
from rowkeep.transfer.cells import BOOLEAN_SPELLINGS, converter, exact_numbers, unguard_name, unguard_text
from rowkeep.transfer.declared import Declared
from rowkeep.transfer.layout import Grid, Line, Table
from rowkeep.transfer.messages import CellType, Progress
from rowkeep.transfer.reading import KEY_NAMES, Entry, Problems, Reading, Unreadable, find_name, fold, listed
from rowkeep.transfer.survey import Column, settle

# The columns in which an export keeps the parts of a row that are not fields of its data.
ROW_PARTS: dict[str, CellType] = {
    "$data": "json",
    "$tags": "json",
    "$expires_at": "text",
    "$field_expires_at": "json",
}
_N8N_COLUMNS = ("id", "createdAt", "updatedAt")
_EXPECTED = {"number": "a number", "integer": "a whole number", "boolean": "true or false", "json": "JSON"}


class Tabular:
    def __init__(self, grid: Grid, reading: Reading) -> None:
        self._reading, self._delimiter = reading, grid.delimiter
        self._table = table = Table(grid, reading)
        self._declared = Declared(reading.config)
        self._parts = [
            Column(name, place, ROW_PARTS[name], secret=name == "$data")
            for place, name in enumerate(table.written_names)
            if name in ROW_PARTS
        ]
        self._unnamed = [place for place, name in enumerate(table.written_names) if not name]
        own_key = table.written_names.index("$key") if "$key" in table.written_names else None
        taken = {own_key, *self._unnamed, *(part.place for part in self._parts)}
        places = self._name_columns([each for each in range(len(table.names)) if each not in taken])
        self._types = self._given_types(list(places))
        if own_key is None or reading.options.key not in (None, "$key"):
            self._key_place = self._take_key(places)
        else:
            self._key_place, reading.summary.key = own_key, "$key"
        if (table.names[0], *table.names[-2:]) == _N8N_COLUMNS:
            self._parts.append(Column("$created_at", len(table.names) - 2, "text"))
            for name in filter(self._declared.has_no_place_for, _N8N_COLUMNS):
                places.pop(name, None)
        self._fields = [self._column(name, place) for name, place in places.items()]

    def _take_key(self, places: dict[str, int]) -> int:
        """Finds the key's column, and takes it out of `places` unless it is a field too."""
        table, reading = self._table, self._reading
        names = [name for name in places if name != "$key"]  # which is a field here, since it was guarded
        key = reading.choose_key(names, table.header_line, fallback=next(iter(names), None))
        if not reading.options.key and fold(key) not in KEY_NAMES:
            table.refuse_if_headless()
            reading.note(f"the keys come from the first column, {key!r}; --key names another")
        return places[key] if self._declared.keeps_key(key) else places.pop(key)

    def _name_columns(self, places: list[int]) -> dict[str, int]:
        """Spelt as in the schema, or a column `Password` would escape the mark on `password`."""
        table, named = self._table, {}
        for place in places:
            name = table.names[place]
            declared = find_name(name, self._declared.properties)
            name = declared if declared and declared not in table.names else name
            if name in named:
                raise Unreadable(table.header_line, f"two columns are named {name!r}")
            named[name] = place
        return named

    def _given_types(self, names: list[str]) -> dict[str, CellType]:
        types = {}
        for wanted, kind in self._reading.options.types.items():
            if (name := find_name(wanted, names)) is None:
                problem = f"--type names {wanted!r}, but the file has {listed(names)}"
                raise Unreadable(self._table.header_line, problem)
            types[name] = kind
        return types

    def _column(self, name: str, place: int) -> Column:
        secret = self._reading.is_secret(name)
        kind = self._types.get(name) or self._declared.cell_type(name) or ("text" if secret else None)
        return Column(name, place, kind, secret)

    def survey(self, progress: Progress, size: int) -> None:
        columns = self._fields
        for chunk in self._table.chunks(Problems()):
            if not (columns := [column for column in columns if column.is_open]):
                break
            lines, cells = _transposed(chunk)
            for column in columns:
                column.observe(lines, cells[column.place])
            progress("Reading", self._reading.source.tell(), size)
        settle(self._fields, self._reading, self._delimiter)
        for column in self._fields:
            column.blank = self._blank(column)
        self._reading.summary.types = {column.name: column.kind or "text" for column in self._fields}

    def _blank(self, column: Column) -> Any:
        name, declared = column.name, self._declared
        required = declared.requires(name)
        if column.kind == "text" and (required or not column.secret) and declared.accepts(name, ""):
            return ""
        return None if required and declared.accepts(name, None) else MISSING

    def __iter__(self) -> Iterator[list[Entry]]:
        names = [column.name for column in self._fields]
        for chunk in self._table.chunks(self._reading.problems):
            lines, cells = _transposed(chunk)
            failed: set[int] = set()
            self._check_unnamed(lines, cells)
            values = [self._convert(column, lines, cells[column.place], failed) for column in self._fields]
            rows = zip(*values, strict=True) if values else repeat((), len(lines))
            data = list(map(dict, map(zip, repeat(names), rows)))
            for column, its_values in zip(self._fields, values, strict=True):
                if column.blank is MISSING and MISSING in its_values:
                    for fields, value in zip(data, its_values, strict=True):
                        if value is MISSING:
                            del fields[column.name]
            keys = map(unguard_name, cells[self._key_place])
            entries: list[Entry] = list(zip(lines, keys, data, repeat(None), strict=False))
            for part in self._parts:
                its_values = self._convert(part, lines, cells[part.place], failed)
                entries = list(map(self._with_part, entries, repeat(part.name), its_values))
            yield [entry for entry in entries if entry[0] not in failed] if failed else entries

    def _check_unnamed(self, lines: Sequence[int], cells: list[Sequence[str]]) -> None:
        for place in self._unnamed:
            for line, cell in zip(lines, cells[place], strict=True):
                if cell.strip():
                    raise Unreadable(line, f"column {place + 1} holds data, but has no name in the header")

    def _with_part(self, entry: Entry, name: str, value: Any) -> Entry:
        line, key, data, parts = entry
        if name == "$created_at" and not _is_instant(value):
            return entry  # other programs name their columns as n8n does
        if name != "$data":
            return line, key, data, (parts or {}) | {name[1:]: None if value is MISSING else value}
        if value is not MISSING and any(each != "" for each in data.values()):
            self._reading.problems.add(line, "the row has both $data and fields")
        # With parts, even none, the data is not taken for a table's plain cells.
        return entry if value is MISSING else (line, key, value, parts or {})

    def _convert(
        self, column: Column, lines: Sequence[int], cells: Sequence[str], failed: set[int]
    ) -> Sequence[Any]:
        kind, blank = column.kind or "text", column.blank
        if kind == "text":
            if MASK in cells and not column.secret and column.name not in self._types:
                advice = f"export with --secrets, or pass --type {column.name}=text to store the mask itself"
                self._reading.problems.add(lines[cells.index(MASK)], f"{column.name!r} is masked; {advice}")
            if blank == "" and "'" not in "".join(cells):
                return cells
            return [unguard_text(cell) if cell else blank for cell in cells]
        if kind == "number" and (numbers := exact_numbers(cells, column.mark)):
            return numbers
        if kind == "boolean" and BOOLEAN_SPELLINGS.issuperset(cells):
            return [cell[0] in "tT" for cell in cells]
        convert, values = converter(kind, column.mark), []
        for line, cell in zip(lines, cells, strict=True):
            try:
                values.append(convert(cell) if cell and not cell.isspace() else blank)
            except ValueError:
                values.append(MASK)
                if cell != MASK or not column.secret:
                    failed.add(line)
                    problem = f"{column.shown(cell)} in {column.name!r} is not {_EXPECTED[kind]}"
                    self._reading.problems.add(line, problem)
        return values


def _is_instant(value: Any) -> bool:
    try:
        return bool(check_instant(value, "createdAt"))
    except Invalid:
        return False


def _transposed(chunk: list[Line]) -> tuple[Sequence[int], list[Sequence[str]]]:
    lines, rows = zip(*chunk, strict=True)
    return lines, list(zip(*rows, strict=True))
