"""SQL for runs, and for the span of revisions that each wrote in each store."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from rowkeep.model.runs import RunStatus
from rowkeep.storage.database import Connection, Insert, Record, Source


class RunRecord(Struct):
    workspace: str
    run: str
    workflow: str | None
    started_at: int
    finished_at: int
    status: RunStatus | None
    token_id: str | None
    record: bytes | None


class RunSpan(Struct):
    """The first and last revision that a run wrote in a store."""

    workflow: str | None
    first: int
    last: int


_COLUMNS = " ".join(RunRecord.__struct_fields__)
_SAVE = Insert.into("rk_runs", _COLUMNS, on="workspace run", update=_COLUMNS.split(maxsplit=2)[2])
_NOTE_RUN = Insert.into("rk_runs", "workspace run workflow started_at", on="workspace run")
_NOTE_SPAN = Insert.into(
    "rk_run_stores",
    "workspace run store first_revision last_revision written_at",
    on="workspace run store",
    update="last_revision written_at",
)
_ITS_STORES = "FROM rk_run_stores s WHERE s.workspace = r.workspace AND s.run = r.run"
_SELECT = (
    "SELECT workspace, run, workflow, started_at,"
    f" coalesce(finished_at, (SELECT max(written_at) {_ITS_STORES}), started_at), status, token_id, {{}}"
    " FROM rk_runs r WHERE workspace = ?"
)


def note_writes(
    connection: Connection, workspace: str, store: int, spans: dict[str, RunSpan], now: int
) -> None:
    ordered = sorted(spans.items())
    connection.insert(_NOTE_RUN, [(workspace, run, span.workflow, now) for run, span in ordered])
    connection.insert(
        _NOTE_SPAN, [(workspace, run, store, span.first, span.last, now) for run, span in ordered]
    )


def save(connection: Connection, record: RunRecord) -> None:
    connection.insert(_SAVE, [astuple(record)])


def find(source: Source, workspace: str, run: str) -> RunRecord | None:
    found = source.query(_SELECT.format("record") + " AND run = ?", (workspace, run))
    return RunRecord(*found[0]) if found else None


def before(source: Source, workspace: str, started_at: int, run: str, limit: int) -> list[RunRecord]:
    """Latest first, and without their steps."""
    sql = (
        _SELECT.format("NULL")
        + " AND run > '' AND (started_at, run) < (?, ?)"
        + " ORDER BY started_at DESC, run DESC LIMIT ?"
    )
    return [RunRecord(*line) for line in source.query(sql, (workspace, started_at, run, limit))]


def spans(source: Source, workspace: str, run: str) -> list[Record]:
    """Slug, first revision and last revision in each store that the run changed and that still exists."""
    return source.query(
        "SELECT s.slug, r.first_revision, r.last_revision FROM rk_run_stores r CROSS JOIN rk_stores s"
        " WHERE r.workspace = ? AND r.run = ? AND s.id = r.store ORDER BY s.slug",
        (workspace, run),
    )


def idle_since(source: Source, cutoff: int, limit: int) -> list[Record]:
    """Workspace and name of runs that have done nothing since `cutoff`."""
    return source.query(
        "SELECT r.workspace, r.run FROM rk_runs r WHERE r.started_at < ?"
        f" AND NOT EXISTS (SELECT 1 {_ITS_STORES} AND written_at >= ?) LIMIT ?",
        (cutoff, cutoff, limit),
    )


def remove(connection: Connection, runs: Sequence[Record]) -> None:
    for table in ("rk_runs", "rk_run_stores"):
        connection.execute_many(f"DELETE FROM {table} WHERE workspace = ? AND run = ?", runs)
