"""A piece of work for a commit, and how a group of them runs in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from rowkeep.engine import idempotency
from rowkeep.engine.batch import Batch, StoreName
from rowkeep.engine.keyed import apply_keyed, apply_transaction
from rowkeep.model.callers import Caller
from rowkeep.model.errors import RowkeepError, Unavailable
from rowkeep.model.operations.bulk import Transaction
from rowkeep.model.operations.keyed import Acquire


class Job(Struct):
    """`apply(batch, caller, op)` may run more than once, and must change nothing if it raises."""

    apply: Callable[[Batch, Caller, Any], Any]
    caller: Caller
    op: Any
    stores: tuple[StoreName, ...]
    members: Sequence[Any] = ()  # keyed operations whose rows to read ahead
    reply_id: bytes | None = None
    keep_failure: bool = True
    result: Any = None
    error: BaseException | None = None
    waiter: Any = None  # the committer's

    def outcome(self) -> Any:
        if self.error:
            raise self.error
        return self.result


def job_for(caller: Caller, op: Any) -> Job:
    """The job of a keyed operation or a transaction."""
    if type(op) is Transaction:
        names = tuple(sorted({(caller.workspace, member.store) for member in op.operations}))
        job = Job(apply_transaction, caller, op, names, op.operations)
    else:
        job = Job(apply_keyed, caller, op, ((caller.workspace, op.store),), (op,))
    if op.writes and op.idempotency_key is not None:
        job.reply_id = idempotency.reply_id(caller, op)
    return job


def run_group(batch: Batch, jobs: Sequence[Job]) -> None:
    """Gives each job its result or its error. A storage failure ends them all."""
    if len(jobs) > 1 or len(jobs[0].members) > 1:
        _read_ahead(batch, jobs)
    for job in jobs:
        try:
            job.error = None
            job.result = (
                job.apply(batch, job.caller, job.op) if job.reply_id is None else _apply_once(batch, job)
            )
        except Unavailable:
            raise
        except RowkeepError as error:
            job.error = error


def _apply_once(batch: Batch, job: Job) -> Any:
    def apply() -> Any:
        return job.apply(batch, job.caller, job.op)

    return idempotency.once(batch, job.caller, job.op, apply, keep_failure=job.keep_failure)


def _read_ahead(batch: Batch, jobs: Sequence[Job]) -> None:
    keys: defaultdict[StoreName, list[str]] = defaultdict(list)
    leased: defaultdict[StoreName, list[str]] = defaultdict(list)
    for job in jobs:
        workspace = job.caller.workspace
        for op in job.members:
            keys[workspace, op.store].append(op.key)
            if type(op) is Acquire or getattr(op, "lease_token", None):
                leased[workspace, op.store].append(op.key)
    for name, its_keys in keys.items():
        batch.stores[name].load(its_keys)
    for name, its_keys in leased.items():
        batch.stores[name].load_leases(its_keys)
    idempotency.load_replies(batch, [job.reply_id for job in jobs if job.reply_id])
