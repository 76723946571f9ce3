"""Operations that take `wait`: each is tried again whenever its store may have changed."""

import threading
import time
from contextlib import suppress
from typing import Any

from rowkeep.engine import feed, selecting
from rowkeep.engine.core import Core
from rowkeep.engine.jobs import job_for
from rowkeep.engine.threads import Threads
from rowkeep.engine.watcher import Watcher
from rowkeep.model.callers import Caller
from rowkeep.model.operations import bulk, keyed
from rowkeep.model.results import Lease

WAITING = frozenset({keyed.Acquire, bulk.Claim, bulk.Changes})

# A lease lapses without any write to wake those who wait for it, so they look again this often.
_LEASE_POLL_SECONDS = 0.25


def _try(core: Core, caller: Caller, op: Any, give_up: float) -> tuple[Any, float]:
    """One try at an operation that waits. Returns its result, and how long to wait for a better."""
    left = give_up - time.monotonic()
    if type(op) is bulk.Changes:
        result: Any = feed.read_changes(core, caller, op)
        return result, 0 if result else left
    if type(op) is bulk.Claim:
        result = selecting.claim(core, caller, op, last_try=left <= 0)
    else:
        job = job_for(caller, op)
        job.keep_failure = left <= 0
        result = core.committer.commit(job)
    if result or result.replayed or left <= 0:
        return result, 0
    lapse = result.retry_after if isinstance(result, Lease) else None
    return result, min(left, _LEASE_POLL_SECONDS, lapse or left)


def wait(core: Core, watcher: Watcher, caller: Caller, op: Any) -> Any:
    give_up, changed = time.monotonic() + op.wait, threading.Event()
    with watcher.watching((caller.workspace, op.store), changed.set):
        while True:
            changed.clear()
            result, pause = _try(core, caller, op, give_up)
            if pause <= 0:
                return result
            changed.wait(pause)


async def wait_async(core: Core, watcher: Watcher, threads: Threads, caller: Caller, op: Any) -> Any:
    import asyncio

    give_up, changed, loop = time.monotonic() + op.wait, asyncio.Event(), asyncio.get_running_loop()

    def alarm() -> None:
        if not changed.is_set():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

    with watcher.watching((caller.workspace, op.store), alarm):
        while True:
            changed.clear()
            result, pause = await threads.run(_try, core, caller, op, give_up)
            if pause <= 0:
                return result
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), pause)
