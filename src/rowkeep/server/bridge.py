"""Runs an ASGI application on Granian's own interface, RSGI, which costs it far less per request."""

from functools import lru_cache
from typing import Any

from granian.rsgi import RSGIProtocolClosed, RSGIReadError
from granian.rsgi import Scope as RsgiScope
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message

from rowkeep.server.access import UNREADABLE
from rowkeep.server.traffic import JSON, HeaderList

_VERSIONS = {"version": "3.0", "spec_version": "2.4"}


@lru_cache(maxsize=64)  # a client sends much the same ones each time
def _as_bytes(header: tuple[str, str]) -> tuple[bytes, bytes]:
    return header[0].encode(), header[1].encode()


def _as_text(headers: HeaderList) -> list[tuple[str, str]]:
    return [(name.decode(), value.decode("latin-1")) for name, value in headers]


_JSON_HEADERS = _as_text(JSON)


async def serve_asgi(app: ASGIApp, request: RsgiScope, protocol: Any, body: bytes | None) -> None:
    """`body` is the request's whole body, if that has been read already."""
    given = request.headers
    headers = list(map(_as_bytes, given.items()))
    if len(headers) != len(given):  # type: ignore[arg-type]
        # Granian leaves out values that are not ASCII, and a condition must never just vanish.
        headers += [(name.encode(), UNREADABLE) for name in given.keys() if given.get(name) is None]  # noqa: SIM118
    scope = {
        "type": "http",
        "asgi": _VERSIONS,
        "scheme": request.scheme,
        "method": request.method,
        "path": request.path,
        "query_string": request.query_string.encode(),
        "headers": headers,
    }
    exchange = _Exchange(protocol, body)
    try:
        await app(scope, exchange.receive, exchange.send)
    finally:
        if exchange.unfinished:
            exchange.unfinished.abort()  # or the client would take a part for the whole


class _Exchange:
    __slots__ = ("_all_read", "_body", "_protocol", "_reader", "_start", "unfinished")

    def __init__(self, protocol: Any, body: bytes | None) -> None:
        self._protocol, self._body, self._all_read = protocol, body, False
        self._reader: Any = None
        self.unfinished: Any = None  # the writer of a reply that is sent in pieces

    async def receive(self) -> Message:
        if self._all_read:
            await self._protocol.watch()
            return {"type": "http.disconnect"}
        if self._body is not None:
            self._all_read = True
            return {"type": "http.request", "body": self._body}
        try:
            self._reader = self._reader or self._protocol.reader()
            body, self._all_read = await self._reader.read()
        except RSGIReadError, RSGIProtocolClosed:
            return {"type": "http.disconnect"}
        return {"type": "http.request", "body": body, "more_body": not self._all_read}

    async def send(self, message: Message) -> None:
        if "status" in message:
            given = message["headers"]
            headers = _JSON_HEADERS if given is JSON else _as_text(given)
            self._start = (message["status"], headers)
            return
        body, more = message.get("body", b""), message.get("more_body")
        try:
            if not (more or self.unfinished):
                self._protocol.write_bytes(*self._start, body)
                return
            self.unfinished = self.unfinished or self._protocol.writer(*self._start)
            await self.unfinished.write_bytes(body)
        except RSGIProtocolClosed:
            raise ClientDisconnect from None
        if not more:
            self.unfinished = None
