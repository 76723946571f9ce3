"""The operations `run_flow` and `run_step`: name the run, run it, and record it."""

import logging
import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from pathlib import PurePath
from typing import Any

from rowkeep.engine.engine import Engine
from rowkeep.engine.runs import record_run
from rowkeep.flows import limits
from rowkeep.flows.errors import Overflow
from rowkeep.flows.graph import Flow
from rowkeep.flows.loading import load_flow, load_step
from rowkeep.flows.run import Run
from rowkeep.flows.runner import Runner
from rowkeep.flows.trail import Failure
from rowkeep.model.callers import Caller
from rowkeep.model.errors import RowkeepError
from rowkeep.model.operations.runs import RunFlow, RunStep
from rowkeep.model.runs import RunInfo, RunResult, RunStatus
from rowkeep.model.values import decode, encode
from rowkeep.storage import runs

_log = logging.getLogger("rowkeep.flows")


def run_flow(engine: Engine, caller: Caller, op: RunFlow) -> RunResult:
    flow = load_flow(op.flow, op.file)
    workflow = flow.identifier or caller.writer.workflow or (op.file and PurePath(op.file).stem)
    return _run(engine, caller, workflow or "flow", flow, op.input, Runner.run_all)


def run_step(engine: Engine, caller: Caller, op: RunStep) -> RunResult:
    return _run(
        engine, caller, caller.writer.workflow or "step", load_step(op.node), op.input, Runner.run_one
    )


def _run(
    engine: Engine,
    caller: Caller,
    workflow: str,
    flow: Flow,
    given: dict[str, Any] | None,
    go: Callable[[Runner], None],
) -> RunResult:
    asked_for = caller.writer.run
    shared = asked_for is not None and _may_record(engine, caller, asked_for)
    name = asked_for if asked_for and shared else str(uuid.uuid7())
    run = Run(engine, caller.acting_as(workflow, name), given or {})
    runner, failure = Runner(flow, run), None
    started_at, started = run.now(), time.monotonic()
    try:
        go(runner)
    except Failure as unhandled:
        failure = unhandled
    status: RunStatus = "failed" if failure else "completed"
    steps, recorded_steps = runner.trail.finish()
    info = RunInfo(
        run=name,
        workflow=workflow,
        status=status,
        started_at=started_at,
        finished_at=started_at + timedelta(seconds=time.monotonic() - started),
        steps=recorded_steps,
        error=failure.recorded if failure else None,
    )
    _record(engine, caller, info, shared)
    held = {
        "variables": run.variables,
        "payload": run.payload,
        "state": run.state,
        "chat": run.chat.fields,
        "messages": run.messages,
    }
    if failure and isinstance(failure.cause, Overflow):
        held = {"variables": {}, "payload": None, "state": {}, "chat": {}, "messages": []}
    # A copy, since these share parts with each other and with the cached flow.
    return RunResult(
        run=name, status=status, steps=steps, error=failure.full if failure else None, **decode(encode(held))
    )


def _may_record(engine: Engine, caller: Caller, run: str) -> bool:
    """Whether the run is new, this token's own, or so far only writes that this token could have made."""
    database = engine.core.database
    record = runs.find(database, caller.workspace, run)
    if record is None:
        return True
    if record.record is not None:
        return record.token_id == caller.token_id
    written = runs.spans(database, caller.workspace, run)
    return "write" in caller.scopes and all(caller.may_use(slug) for slug, _, _ in written)


def _record(engine: Engine, caller: Caller, info: RunInfo, shared: bool) -> None:
    try:
        record_run(engine.core, caller, info, earlier_steps=limits.LISTED_STEPS if shared else 0)
    except RowkeepError as error:
        # Raising would tell the caller that nothing was written, when steps may have been.
        _log.warning("run %s ended as %s, but could not be recorded: %s", info.run, info.status, error)
