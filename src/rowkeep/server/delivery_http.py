"""Posts signed messages to one receiver, with no redirects, cookies, compression or proxies.

It speaks through h11 on a plain stream. A full client takes many turns of the event loop for each
request, which on a busy server would leave a webhook far behind its writers.
"""

import asyncio
import socket
import ssl
import time
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus

import h11
import httpx2
from standardwebhooks import Webhook

from rowkeep.engine.threads import Threads
from rowkeep.engine.webhooks import check_address
from rowkeep.model.errors import Invalid

ANSWER_SECONDS = 15

_CONNECT_SECONDS = 5  # for each address but the last, so that a dead one leaves time for the next
_IDLE_SECONDS = 4  # many servers drop an idle connection after five
_BODY_BYTES = 64 * 2**10
_BODY_SECONDS = 1
_BROKEN = (h11.RemoteProtocolError, OSError)

# The event loop has only a few threads for look-ups, which a few slow names would fill.
_resolvers = Threads("rowkeep-dns", 256)


class Refusal(Exception):
    """A message did not get through. The reason never quotes the receiver, whose reply may be private."""

    def __init__(self, reason: str, *, retry_after: float = 0, final: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.retry_after, self.final = reason, retry_after, final


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def checked_addresses(host: str) -> list[str]:
    try:
        addresses = await _resolvers.run(resolve, host)
        for address in addresses:
            check_address(address)
    except socket.gaierror as error:
        raise Refusal(f"cannot resolve {host}: {error.strerror}") from None
    except Invalid as error:
        raise Refusal(error.message) from None
    return addresses


@cache
def _trusted_authorities() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _refusal_in(response: h11.Response) -> Refusal:
    status = response.status_code
    reason = f"the receiver answered {status}"
    if 300 <= status < 400:
        reason += ", and redirects are not followed"
    asked_for = dict(response.headers).get(b"retry-after", b"")
    retry_after = float(asked_for) if asked_for.isdigit() else 0
    return Refusal(reason, retry_after=retry_after, final=status == HTTPStatus.GONE)


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.CLIENT)
        self._good_until = 0.0

    @classmethod
    async def open(cls, url: httpx2.URL) -> _Connection:
        """Dials the very addresses that it checked, so a name cannot change its answer in between."""
        host, secure = url.raw_host.decode(), url.scheme == "https"
        port = url.port or (443 if secure else 80)
        tls, name = (_trusted_authorities(), host) if secure else (None, None)

        async def dial(address: str) -> _Connection:
            return cls(*await asyncio.open_connection(address, port, ssl=tls, server_hostname=name))

        *others, last = await checked_addresses(host)
        for address in others:
            with suppress(OSError):
                return await asyncio.wait_for(dial(address), _CONNECT_SECONDS)
        try:
            return await dial(last)
        except OSError as error:
            raise Refusal(f"cannot connect to the receiver: {error}") from None

    @property
    def reusable(self) -> bool:
        return time.monotonic() < self._good_until and not (
            self._writer.is_closing() or self._reader.at_eof()
        )

    async def _next_event(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self._reader.read(_BODY_BYTES))
        return event

    async def exchange(self, request: h11.Request, body: bytes) -> h11.Response:
        self._good_until = 0.0
        send = self._http.send
        self._writer.write(b"".join((send(request), send(h11.Data(body)), send(h11.EndOfMessage()))))
        while not isinstance(event := await self._next_event(), h11.Response):
            pass  # a 1xx
        return event

    async def skim(self) -> None:
        """Reads a short body to its end, which frees the connection for the next message."""
        size = 0
        with suppress(*_BROKEN):
            async with asyncio.timeout(_BODY_SECONDS):
                while size <= _BODY_BYTES and isinstance(event := await self._next_event(), h11.Data):
                    size += len(event.data)
        if self._http.our_state is self._http.their_state is h11.DONE and not self._http.trailing_data[0]:
            self._http.start_next_cycle()
            self._good_until = time.monotonic() + _IDLE_SECONDS

    def close(self) -> None:
        self._writer.transport.abort()


class Receiver:
    def __init__(self, address: str, secret: str) -> None:
        self._url = url = httpx2.URL(address)
        self._signer = Webhook(secret)
        self._connection: _Connection | None = None
        self._headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": "Rowkeep",
        }
        if url.userinfo:
            credentials = b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {credentials}"

    async def send(self, message_id: str, body: bytes) -> None:
        """Returns once the receiver has accepted the message, and raises `Refusal` otherwise."""
        now = datetime.now(UTC)
        headers = self._headers | {
            "content-length": str(len(body)),
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        request = h11.Request(method="POST", target=self._url.raw_path, headers=list(headers.items()))
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                connection, response = await self._exchange(request, body)
        except TimeoutError:
            raise Refusal(f"the receiver gave no answer within {ANSWER_SECONDS} seconds") from None
        except _BROKEN:
            raise Refusal("the receiver broke the connection, or does not speak HTTP") from None
        if response.status_code >= 300:
            raise _refusal_in(response)
        await connection.skim()

    async def _exchange(self, request: h11.Request, body: bytes) -> tuple[_Connection, h11.Response]:
        if self._connection and self._connection.reusable:
            with suppress(*_BROKEN):  # the receiver may have closed it since
                return self._connection, await self._connection.exchange(request, body)
        self.close()
        self._connection = await _Connection.open(self._url)
        return self._connection, await self._connection.exchange(request, body)

    def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()
