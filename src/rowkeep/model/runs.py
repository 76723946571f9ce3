"""Runs: what a flow returns, what is recorded of it, and what undoing it did."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from rowkeep.model.rows import Change

type RunStatus = Literal["completed", "failed"]


class RunError(Struct):
    node: str
    code: str
    message: str
    details: dict[str, Any] = {}


class StepRecord(Struct):
    """One step of a run, without its values. Past 1,000 steps, a record stands for `count` of them."""

    node: str
    type: str
    exit: str
    duration_ms: float
    error: RunError | None = None
    count: int = 1


class RunResult(Struct, kw_only=True):
    """How a flow ended, and all that it held by then."""

    run: str
    status: RunStatus
    variables: dict[str, Any]
    payload: Any
    state: dict[str, Any]
    chat: dict[str, Any]
    messages: list[Any]
    steps: list[StepRecord]
    error: RunError | None


class RunSummary(Struct, kw_only=True):
    """A run. One from an outside platform is known only by its writes, and has no status."""

    run: str
    workflow: str | None
    status: RunStatus | None
    started_at: datetime
    finished_at: datetime


class RunInfo(RunSummary, kw_only=True):
    """A run with its steps, and the stores that it changed."""

    steps: list[StepRecord] = []
    error: RunError | None = None
    stores: list[str] = []


class RunList(Struct):
    runs: list[RunSummary]
    cursor: str | None = None


class RunChange(Change):
    store: str


class RunChanges(Struct):
    """What a run changed, by store and then in order. `complete` is false if some has been trimmed."""

    changes: list[RunChange]
    cursor: str | None
    complete: bool


class RestoredRow(Struct):
    store: str
    key: str


class SkippedRow(RestoredRow):
    reason: str


class Undone(Struct):
    """The rows that an undo put back, and those that it left alone."""

    restored: list[RestoredRow]
    skipped: list[SkippedRow]
    replayed: bool = False
