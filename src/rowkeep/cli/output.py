"""Prints results: a table on a terminal, and JSON otherwise."""

import sys
from collections.abc import Sequence
from typing import Any

import msgspec

from rowkeep.model.errors import RowkeepError
from rowkeep.model.values import decode, encode

NOT_APPLIED = 3  # the exit code for a miss or an unmet condition

_CELL_CHARACTERS = 200


def show(result: Any, *, table: str | None = None, columns: Sequence[str] = ()) -> None:
    """Prints a result. On a terminal, the list in its field `table` gets a line per item, in `columns`."""
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(encode(result) + b"\n")
        return
    plain = decode(encode(result))
    if isinstance(plain, list):
        _print_items(plain, columns)
    elif isinstance(plain, dict):
        if table:
            _print_items(plain.pop(table), columns)
        plain |= plain.pop("row", None) or {}
        fields = [
            (name, value) for name, value in plain.items() if name == "data" or value not in (None, [], {})
        ]
        _print_table((), [(name, _text(value, indent=2 * (name == "data"))) for name, value in fields])


def _text(value: Any, indent: int = 0) -> str:
    text = (
        value
        if isinstance(value, str) and not indent
        else msgspec.json.format(encode(value), indent=indent).decode()
    )
    # A stored escape sequence must not drive the terminal.
    return "".join(
        each if each.isprintable() or (indent and each == "\n") else ascii(each)[1:-1] for each in text
    )


def _print_items(items: list[Any], columns: Sequence[str]) -> None:
    items = [item | (item.get("row") or {}) for item in items]
    columns = columns or list(items[0] if items else ())
    cells = [[_text(item[name]) if item.get(name) is not None else "" for name in columns] for item in items]
    short = [
        [cell if len(cell) <= _CELL_CHARACTERS else cell[:_CELL_CHARACTERS] + "…" for cell in line]
        for line in cells
    ]
    if short:
        _print_table(columns, short)
    else:
        print("(none)")


def _print_table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    names = header or ("", "")
    table = Table(
        *(Column(name, overflow="fold") for name in names), show_header=bool(header), box=None, pad_edge=False
    )
    for line in lines:
        table.add_row(*map(Text, line))
    if lines:
        Console().print(table)


def print_error(error: RowkeepError) -> None:
    """Goes to standard error: the code and message, and the details as JSON if a program is reading."""
    lines = [f"rowkeep: {error.code}: {error.message}"]
    if error.details and not sys.stderr.isatty():
        lines.append(encode(error.details).decode())
    print("\n".join(_text(line) for text in lines for line in text.split("\n")), file=sys.stderr)
