"""The handles' methods for data in and out, and `restore`. The code behind them loads on first use."""

import os
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import IO, TYPE_CHECKING, Any, Concatenate, Literal, TypedDict, Unpack

from rowkeep.client.methods import Handle

if TYPE_CHECKING:
    from rowkeep.client.transfer_ways import Way
    from rowkeep.transfer import messages

type File = str | os.PathLike[str] | IO[bytes]


class ImportArguments(TypedDict, total=False):
    format: messages.ImportFormat | None
    key: str | None
    types: dict[str, messages.CellType] | None
    on_existing: messages.OnExisting
    dry_run: bool
    encoding: str | None
    delimiter: messages.Delimiter | None
    decimal: messages.DecimalMark | None
    header_line: int | None
    sheet: str | None


class ExportArguments(TypedDict, total=False):
    format: Literal["jsonl", "csv"] | None
    secrets: bool
    prefix: str | None
    tags: list[str] | None
    where: dict[str, Any] | None
    bom: bool | None


def _way(handle: Handle, progress: messages.Progress | None) -> Way:
    from rowkeep.client.transfer_ways import way_through

    return way_through(handle.transport, progress)


def import_file(
    store: Any, file: File, *, progress: messages.Progress | None = None, **options: Unpack[ImportArguments]
) -> messages.ImportSummary:
    """Checks a whole CSV, TSV, JSON, JSON Lines or xlsx file, and then writes its rows."""
    return _way(store, progress).import_file(store.slug, file, options)


def export(
    store: Any, file: File, *, progress: messages.Progress | None = None, **options: Unpack[ExportArguments]
) -> int:
    """Writes the rows as JSON Lines, or as CSV to a `.csv` file, and returns how many there were."""
    return _way(store, progress).export(store.slug, file, options)


def backup(db: Any, file: File, *, progress: messages.Progress | None = None) -> messages.BackupSummary:
    """Saves the installation, or a token's workspace, as of one moment. The secret key must be kept too."""
    return _way(db, progress).backup(file)


def check(db: Any, *, progress: messages.Progress | None = None) -> messages.CheckReport:
    """Verifies rows, indexes, counts and secrets. The report is truthy if it found no fault."""
    return _way(db, progress).check()


def restore(
    file: File,
    target: str | os.PathLike[str] | None = None,
    *,
    replace: bool = False,
    secret_key: str | None = None,
    progress: messages.Progress | None = None,
) -> messages.RestoreSummary:
    """Fills a database from a backup, all or nothing. One that is in use needs `replace`."""
    from rowkeep.client import is_remote, open, resolve_target
    from rowkeep.model.errors import Forbidden
    from rowkeep.transfer import archive
    from rowkeep.transfer.backup import NO_RESTORE_BY_TOKEN
    from rowkeep.transfer.files import opened

    if is_remote(resolve_target(target)):
        raise Forbidden(NO_RESTORE_BY_TOKEN)
    with opened(file) as source:
        next(archive.read(source), None)  # so that another kind of file leaves no empty database behind
        with open(target, secret_key=secret_key) as db:
            return _way(db, progress).restore(source, replace=replace)


def _in_thread[**P, R](
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(handle: Any, /, *positional: P.args, **named: P.kwargs) -> R:
        import asyncio

        return await asyncio.to_thread(method, handle, *positional, **named)

    return call


class StoreTransfers:
    import_file = import_file
    export = export


class AsyncStoreTransfers:
    import_file = _in_thread(import_file)
    export = _in_thread(export)


class DatabaseTransfers:
    backup = backup
    check = check


class AsyncDatabaseTransfers:
    backup = _in_thread(backup)
    check = _in_thread(check)
