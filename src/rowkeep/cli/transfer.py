"""Commands for data in and out."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from cyclopts import Parameter

import rowkeep
from rowkeep.cli.options import EVERYTHING, HERE, Place, Selection, Text
from rowkeep.cli.output import show
from rowkeep.client import transfer
from rowkeep.model.errors import Invalid, NotFound
from rowkeep.transfer.messages import (
    DecimalMark,
    ExportFormat,
    ImportFormat,
    OnExisting,
    Progress,
    no_progress,
    parse_types,
)

_KEEP_THE_KEY = (
    "Keep the secret key too (ROWKEEP_SECRET_KEY, or the .key file beside the database):"
    " it is not in the backup, and sensitive fields cannot be read without it."
)


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Layout:
    format: ImportFormat | None = None
    """The file's format, if its name and content mislead."""

    encoding: str | None = None
    """Needed for any but UTF-8, UTF-16 and Windows-1252."""

    delimiter: Literal[",", ";", "tab", "|"] | None = None
    """What stands between cells."""

    decimal: DecimalMark | None = None
    """The decimal mark, for a file in which 1.234 could be read both ways."""

    header_line: int | None = None
    """The line with the column names. Every row below it is then taken as data."""

    sheet: str | None = None
    """Which sheet of a workbook."""


_AS_FOUND = Layout()


def import_(
    store: str,
    file: Text,
    /,
    *,
    key: str | None = None,
    types: Annotated[list[str] | None, Parameter(name="--type", json_list=False)] = None,
    on_existing: OnExisting = "replace",
    dry_run: bool = False,
    workflow: str | None = None,
    run: str | None = None,
    layout: Layout = _AS_FOUND,
    place: Place = HERE,
) -> None:
    """Load rows from CSV, TSV, JSON, JSON Lines or xlsx. The whole file is checked before any is written.

    Args:
        store: The store to write to.
        file: The file, or - for standard input.
        key: The column with the keys, in any letter case. By default `key`, `id` or the first column.
        types: COLUMN=text, number, integer, boolean or json; may be repeated.
        on_existing: What to do with a key that the store has already.
        dry_run: Check the file and print the summary, but write nothing.
        workflow: The workflow to record as the writer.
        run: The run to record as the writer, by which `undo-run` can take the import back.
    """
    options: dict[str, Any] = asdict(layout) | {"types": parse_types(types or [])}
    options["delimiter"] = "\t" if layout.delimiter == "tab" else layout.delimiter
    with place.open() as db, _progress_bar() as progress:
        target = db.acting_as(workflow, run).store(store)
        summary = transfer.import_file(
            target,
            _input(file),
            key=key,
            on_existing=on_existing,
            dry_run=dry_run,
            progress=progress,
            **options,
        )
    show(summary)


def export(
    store: str,
    /,
    *,
    format: ExportFormat | None = None,
    output: Annotated[Text, Parameter(name=("--output", "-o"))] = "-",
    secrets: bool = False,
    bom: Annotated[bool | None, Parameter(negative="--no-bom")] = None,
    selection: Selection = EVERYTHING,
    place: Place = HERE,
) -> None:
    """Write a store's rows as they stand at one moment.

    Args:
        store: The store to read.
        format: By default jsonl, or csv if the output's name ends in .csv.
        output: A file to write, in place of standard output.
        secrets: Write sensitive fields in clear.
        bom: Start a CSV with the mark by which Excel knows UTF-8. By default, only with --output.
    """
    with _existing(place) as db, _progress_bar(shown=output != "-" or not sys.stdout.isatty()) as progress:
        count = transfer.export(
            db.store(store),
            _output(output),
            format=format,
            secrets=secrets,
            bom=bom,
            progress=progress,
            **selection.arguments(),
        )
    if output != "-":
        show({"store": store, "rows": count})


def backup(file: Text, /, *, place: Place = HERE) -> None:
    """Save the whole database, or a token's workspace, as it stands at one moment.

    Args:
        file: Where to write, or - for standard output. An earlier backup of that name is replaced.
    """
    if file == "-" and sys.stdout.isatty():
        raise Invalid("a backup is binary; name a file, or send it to a pipe")
    with _existing(place) as db, _progress_bar() as progress:
        summary = transfer.backup(db, _output(file), progress=progress)
    if file != "-":
        show(summary)
    print(_KEEP_THE_KEY, file=sys.stderr)


def restore(file: Text, /, *, replace: bool = False, place: Place = HERE) -> None:
    """Fill a database from a backup: all of it, or nothing.

    Args:
        file: The backup, or - for standard input.
        replace: Discard all that the database holds, in every workspace.
    """
    with _progress_bar() as progress:
        summary = transfer.restore(
            _input(file), place.direct_target("restore"), replace=replace, progress=progress
        )
    show(summary)
    if summary.secret_key_problem:
        print(
            f"Sensitive fields need the original's secret key: {summary.secret_key_problem}", file=sys.stderr
        )


def check(*, place: Place = HERE) -> int:
    """Verify rows, indexes, counts and that secrets decrypt. Exits with 1 if there is a fault."""
    with _existing(place) as db, _progress_bar() as progress:
        report = transfer.check(db, progress=progress)
    show(report, table="faults" if report.faults else None, columns=("workspace", "store", "key", "message"))
    return 0 if report else 1


def _existing(place: Place) -> rowkeep.Database:
    """Opening a misspelt path would make an empty database, and back that up."""
    if "://" not in place.target and not Path(place.target).expanduser().exists():
        raise NotFound(f"there is no database at {place.target}")
    return place.open()


def _input(file: str) -> str | IO[bytes]:
    return sys.stdin.buffer if file == "-" else file


def _output(file: str) -> str | IO[bytes]:
    return sys.stdout.buffer if file == "-" else file


@contextmanager
def _progress_bar(*, shown: bool = True) -> Iterator[Progress]:
    if not (shown and sys.stderr.isatty()):
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    bars = Bars(console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=5)
    tasks: dict[str, Any] = {}

    def advance(stage: str, done: int, total: int | None) -> None:
        if stage not in tasks:
            for earlier in tasks.values():
                bars.update(earlier, completed=1, total=1)
            tasks[stage] = bars.add_task(stage, total=total)
        bars.update(tasks[stage], completed=done)

    with bars:
        yield advance
