"""Reads and sends bodies within a memory budget, and ends long requests when nobody wants them any more."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Send

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge, Unavailable
from rowkeep.server.access import Headers

type HeaderList = list[tuple[bytes, bytes]]

JSON: HeaderList = [(b"content-type", b"application/json")]

_CHUNK_BYTES = 64 * 2**10  # bodies up to this size are not counted
_HELD_BYTES = 2 * limits.REQUEST_BYTES  # of requests, and as much again of replies
STALLED_SECONDS = 30
_STALLED_SECONDS_WHEN_FULL = 1


class Traffic:
    def __init__(self) -> None:
        self.stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._requests: dict[Receive, int] = {}  # the bytes that each large request holds
        self._reply_bytes = 0
        self._stalled_since: dict[asyncio.Timeout, float] = {}

    async def read(self, receive: Receive, headers: Headers) -> bytes:
        """A request's body. It counts against the budget until `release`."""
        length = headers.get(b"content-length")
        if length is not None and int(length) <= _CHUNK_BYTES:
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                body: bytes = message["body"]
                return body
            return await self._read_on(receive, message)
        _check_length(int(length or 0))
        return await self._read_on(receive, {"type": "http.request", "body": b"", "more_body": True})

    async def _read_on(self, receive: Receive, message: Message) -> bytes:
        chunks, size = [], 0
        while message["type"] == "http.request":
            chunks.append(message["body"])
            size += len(message["body"])
            if size > _CHUNK_BYTES:
                _check_length(size)
                self._requests[receive] = size
                if sum(self._requests.values()) > _HELD_BYTES:
                    self.release(receive)
                    raise Unavailable("overloaded: too many large requests are under way")
            if not message.get("more_body"):
                return b"".join(chunks)
            try:
                async with asyncio.timeout(STALLED_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise Invalid(f"the body stopped arriving for {STALLED_SECONDS} seconds") from None
        raise ClientDisconnect

    def release(self, receive: Receive) -> None:
        self._requests.pop(receive, None)

    async def reply(
        self, send: Send, status: int, headers: HeaderList, body: bytes, *, repeatable: bool
    ) -> None:
        """A large reply that can simply be asked for again is refused when there is no room for it."""
        if len(body) <= _CHUNK_BYTES:
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": body})
            return
        if repeatable and self._reply_bytes > _HELD_BYTES:
            self._drop_stalled_readers()
            raise Unavailable("overloaded: too many large replies are waiting to be read")
        length = (b"content-length", b"%d" % len(body))
        await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
        await self.send(send, body)

    def _drop_stalled_readers(self) -> None:
        for timeout, since in self._stalled_since.items():
            if time.monotonic() - since > _STALLED_SECONDS_WHEN_FULL and not timeout.expired():
                timeout.reschedule(0)

    async def send(self, send: Send, body: bytes, *, more: bool = False) -> None:
        """Sends a piece at a time, since the HTTP layer would hold a whole body for as long as it took."""
        if self._reply_bytes > _HELD_BYTES:
            self._drop_stalled_readers()
        self._reply_bytes += len(body)
        try:
            for start in range(0, len(body) or 1, _CHUNK_BYTES):
                end = start + _CHUNK_BYTES
                piece = {
                    "type": "http.response.body",
                    "body": body[start:end],
                    "more_body": more or end < len(body),
                }
                async with asyncio.timeout(STALLED_SECONDS) as timeout:
                    self._stalled_since[timeout] = time.monotonic()
                    try:
                        await send(piece)
                    finally:
                        del self._stalled_since[timeout]
        except TimeoutError:
            raise ClientDisconnect from None
        finally:
            self._reply_bytes -= len(body)

    async def while_wanted[R](self, work: Awaitable[R], receive: Receive, *, writes: bool = False) -> R:
        """Awaits something long, unless the client leaves or the server stops first."""
        task, gone = asyncio.ensure_future(work), asyncio.create_task(_disconnected(receive))
        try:
            await asyncio.wait((task, gone, self.stopping), return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            if gone.done():
                raise ClientDisconnect
            raise Unavailable("the server is shutting down", **({"outcome": "unknown"} if writes else {}))
        finally:
            task.cancel()
            gone.cancel()

    def stop(self) -> None:
        with suppress(asyncio.InvalidStateError):
            self.stopping.set_result(None)


async def _disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _check_length(size: int) -> None:
    if size > limits.REQUEST_BYTES:
        raise TooLarge(
            f"a request's body has at most {limits.REQUEST_BYTES:,} bytes (32 MiB)",
            limit=limits.REQUEST_BYTES,
        )
