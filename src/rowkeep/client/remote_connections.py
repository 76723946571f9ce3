"""The connections to one server: a pool for each process, and for each event loop."""

import threading
from typing import TYPE_CHECKING, Any

import httpx2

from rowkeep.model.errors import Invalid, Unavailable
from rowkeep.storage.forks import ForkAware

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_OPTIONS: dict[str, Any] = {
    # Without a cap, callers that wait for a lease cannot keep its holder from releasing it.
    "limits": httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=15),
}


class Connections(ForkAware):
    def __init__(self, url: str) -> None:
        try:
            parts = httpx2.URL(url)
            usable = parts.host and not (parts.userinfo or parts.query or parts.fragment)
        except httpx2.InvalidURL, UnicodeError:
            usable = False
        if not usable or not 0 <= (parts.port or 0) <= 65_535:
            raise Invalid("a server's address looks like https://host:8787, with no user, password or query")
        self.url = str(parts).rstrip("/")
        self.has_answered = self._closed = False
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        self._client: httpx2.Client | None = None
        self._async_clients: dict[AbstractEventLoop, httpx2.AsyncClient] = {}

    def _check_open(self) -> None:
        if self._closed:
            raise Unavailable("this database handle is closed")

    def client(self) -> httpx2.Client:
        with self._mutex:
            self._check_open()
            self._client = self._client or httpx2.Client(**_OPTIONS)
            return self._client

    def async_client(self) -> httpx2.AsyncClient:
        import asyncio

        loop = asyncio.get_running_loop()
        with self._mutex:
            self._check_open()
            if loop not in self._async_clients:
                live = {each: client for each, client in self._async_clients.items() if not each.is_closed()}
                self._async_clients = live | {loop: httpx2.AsyncClient(**_OPTIONS)}
            return self._async_clients[loop]

    def close(self) -> None:
        with self._mutex:
            client, self._client, self._closed = self._client, None, True
        if client:
            client.close()

    async def close_async(self) -> None:
        import asyncio

        with self._mutex:
            client = self._async_clients.pop(asyncio.get_running_loop(), None)
        if client:
            await client.aclose()
        self.close()
