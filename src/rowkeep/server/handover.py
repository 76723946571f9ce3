"""Hands requests from Granian's thread to the event loop, with as few crossings as can be.

Granian's own adapter wakes the loop for each request, and again for its body. This one lets a short body
arrive first, and wakes the loop once for all requests that are ready, which saves a fifth of a read's cost.
Granian has no option for another adapter, so its class is replaced, and its version is pinned narrowly.
"""

import asyncio
import time
from collections import deque

from granian.rsgi import HTTPProtocol, Scope, impl
from granian.rsgi._impl._asyncio import AsyncIORSGIApp, AsyncIORSGIHTTPProtocol
from starlette.types import ASGIApp

from rowkeep.server.bridge import serve_asgi
from rowkeep.server.logs import log
from rowkeep.server.traffic import STALLED_SECONDS

_SHORT_BODY_DIGITS = 4  # of its length


class Handover(AsyncIORSGIApp):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(app, asyncio.get_running_loop())  # type: ignore[no-untyped-call]
        self._arriving: dict[HTTPProtocol, float] = {}  # requests whose short body is still on its way
        self._ready: deque[tuple[HTTPProtocol, Scope, bytes | None]] = deque()
        self._awake = False
        self._drop_stalled()

    def install(self) -> None:
        impl.AsyncIORSGIApp = lambda *_: self  # type: ignore[assignment, misc]

    def on_request(self, proto: HTTPProtocol, scope: Scope) -> None:
        """Runs on Granian's thread."""

        def queue(body: bytes | None) -> None:
            if body is None or self._arriving.pop(proto, None) is not None:
                self._ready.append((proto, scope, body))
                if not self._awake:
                    self._awake = True
                    self._loop.call_soon_threadsafe(self._start_ready)

        if 0 < len(scope.headers.get("content-length") or "") <= _SHORT_BODY_DIGITS:
            self._arriving[proto] = time.monotonic()
            proto.read(queue, lambda: self._give_up(proto, 400))
        else:
            queue(None)

    def _give_up(self, proto: HTTPProtocol, status: int) -> None:
        if self._arriving.pop(proto, None):
            proto.write(status, [("connection", "close")])
            proto.close()

    def _drop_stalled(self) -> None:
        for proto, since in self._arriving.copy().items():
            if time.monotonic() - since > STALLED_SECONDS:
                self._give_up(proto, 408)
        self._loop.call_later(1, self._drop_stalled)

    def _start_ready(self) -> None:
        self._awake = False
        for _ in range(len(self._ready)):
            task = asyncio.Task(self._answer(*self._ready.popleft()), loop=self._loop, eager_start=True)
            if not task.done():
                self._tasks.add(task)

    async def _answer(self, proto: HTTPProtocol, scope: Scope, body: bytes | None) -> None:
        try:
            await serve_asgi(self._inner, scope, AsyncIORSGIHTTPProtocol(proto), body)
        except Exception:
            log.exception("a reply could not be sent")
        finally:
            proto.close()
            self._tasks.discard(asyncio.current_task())  # a done callback would cost a turn of the loop
