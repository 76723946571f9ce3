"""The options that transfers take, and the summaries that they give."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from rowkeep.model.errors import Invalid

ImportFormat = Literal["csv", "tsv", "json", "jsonl", "xlsx"]
ExportFormat = Literal["jsonl", "csv"]
CellType = Literal["text", "number", "integer", "boolean", "json"]
OnExisting = Literal["replace", "merge", "skip", "fail"]
DecimalMark = Literal[".", ","]
Delimiter = Literal[",", ";", "\t", "|"]

type Progress = Callable[[str, int, int | None], None]  # the stage, how much of it is done, and its total


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


class ImportOptions(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """How to read a file. What is left out is found from the file itself."""

    format: ImportFormat | None = None
    key: str | None = None
    types: dict[str, CellType] = {}
    on_existing: OnExisting = "replace"
    dry_run: bool = False
    encoding: str | None = None
    delimiter: Delimiter | None = None
    decimal: DecimalMark | None = None
    header_line: Annotated[int, Meta(ge=1, le=2**31)] | None = None
    sheet: str | None = None


class ExportOptions(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """Which rows to export, and how. `bom` starts a CSV with the mark by which Excel knows UTF-8."""

    format: ExportFormat = "jsonl"
    secrets: bool = False
    prefix: str | None = None
    tags: list[str] | None = None
    where: dict[str, Any] | None = None
    bom: bool = False


def read_options[O: Struct](kind: type[O], given: Mapping[str, Any]) -> O:
    """Checks a caller's options. Text stands for a number or a boolean, as it must in a URL or a form."""
    try:
        return msgspec.convert(
            {name: each for name, each in given.items() if each is not None}, kind, strict=False
        )
    except (msgspec.ValidationError, UnicodeError) as error:
        problem = str(error).replace("Object contains unknown field", "unknown option").replace("`$.", "`")
        raise Invalid(problem[:300]) from None


def parse_types(pairs: list[str]) -> dict[str, str]:
    """Reads `COLUMN=TYPE` pairs."""
    types = {}
    for pair in pairs:
        column, _, kind = pair.rpartition("=")
        kind = {"string": "text"}.get(kind, kind)  # as JSON Schema calls it
        if not column or kind not in get_args(CellType):
            raise Invalid(f"a type is COLUMN=text, number, integer, boolean or json, which {pair!r} is not")
        types[column] = kind
    return types


class ImportSummary(Struct, kw_only=True):
    """What an import did or, in a dry run, would do, and how it read the file."""

    store: str
    dry_run: bool = False
    rows: int = 0
    created: int = 0
    updated: int = 0
    skipped: int = 0
    expired: int = 0
    format: ImportFormat = "csv"
    encoding: str | None = None
    key: str | None = None
    types: dict[str, CellType] = {}
    notes: list[str] = []


class BackupSummary(Struct, kw_only=True):
    """What a backup holds. `workspace` is null if that is the whole installation."""

    created_at: datetime
    workspace: str | None
    stores: int
    rows: int
    needs_secret_key: bool


class RestoreSummary(BackupSummary, kw_only=True):
    """The backup that was restored, and why its secrets do not open here, if they do not."""

    secret_key_problem: str | None = None


class Fault(Struct):
    message: str
    workspace: str | None = None
    store: str | None = None
    key: str | None = None


class CheckReport(Struct, kw_only=True):
    """How much was checked, and the first of the faults found."""

    ok: bool = True
    stores: int = 0
    rows: int = 0
    changes: int = 0
    secrets: int = 0
    faults: list[Fault] = []

    def __bool__(self) -> bool:
        return self.ok
