"""Group commit: whoever finds no commit under way takes all the waiting jobs into one transaction.

A lone caller therefore commits on its own thread, with no hop and no timer.
"""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any

from rowkeep.engine.jobs import Job
from rowkeep.engine.threads import Threads
from rowkeep.model import limits
from rowkeep.model.errors import Unavailable
from rowkeep.storage.database import Rejected
from rowkeep.storage.forks import ForkAware

if TYPE_CHECKING:
    import asyncio

    from rowkeep.engine.upkeep import Upkeep

_GROUP_JOBS = 512
_TRIES = 5


class _Sleeper:
    """A thread that waits until its job is done, or it is told to lead."""

    __slots__ = ("bell", "leads")

    def __init__(self) -> None:
        self.leads = False
        self.bell = threading.Lock()
        self.bell.acquire()


class Committer(ForkAware):
    def __init__(
        self,
        commit_group: Callable[[Sequence[Job]], None],
        *,
        one_lock: bool,
    ) -> None:
        self._commit_group = commit_group
        # Without a server, writers take turns at the chores, so that space is reclaimed all the same.
        self.chores: Upkeep | None = None
        self._one_lock = one_lock
        self._threads = Threads("rowkeep-commit")
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        # A lane is here exactly while it has a leader. Where stores are locked singly, each has its own.
        self._lanes: dict[Hashable, list[Job]] = {}
        self._queued = 0

    def _enqueue(self, lane: Hashable, job: Job) -> bool:
        """Returns whether the lane was idle, in which case the caller must see that it gets a leader."""
        with self._mutex:
            if self._queued >= limits.QUEUED_WRITES:
                raise Unavailable(f"overloaded: {limits.QUEUED_WRITES:,} writes are waiting already")
            self._queued += 1
            queue = self._lanes.get(lane)
            if queue is None:
                self._lanes[lane] = [job]
                return True
            queue.append(job)
            return False

    def commit(self, job: Job) -> Any:
        lane = self._one_lock or job.stores
        with self._mutex:
            alone = lane not in self._lanes
            if alone:
                self._lanes[lane] = []
        if alone or self._wait_for_turn(lane, job):
            try:
                if alone:
                    self._run([job])
                else:
                    self._lead(lane)
                    time.sleep(0)  # so that those just woken can queue up, and not start a group of one
            finally:
                self._hand_over(lane)
            if self.chores and self.chores.is_due():
                self.chores.step_if_due()  # only once the lane is given up, since chores may commit too
        return job.outcome()

    def _wait_for_turn(self, lane: Hashable, job: Job) -> bool:
        """Returns whether the caller must lead; if not, its job is done."""
        job.waiter = sleeper = _Sleeper()
        if self._enqueue(lane, job):
            return True
        try:
            sleeper.bell.acquire()
        except BaseException:
            # Interrupted: it must not be left as, or later be made, the leader of a lane.
            with self._mutex:
                job.waiter = None
            if sleeper.leads:
                self._hand_over(lane)
            raise
        return sleeper.leads

    async def commit_async(self, job: Job) -> Any:
        import asyncio

        lane = self._one_lock or job.stores
        loop = asyncio.get_running_loop()
        job.waiter = done = loop.create_future()
        if self._enqueue(lane, job):
            self._threads.start(self._drain, lane)
        await done
        return job.outcome()

    def _drain(self, lane: Hashable) -> None:
        """Leads on behalf of tasks, whose event loop must not wait for a lock or a disk."""
        self._lead(lane)
        while self._lanes[lane] and not (self.chores and self.chores.is_due()):
            self._lead(lane)
        self._hand_over(lane)
        if self.chores:
            self.chores.step_if_due()

    def _hand_over(self, lane: Hashable) -> None:
        with self._mutex:
            queue = self._lanes[lane]
            if not queue:
                del self._lanes[lane]
            elif isinstance(sleeper := queue[0].waiter, _Sleeper):
                sleeper.leads = True
                sleeper.bell.release()
            else:
                self._threads.start(self._drain, lane)

    def _lead(self, lane: Hashable) -> None:
        with self._mutex:
            queue = self._lanes[lane]
            jobs = queue[:_GROUP_JOBS]
            del queue[:_GROUP_JOBS]
            self._queued -= len(jobs)
        try:
            self._run(jobs)
        except BaseException:
            _fail(
                jobs,
                Unavailable(
                    "the commit was interrupted, and may or may not have happened", outcome="unknown"
                ),
            )
            raise
        finally:
            _wake(jobs)

    def _run(self, jobs: Sequence[Job], tries: int = _TRIES) -> None:
        try:
            self._commit_group(jobs)
        except Exception as error:
            hopeless = isinstance(error, Unavailable) and not isinstance(error, Rejected)
            if len(jobs) > 1 and not hopeless:
                self._run_singly(jobs)
            elif isinstance(error, Rejected) and tries > 1:
                self._run(jobs, tries - 1)
            else:
                _fail(
                    jobs,
                    Unavailable(error.message, **error.details) if isinstance(error, Rejected) else error,
                )

    def _run_singly(self, jobs: Sequence[Job]) -> None:
        """One of them may be the cause of a failure, and it must not take the others along."""
        give_up = time.monotonic() + limits.LOCK_WAIT_SECONDS
        for place, job in enumerate(jobs):
            self._run([job])
            if isinstance(job.error, Unavailable) and time.monotonic() > give_up:
                # Or each of the rest would wait as long in turn. They were not tried, so nothing is in doubt.
                _fail(jobs[place + 1 :], Unavailable(f"storage is failing: {job.error.message}"))
                return

    def close(self) -> None:
        self._threads.close()


def _fail(jobs: Sequence[Job], error: BaseException) -> None:
    for job in jobs:
        job.error = copy(error) if len(jobs) > 1 else error


def _wake(jobs: Sequence[Job]) -> None:
    futures: dict[asyncio.AbstractEventLoop, list[asyncio.Future[None]]] = {}
    for job in jobs:
        if isinstance(waiter := job.waiter, _Sleeper):
            waiter.bell.release()
        elif waiter is not None:
            futures.setdefault(waiter.get_loop(), []).append(waiter)
    for loop, waiting in futures.items():
        with suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            loop.call_soon_threadsafe(_resolve, waiting)


def _resolve(futures: list[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)
