"""Runs: recording them, listing them, and listing what they wrote."""

from collections.abc import Iterator
from itertools import islice

import msgspec
from msgspec.structs import asdict, astuple

from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.engine.feed import show_change, within_page
from rowkeep.engine.jobs import Job
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid, NotFound
from rowkeep.model.operations.runs import DescribeRun, ListRunChanges, ListRuns
from rowkeep.model.ordering import read_cursor, write_cursor
from rowkeep.model.runs import RunChange, RunChanges, RunError, RunInfo, RunList, RunSummary, StepRecord
from rowkeep.model.times import from_micros, to_micros
from rowkeep.model.values import encode
from rowkeep.storage import changes, runs, stores
from rowkeep.storage.database import Connection, Source

_read_record = msgspec.json.Decoder(tuple[list[StepRecord], RunError | None]).decode


def record_run(core: Core, caller: Caller, info: RunInfo, *, earlier_steps: int) -> None:
    """Keeps a finished flow's record, which must hold no values.

    A platform may call one step at a time under its own run. Each then adds to that many `earlier_steps`.
    """

    def save(batch: Batch, *_: object) -> None:
        connection, started, steps = batch.connection, to_micros(info.started_at), info.steps
        if earlier_steps:
            connection.lock_name(f"run {caller.workspace} {info.run}")
            if earlier := runs.find(connection, caller.workspace, info.run):
                started = earlier.started_at
                if earlier.record and earlier.token_id != caller.token_id:
                    return
                steps = _read_record(earlier.record)[0][-earlier_steps:] + steps if earlier.record else steps
        ending = (to_micros(info.finished_at), info.status, caller.token_id, encode((steps, info.error)))
        stores.add_workspace(connection, caller.workspace, started)
        runs.save(connection, runs.RunRecord(caller.workspace, info.run, info.workflow, started, *ending))

    core.committer.commit(Job(save, caller, None, ()))


def _summary(record: runs.RunRecord) -> RunSummary:
    started, finished = from_micros(record.started_at), from_micros(record.finished_at)
    return RunSummary(
        run=record.run,
        workflow=record.workflow,
        status=record.status,
        started_at=started,
        finished_at=finished,
    )


def _may_see(source: Source, caller: Caller, record: runs.RunRecord) -> bool:
    if caller.stores is None or record.token_id == caller.token_id:
        return True
    return any(caller.may_use(slug) for slug, _, _ in runs.spans(source, caller.workspace, record.run))


def find_run(source: Source, caller: Caller, run: str) -> runs.RunRecord:
    record = runs.find(source, caller.workspace, run)
    if record is None or not _may_see(source, caller, record):
        raise NotFound(f"there is no run {run!r}: it changed nothing, or ended more than 30 days ago")
    return record


def _read_place(kind: str, cursor: str) -> tuple[int, str]:
    number, name = read_cursor(kind, cursor)
    if len(number) != 7:
        raise Invalid("cursor is not one that a listing returned")
    return int.from_bytes(number), name


def _write_place(kind: str, number: int, name: str) -> str:
    return write_cursor(kind, (number.to_bytes(7), name))


def list_runs(core: Core, caller: Caller, op: ListRuns) -> RunList:
    def visible(source: Source, started_at: int, run: str) -> Iterator[runs.RunRecord]:
        while records := runs.before(source, caller.workspace, started_at, run, op.limit + 1):
            yield from (record for record in records if _may_see(source, caller, record))
            started_at, run = records[-1].started_at, records[-1].run

    place = _read_place("runs", op.cursor) if op.cursor else (limits.LARGEST_COUNT, "")
    with core.database.reading() as connection:
        found = list(islice(visible(connection, *place), op.limit + 1))
    page = found[: op.limit]
    cursor = _write_place("runs", page[-1].started_at, page[-1].run) if len(found) > op.limit else None
    return RunList(list(map(_summary, page)), cursor)


def describe_run(core: Core, caller: Caller, op: DescribeRun) -> RunInfo:
    with core.database.reading() as connection:
        record = find_run(connection, caller, op.run)
        slugs = [slug for slug, _, _ in runs.spans(connection, caller.workspace, op.run)]
    info = RunInfo(**asdict(_summary(record)), stores=list(filter(caller.may_use, slugs)))
    # Errors name stores, keys and fields, so the steps are for those who may see all that it touched.
    if record.record and (caller.stores is None or record.token_id == caller.token_id):
        info.steps, info.error = _read_record(record.record)
    return info


def kept_spans(
    connection: Connection, workspace: str, run: str
) -> Iterator[tuple[stores.StoreRecord, int, int, bool]]:
    """Each store that the run changed, the revisions of that which are kept, and whether that is all."""
    now = to_micros(connection.now())
    for slug, first, last in runs.spans(connection, workspace, run):
        if store := stores.find(connection, workspace, slug):
            horizon = changes.horizon(connection, store, now)
            yield store, max(first, horizon + 1), last, first > horizon


def list_run_changes(core: Core, caller: Caller, op: ListRunChanges) -> RunChanges:
    after_revision, after_slug = _read_place("run changes", op.cursor) if op.cursor else (0, "")
    with core.database.reading() as connection:
        find_run(connection, caller, op.run)
        spans = [
            each for each in kept_spans(connection, caller.workspace, op.run) if caller.may_use(each[0].slug)
        ]
        slugs = {store.id: store.slug for store, *_ in spans}
        records = (
            record
            for store, first, last, _ in spans
            if store.slug >= after_slug
            for record in changes.of_run(
                connection,
                store.id,
                op.run,
                max(first, after_revision + 1) if store.slug == after_slug else first,
                last,
            )
        )
        page = [
            RunChange(*astuple(show_change(core, connection, caller, record)), slugs[record.store])  # type: ignore[call-arg]
            for record in within_page(islice(records, op.limit))
        ]
        cursor = (
            _write_place("run changes", page[-1].revision, page[-1].store) if next(records, None) else None
        )
    return RunChanges(page, cursor, complete=all(whole for *_, whole in spans))
