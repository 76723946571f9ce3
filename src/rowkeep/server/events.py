"""A store's changes as server-sent events."""

import asyncio

from msgspec.structs import replace
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid, RowkeepError
from rowkeep.model.operations import parse
from rowkeep.model.operations.admin import DescribeStore
from rowkeep.model.operations.bulk import Changes
from rowkeep.model.values import encode
from rowkeep.server.access import Headers, header_text, identify
from rowkeep.server.arguments import typed, url_fields
from rowkeep.server.metrics import EVENTS
from rowkeep.server.problems import problem_response
from rowkeep.server.traffic import Traffic

PATH = "/v1/stores/{store}/events"

_HEARTBEAT_SECONDS = 20  # well within the minute after which proxies drop a quiet connection
_GATHER_SECONDS = 0.02  # between deliveries, so that a busy store costs a read per batch, not per write
_PAGE = 500
_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),  # or nginx holds events back
]

type _Delivery = tuple[bytes, int, bool]  # the text, the cursor after it, and whether more is waiting


def routes(engine: Engine, traffic: Traffic) -> list[Route]:
    return [Route(PATH, _Streams(engine, traffic), methods=["GET"])]


class _Streams:
    def __init__(self, engine: Engine, traffic: Traffic) -> None:
        self._engine, self._traffic = engine, traffic
        self._polls: dict[tuple[Caller, str, int], asyncio.Task[_Delivery]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["operation"], headers = EVENTS, dict(scope["headers"])
        store, cursor, opening = await self._start(scope, headers)
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        last_words = b""
        try:
            if scope["method"] != "HEAD":
                await self._traffic.send(send, opening, more=True)
                await self._traffic.while_wanted(self._follow(headers, store, cursor, send), receive)
        except RowkeepError as error:
            last_words = b"event: problem\ndata: %s\n\n" % problem_response(error).body
        await self._traffic.send(send, last_words)

    async def _start(self, scope: Scope, headers: Headers) -> tuple[str, int, bytes]:
        """Finds the store and the cursor, while an error can still be an HTTP status."""
        caller = await identify(self._engine, headers)
        fields = dict(url_fields(scope["query_string"]))
        if fields.keys() - {"after"}:
            raise Invalid("events takes only the argument `after`")
        if last_seen := header_text(headers, b"last-event-id"):
            fields["after"] = last_seen
        probe = parse(Changes, typed(Changes, fields.items()) | scope["path_params"] | {"limit": 1})
        await self._engine.execute_async(caller, probe)
        # Whoever may read the changes may know the revision, even without the `read` scope.
        reader = replace(caller, scopes=frozenset({"read"}))
        store = await self._engine.execute_async(reader, DescribeStore(probe.store))
        if fields:
            return store.slug, probe.after, b": open\n\n"
        # With an id at once, a client that reconnects before its first event misses nothing.
        return store.slug, store.revision, b": open\nid: %d\n\n" % store.revision

    async def _follow(self, headers: Headers, store: str, cursor: int, send: Send) -> None:
        caller = await identify(self._engine, headers)
        while True:
            text, cursor, more = await asyncio.shield(self._shared_poll(caller, store, cursor))
            caller = await identify(self._engine, headers)  # the token may have been revoked meanwhile
            await self._traffic.send(send, text, more=True)
            del text
            if not more:
                await asyncio.sleep(_GATHER_SECONDS)

    def _shared_poll(self, caller: Caller, store: str, cursor: int) -> asyncio.Task[_Delivery]:
        """Streams that stand at one place, with the same rights, share one read and one copy of its text."""
        place = (caller, store, cursor)

        def forget(poll: asyncio.Task[_Delivery]) -> None:
            del self._polls[place]
            if not poll.cancelled():
                poll.exception()  # every stream may have left

        if place not in self._polls:
            self._polls[place] = asyncio.create_task(self._poll(*place))
            self._polls[place].add_done_callback(forget)
        return self._polls[place]

    async def _poll(self, caller: Caller, store: str, cursor: int) -> _Delivery:
        feed = await self._engine.execute_async(caller, Changes(store, cursor, _PAGE, _HEARTBEAT_SECONDS))
        text = b"".join(b"id: %d\ndata: %s\n\n" % (each.revision, encode(each)) for each in feed.changes)
        return text or b": idle\n\n", feed.cursor, len(feed.changes) == _PAGE
