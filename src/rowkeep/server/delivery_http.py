"""Posts signed messages to one receiver.

It uses the bare connection pool, which knows nothing of redirects, cookies, compression or proxies.
"""

import asyncio
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from typing import Any, Self

import httpcore2
import httpx2
from standardwebhooks import Webhook

from rowkeep.engine.threads import Threads
from rowkeep.engine.webhooks import check_address
from rowkeep.model.errors import Invalid

ANSWER_SECONDS = 15

_CONNECT_SECONDS = 5  # for each address, so that a dead one leaves time for the next
_IDLE_SECONDS = 4  # many servers drop an idle connection after five
_BODY_BYTES = 64 * 2**10
_BODY_SECONDS = 1
_BROKEN = (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.TimeoutException, OSError)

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


class _CheckedNetwork(httpcore2.AnyIOBackend):
    """Connects to the very addresses that it checked, so a name cannot change its answer in between."""

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        *others, last = await checked_addresses(host)
        for address in others:
            with suppress(*_BROKEN):
                return await super().connect_tcp(address, port, _CONNECT_SECONDS)
        return await super().connect_tcp(last, port)


@cache
def _trusted_authorities() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


def _refusal_in(response: httpcore2.Response) -> Refusal:
    reason = f"the receiver answered {response.status}"
    if 300 <= response.status < 400:
        reason += ", and redirects are not followed"
    asked_for = next((value for name, value in response.headers if name.lower() == b"retry-after"), b"")
    retry_after = float(asked_for) if asked_for.isdigit() else 0
    return Refusal(reason, retry_after=retry_after, final=response.status == HTTPStatus.GONE)


async def _skim(response: httpcore2.Response) -> None:
    """Reads a short body to its end, which frees the connection for the next message."""
    size = 0
    with suppress(*_BROKEN):
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in response.aiter_stream():
                if (size := size + len(chunk)) > _BODY_BYTES:
                    return


class Receiver:
    def __init__(self, address: str, secret: str) -> None:
        url = httpx2.URL(address)
        self._url = httpcore2.URL(
            scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path
        )
        self._signer = Webhook(secret)
        self._headers = {
            "host": url.netloc.decode(),
            "content-type": "application/json",
            "user-agent": "Rowkeep",
        }
        if url.userinfo:
            credentials = b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {credentials}"
        self._pool = httpcore2.AsyncConnectionPool(
            _trusted_authorities() if url.scheme == "https" else None,
            keepalive_expiry=_IDLE_SECONDS,
            network_backend=_CheckedNetwork(),
        )

    async def send(self, message_id: str, body: bytes) -> None:
        """Returns once the receiver has accepted the message, and raises `Refusal` otherwise."""
        now = datetime.now(UTC)
        headers = self._headers | {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            async with (
                asyncio.timeout(ANSWER_SECONDS) as deadline,
                self._pool.stream("POST", self._url, headers=list(headers.items()), content=body) as response,
            ):
                deadline.reschedule(None)  # the status is the answer, whatever becomes of the body
                await _skim(response)
        except TimeoutError:
            raise Refusal(f"the receiver gave no answer within {ANSWER_SECONDS} seconds") from None
        except httpcore2.ConnectError as error:
            raise Refusal(f"cannot connect to the receiver: {error}") from None
        except _BROKEN:
            raise Refusal("the receiver broke the connection, or does not speak HTTP") from None
        if not 200 <= response.status < 300:
            raise _refusal_in(response)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._pool.aclose()
