"""`with store.lock(key)`: waits for a lease, renews it while the block runs, and releases it."""

import math
import threading
import time
from contextlib import suppress
from typing import Self

from rowkeep.client.transport import Transport
from rowkeep.model import limits
from rowkeep.model.errors import LeaseLost, LockTimeout, RowkeepError
from rowkeep.model.operations import parse
from rowkeep.model.operations.base import Duration, Key
from rowkeep.model.operations.keyed import Acquire, Release, Renew
from rowkeep.model.results import Applied, Lease
from rowkeep.model.rows import Row
from rowkeep.model.times import FOREVER, check_duration, seconds_in


class _Held:
    """What both kinds of lock decide. They differ only in how they wait."""

    lease_token: str
    row: Row | None  # as it was when the lease was taken

    def __init__(self, transport: Transport, store: str, key: Key, lease: Duration, wait: Duration) -> None:
        self._transport, self._store, self.key = transport, store, key
        self._lease = check_duration(lease, "lease")
        self._patience = math.inf if wait in (None, FOREVER) else seconds_in(wait, "wait")
        self._renew_every = self._lease / 3
        self._give_up = 0.0
        self.lost = False  # true once a renewal has been refused

    def _start_waiting(self) -> None:
        self._give_up, self.lost = time.monotonic() + self._patience, False

    def _acquisition(self) -> Acquire:
        wait = max(0, min(limits.WAIT_SECONDS, self._give_up - time.monotonic()))
        return parse(Acquire, {"store": self._store, "key": self.key, "lease": self._lease, "wait": wait})

    def _took(self, lease: Lease) -> bool:
        if lease.lease_token:
            self.lease_token, self.row = lease.lease_token, lease.row
        elif time.monotonic() >= self._give_up:
            raise LockTimeout(f"{self.key!r} is still locked by somebody else", retry_after=lease.retry_after)
        return lease.acquired

    def _renewal(self) -> Renew:
        return Renew(self._store, self.key, self.lease_token, self._lease)

    def _release(self) -> Release:
        return Release(self._store, self.key, self.lease_token)

    def _check(self, released: Applied, error: BaseException | None) -> None:
        if not released:
            self.lost = True
            if error is None:
                raise LeaseLost(f"the lease on {self.key!r} lapsed, or was released, before its block ended")


class Lock(_Held):
    def __enter__(self) -> Self:
        self._start_waiting()
        while not self._took(self._transport.execute(self._acquisition())):
            pass
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, name="rowkeep-lock", daemon=True)
        self._renewer.start()
        return self

    def _keep_renewing(self) -> None:
        while not self.lost and not self._done.wait(self._renew_every):
            with suppress(RowkeepError):  # the next try may still be in time, and the release tells if not
                self.lost = not self._transport.execute(self._renewal())

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._done.set()
        self._renewer.join()
        self._check(self._transport.execute(self._release()), error)


class AsyncLock(_Held):
    async def __aenter__(self) -> Self:
        import asyncio

        self._start_waiting()
        while not self._took(await self._transport.execute_async(self._acquisition())):
            pass
        self._renewer = asyncio.create_task(self._keep_renewing())
        return self

    async def _keep_renewing(self) -> None:
        import asyncio

        while not self.lost:
            await asyncio.sleep(self._renew_every)
            with suppress(RowkeepError):
                self.lost = not await self._transport.execute_async(self._renewal())

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._renewer.cancel()
        self._check(await self._transport.execute_async(self._release()), error)
