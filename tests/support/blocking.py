"""Lets a sync test drive an async handle, from any thread, on a real event loop."""

import inspect
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal

from rowkeep import AsyncDatabase, AsyncStore


@contextmanager
def blocking(handle):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(handle):
        yield _Blocking(handle, portal)


async def _wait_for(awaitable):
    return await awaitable


async def _collect(iterator):
    return [item async for item in iterator]


class _Blocking:
    def __init__(self, handle, portal):
        self._handle, self._portal = handle, portal

    def __getattr__(self, name):
        member = getattr(self._handle, name)
        if not callable(member):
            return member
        return lambda *positional, **named: self._settle(member(*positional, **named))

    def _settle(self, result):
        if isinstance(result, AsyncDatabase | AsyncStore):
            return _Blocking(result, self._portal)
        if inspect.iscoroutine(result):
            return self._portal.call(_wait_for, result)
        if inspect.isasyncgen(result):
            return iter(self._portal.call(_collect, result))
        return self._portal.wrap_async_context_manager(result) if hasattr(result, "__aenter__") else result
