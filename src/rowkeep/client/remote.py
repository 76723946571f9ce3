"""Reaches a server over HTTP."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from rowkeep.client.remote_connections import Connections
from rowkeep.client.remote_retries import Retries, error_in, foreign_answer, in_doubt, unreachable, was_sent
from rowkeep.model import limits
from rowkeep.model.callers import DEFAULT_WORKSPACE
from rowkeep.model.errors import Invalid, TooLarge, Unauthorized
from rowkeep.model.names import check_name, check_store
from rowkeep.model.operations import STORE_OPERATIONS, Operation
from rowkeep.model.operations.base import RETRY_KEY_PREFIX, Repeatable
from rowkeep.model.operations.bulk import Claim, Transaction
from rowkeep.model.operations.keyed import KeyedWrite
from rowkeep.model.values import decode, encode

_CONNECT_SECONDS = 5
_ROW_TIMEOUT = httpx2.Timeout(limits.WAIT_SECONDS + 35, connect=_CONNECT_SECONDS)
# A flow, an import or a change of schema takes as long as its data is large.
_LONG_TIMEOUT = httpx2.Timeout(3_600, connect=_CONNECT_SECONDS)

_parse_url = lru_cache(maxsize=1024)(httpx2.URL)


class _Call[R]:
    """One operation on its way: its request, its retries and its result."""

    def __init__(self, connections: Connections, headers: dict[str, str], op: Operation[R]) -> None:
        self._connections, self._op = connections, op
        writes = any(member.writes for member in op.operations) if type(op) is Transaction else op.writes
        repeatable = isinstance(op, Repeatable)
        self._own_key = writes and isinstance(op, Repeatable) and op.idempotency_key is None
        if self._own_key:
            headers = headers | {"idempotency-key": RETRY_KEY_PREFIX + os.urandom(16).hex()}
        on_store = op.op in STORE_OPERATIONS
        path = f"stores/{check_store(op.store)}/{op.op}" if on_store else op.op  # type: ignore[attr-defined]
        self.request = httpx2.Request(
            "POST",
            _parse_url(f"{connections.url}/v1/{path}"),
            headers=headers,
            content=_body(op),
            extensions={"timeout": (_LONG_TIMEOUT if _may_take_long(op) else _ROW_TIMEOUT).as_dict()},
        )
        self.retries = Retries(
            connections.url,
            writes=writes,
            safe=repeatable or not writes,
            known_server=connections.has_answered,
        )

    def result(self, response: httpx2.Response) -> R:
        try:
            result = self._op.read_result(decode(response.raise_for_status().content))
        except msgspec.DecodeError:
            raise foreign_answer(response) from None
        self._connections.has_answered = True
        if self._own_key:
            result.replayed = False  # type: ignore[attr-defined]  # the caller asked only once
        return result


def _may_take_long(op: Operation[Any]) -> bool:
    return op.writes and not isinstance(op, KeyedWrite | Transaction | Claim)


def _body(op: Operation[Any]) -> bytes:
    try:
        body = encode(op)
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"{op.op}: an argument is not JSON: {getattr(error, 'reason', error)}") from None
    if len(body) > limits.REQUEST_BYTES:
        raise TooLarge(
            f"the request is {len(body):,} bytes; the limit is {limits.REQUEST_BYTES:,} (32 MiB)",
            limit=limits.REQUEST_BYTES,
        )
    return body


class RemoteTransport:
    def __init__(self, connections: Connections, headers: dict[str, str]) -> None:
        self._connections, self._headers = connections, headers

    @classmethod
    def connect(cls, url: str, token: str | None, workspace: str) -> RemoteTransport:
        """Sends nothing yet: the first operation finds out whether server and token are good."""
        connections = Connections(url)
        if not (isinstance(token, str) and (token := token.strip())):
            raise Unauthorized("a server needs a token: pass one, or set ROWKEEP_TOKEN")
        if not (token.isascii() and token.isprintable()):
            raise Unauthorized("the token holds characters that no token has")
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        if workspace != DEFAULT_WORKSPACE:
            headers["rowkeep-workspace"] = workspace
        return cls(connections, headers)

    def execute[R](self, op: Operation[R], /) -> R:
        call = _Call(self._connections, self._headers, op)
        while True:
            try:
                return call.result(self._connections.client().send(call.request))
            except httpx2.HTTPError as failure:
                pause = call.retries.pause_after(failure)
            time.sleep(pause)

    async def execute_async[R](self, op: Operation[R], /) -> R:
        import asyncio

        call = _Call(self._connections, self._headers, op)
        while True:
            try:
                return call.result(await self._connections.async_client().send(call.request))
            except httpx2.HTTPError as failure:
                pause = call.retries.pause_after(failure)
            await asyncio.sleep(pause)

    def reader(self, store: str, /) -> None:
        return None

    @contextmanager
    def stream(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        content: Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[httpx2.Response]:
        """Sends one request, never again, and yields its successful response with the body unread."""
        url = self._connections.url
        sent = httpx2.Headers(self._headers | {"content-type": "application/octet-stream"})
        sent.update(headers)
        try:
            with self._connections.client().stream(
                method, url + path, params=params, content=content, headers=sent, timeout=_LONG_TIMEOUT
            ) as response:
                if not response.is_success:
                    response.read()
                    raise error_in(response)
                yield response
        except httpx2.RequestError as error:
            failure = unreachable(url, error)
            raise (in_doubt(failure) if method != "GET" and was_sent(error) else failure) from None

    def acting_as(self, workflow: str | None, run: str | None) -> RemoteTransport:
        names = {"workflow": workflow, "run": run}
        headers = {
            f"rowkeep-{what}": "UTF-8''" + quote(check_name(name, what))
            for what, name in names.items()
            if name is not None
        }
        return RemoteTransport(self._connections, self._headers | headers)

    def masked(self) -> RemoteTransport:
        return RemoteTransport(self._connections, self._headers | {"rowkeep-mask": "true"})

    def close(self) -> None:
        self._connections.close()

    async def close_async(self) -> None:
        await self._connections.close_async()
