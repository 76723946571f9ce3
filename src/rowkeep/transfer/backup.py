"""Backs a database up from one snapshot, and restores it in one transaction."""

from collections import Counter
from collections.abc import Iterator
from typing import IO

import msgspec

from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Conflict, Forbidden, Invalid, SecretKeyError
from rowkeep.model.times import to_micros
from rowkeep.storage import dump, stores, tables
from rowkeep.storage.database import Connection, Record
from rowkeep.transfer import archive
from rowkeep.transfer.messages import BackupSummary, Progress, RestoreSummary, no_progress
from rowkeep.transfer.reading import in_chunks, listed

NO_RESTORE_BY_TOKEN = (
    "a restore replaces every workspace, and a token belongs to one: "
    "run `rowkeep restore` with direct access to the database"
)


def reach_of(caller: Caller, action: str) -> str | None:
    """The workspace to which a token is confined, or None for a direct handle, which reaches them all."""
    caller.require_scope("admin", action)
    if caller.stores is not None:
        raise Forbidden(f"{action} covers a whole workspace, and this token is limited to some stores")
    return caller.workspace if caller.token_id else None


def write_backup(
    engine: Engine, caller: Caller, out: IO[bytes], progress: Progress = no_progress
) -> BackupSummary:
    """Secrets stay encrypted, so the secret key is not needed, and is not included."""
    workspace = reach_of(caller, "backup")
    counts: Counter[str] = Counter()
    with engine.core.database.reading() as connection, archive.writer(out) as add:
        add(header := archive.Header(tables.FORMAT, connection.now(), workspace))
        for name, table in dump.TABLES.items():
            for lines in in_chunks(map(_sized, dump.read(connection, name, workspace))):
                add(archive.Lines(name, table.columns.split(), lines))
                counts[name] += len(lines)
                progress("Saving", counts.total(), None)
        add(archive.End(counts))
    return summary_of(header, counts)


def _sized(line: Record) -> tuple[Record, int]:
    """Only a table's last two columns can be large."""
    last, before = line[-1], line[-2]
    return line, (len(last) if type(last) is bytes else 0) + (len(before) if type(before) is bytes else 0)


def summary_of(header: archive.Header, counts: Counter[str]) -> BackupSummary:
    return BackupSummary(
        created_at=header.created_at,
        workspace=header.workspace,
        stores=counts["rk_settings"],
        rows=counts["rk_rows"],
        needs_secret_key=counts["rk_keys"] > 0,
    )


def restore_backup(
    engine: Engine, caller: Caller, source: IO[bytes], replace: bool = False, progress: Progress = no_progress
) -> RestoreSummary:
    """`source` must be seekable."""
    if caller.token_id:
        raise Forbidden(NO_RESTORE_BY_TOKEN)
    # The file is read twice, so that a damaged one is refused before any writer is kept waiting.
    header, counts = verify(source, progress)
    core, done = engine.core, 0
    with core.database.writing() as connection:
        connection.take_its_time()
        dump.lock_everything(connection)
        _refuse_to_overwrite(connection, header, replace=replace)
        names = {(each.workspace, each.slug) for each in stores.everywhere(connection)}
        highest = dump.highest_revision(connection)
        dump.clear(connection)
        for record in _records(source):
            if isinstance(record, archive.Lines):
                dump.write(connection, record.table, record.columns, record.lines)
                progress("Restoring", done := done + len(record.lines), counts.total())
        # The original may have gone on after the backup, but never at a revision per microsecond.
        moments = (to_micros(connection.now()), to_micros(header.created_at))
        dump.start_afresh(connection, max(highest, dump.highest_revision(connection), *moments) + 1)
        names.update((each.workspace, each.slug) for each in stores.everywhere(connection))
    core.announce(sorted(names))
    summary = RestoreSummary(**msgspec.structs.asdict(summary_of(header, counts)))
    try:
        core.keyring.verify(core.database)
    except SecretKeyError as error:
        summary.secret_key_problem = error.message
    return summary


def _records(source: IO[bytes]) -> Iterator[archive.Record]:
    source.seek(0)
    for record in archive.read(source):
        if isinstance(record, archive.Header) and record.tables_format > tables.FORMAT:
            raise Invalid("this backup is from a later Rowkeep: upgrade Rowkeep")
        if isinstance(record, archive.Lines):
            known = dump.TABLES[record.table].columns.split() if record.table in dump.TABLES else []
            if not (record.columns and set(known).issuperset(record.columns)):  # the names go into SQL
                raise archive.damaged()
        yield record


def verify(source: IO[bytes], progress: Progress = no_progress) -> tuple[archive.Header, Counter[str]]:
    """Reads a backup to its end. Returns its header, and how many lines each table has."""
    records = _records(source)
    header = last = next(records, None)
    counts: Counter[str] = Counter()
    for last in records:
        if isinstance(last, archive.Lines):
            counts[last.table] += len(last.lines)
            progress("Verifying", counts.total(), None)
    if not isinstance(header, archive.Header) or last != archive.End(dict(counts)):
        raise archive.damaged()
    return header, counts


def _refuse_to_overwrite(connection: Connection, header: archive.Header, *, replace: bool) -> None:
    used = dump.used_workspaces(connection)
    if used and not replace:
        raise Conflict(
            f"the database is in use (workspaces: {listed(used)}); restore into a new one,"
            " or pass --replace to discard all that it holds"
        )
    if header.workspace is not None and (others := [name for name in used if name != header.workspace]):
        raise Conflict(
            f"this backup holds only the workspace {header.workspace!r}, and restoring it here would"
            f" discard {listed(others)}; restore it into a new database"
        )
