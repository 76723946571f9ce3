"""Imports a file: checks all of it, and only then writes it, a transaction at a time."""

import os
from collections.abc import Iterable
from copy import replace
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Conflict, RowkeepError, Unavailable
from rowkeep.model.operations.bulk import Transaction
from rowkeep.model.operations.keyed import Merge, Put, PutRow
from rowkeep.model.values import encode
from rowkeep.transfer.destination import Destination
from rowkeep.transfer.duplicates import Duplicates
from rowkeep.transfer.formats import read_entries
from rowkeep.transfer.messages import ImportOptions, ImportSummary, OnExisting, Progress, no_progress
from rowkeep.transfer.reading import Reading, Unreadable
from rowkeep.transfer.vetting import Plain, Vetting

_read_writes = msgspec.json.Decoder(list[Plain | PutRow]).decode


def import_rows(
    engine: Engine,
    caller: Caller,
    store: str,
    source: IO[bytes],
    options: ImportOptions,
    name: str = "the file",
    progress: Progress = no_progress,
) -> ImportSummary:
    """`source` must be seekable. The ending of its `name` helps to tell its format."""
    destination = Destination(engine, caller, store)
    summary = ImportSummary(store=destination.slug, dry_run=options.dry_run)
    reading = Reading(source, options, destination.config, summary, destination.text_fields())
    try:
        # What was checked is kept, so that exactly that is written even if the file changes meanwhile.
        with TemporaryFile() as checked:
            _check_file(reading, destination, name, checked, progress)
            if not options.dry_run:
                checked.seek(0)
                _write_file(destination, checked, options.on_existing, summary, progress)
    except OSError as error:
        raise Unavailable(f"cannot import {name}: {error.strerror}") from None
    return summary


def _check_file(
    reading: Reading, destination: Destination, name: str, out: IO[bytes], progress: Progress
) -> None:
    size = reading.source.seek(0, os.SEEK_END)
    with TemporaryFile() as keys:
        vetting = Vetting(reading, destination, Duplicates(keys))
        try:
            for entries in read_entries(reading, name, size, progress):
                out.write(encode(vetting.check(entries)) + b"\n")
                progress("Checking", reading.source.tell(), size)
                if reading.problems.enough:
                    break
        except Unreadable as error:
            reading.problems.add(error.line, error.problem)
        vetting.check_keys()
    reading.problems.raise_any(name)


def _write_file(
    destination: Destination,
    checked: Iterable[bytes],
    mode: OnExisting,
    summary: ImportSummary,
    progress: Progress,
) -> None:
    summary.created = summary.updated = summary.skipped = done = 0
    total = summary.rows - summary.expired
    # Without `read`, the replies carry no rows, which nobody would look at.
    caller = replace(destination.caller, scopes=destination.caller.scopes - {"read"})
    for chunk in checked:
        try:
            while True:  # again if another writer made or removed one of the rows just now
                writes = [
                    each.as_put(destination.slug) if isinstance(each, Plain) else each
                    for each in _read_writes(chunk)
                ]
                members = writes if mode == "replace" else _around_existing(destination, writes, mode)
                if not members or (outcomes := destination.engine.execute(caller, Transaction(members))):
                    break
        except RowkeepError as error:
            message = f"the import stopped after {done:,} of {total:,} rows, which stay written: {error}"
            raise type(error)(message if done else error.message, **error.details, written=done) from None
        created = sum(result.created for result in outcomes.results) if members else 0
        summary.created += created
        summary.updated += len(members) - created
        summary.skipped += len(writes) - len(members)
        done += len(writes)
        progress("Writing", done, total)


def _around_existing(destination: Destination, writes: list[Put | PutRow], mode: OnExisting) -> list[Any]:
    members: list[Any] = []
    for write, current in zip(writes, destination.current([each.key for each in writes]), strict=True):
        if current is None:
            write.if_absent = True
            if mode == "merge" and type(write) is PutRow:
                write.expires_at = write.expires_at or destination.default_deadline
            members.append(write)
        elif mode == "fail":
            raise Conflict(f"another writer has made the key {current.key!r} meanwhile")
        elif mode == "merge":
            tags, expires_at = write.tags or None, write.expires_at
            members.append(
                Merge(write.store, write.key, write.data, tags=tags, expires_at=expires_at, if_exists=True)
            )
    return members
