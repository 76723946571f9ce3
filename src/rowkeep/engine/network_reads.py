"""`get`, where the database is a network away: tasks that read one store share a query, or use the cache."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from rowkeep.engine import reads, rules
from rowkeep.engine.committer import Committer
from rowkeep.engine.core import Core
from rowkeep.engine.documents import read_row
from rowkeep.engine.jobs import Job
from rowkeep.engine.read_cache import Copy, ReadCache
from rowkeep.model.callers import Caller
from rowkeep.model.operations.keyed import Get
from rowkeep.model.results import Found
from rowkeep.model.times import Clock
from rowkeep.storage import rows


class NetworkReads:
    def __init__(self, core: Core, clock: Clock | None) -> None:
        self._core, self._clock = core, clock
        self._cache = ReadCache(core.database)
        core.listeners.append(self._cache.note_writes)
        # It groups reads just as it does writes. A group's query starts after each of its members asked.
        self._groups = Committer(self._read_group, one_lock=False)

    def get(self, core: Core, caller: Caller, op: Get) -> Any:
        if op.cached and (loaded := self._cache.load((caller.workspace, op.store), [key := str(op.key)])):
            copies, latest = loaded
            if (found := self._answer(caller, copies[key], lambda: latest)) is not None:
                return found
        return reads.get(core, caller, op)

    async def get_async(self, caller: Caller, op: Get) -> Found | None:
        """Gives None if the row needs `get`."""
        name = (caller.workspace, op.store)
        if op.cached and (hit := self._cache.peek(name, str(op.key))):
            return self._answer(caller, hit[0], lambda: hit[1], may_block=False)
        found: Found | None = await self._groups.commit_async(Job(_nothing, caller, op, (name,)))
        return found

    def _read_group(self, jobs: Sequence[Job]) -> None:
        database, name = self._core.database, jobs[0].stores[0]
        cached = {job.op.key for job in jobs if job.op.cached}
        loaded = self._cache.load(name, cached) if cached else None
        read = rows.docs(database, *name, {job.op.key for job in jobs if not (loaded and job.op.cached)})
        now = cache(database.now)
        for job in jobs:
            if loaded and job.op.cached:
                job.result = self._answer(job.caller, loaded[0][job.op.key], lambda: loaded[1])
            else:
                job.result = self._answer(job.caller, read.get(job.op.key), now)

    def _answer(
        self, caller: Caller, copy: Copy, now: Callable[[], datetime], *, may_block: bool = True
    ) -> Found | None:
        """Gives None if a deadline may have passed, which `reads.get` knows how to handle."""
        if copy is None:
            return Found(False, None)
        doc, store = copy
        row = read_row(doc)
        if (row.expires_at or row.field_expires_at) and rules.as_of(row, (self._clock or now)()) is not row:
            return None
        if row.masked and caller.sees_secrets and not may_block:
            return None  # its data key may have to be read
        return Found(True, self._core.show(self._core.database, caller, store, doc, row))

    def close(self) -> None:
        self._groups.close()


def _nothing(*_: object) -> None:
    """A read has nothing to apply."""
