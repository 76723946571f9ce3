"""The ASGI application: routes each request, turns errors into problems, and keeps count."""

import logging
from collections.abc import Awaitable, Sequence
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Route, Router
from starlette.types import Message, Receive, Scope, Send

from rowkeep.engine.engine import Engine
from rowkeep.model.errors import Invalid, NotFound, RowkeepError, Unavailable
from rowkeep.model.operations import STORE_OPERATIONS
from rowkeep.server import events, rest, service, transfer
from rowkeep.server.dispatch import dispatch, find_target
from rowkeep.server.logs import log
from rowkeep.server.metrics import OTHER, Metrics
from rowkeep.server.problems import MethodNotAllowed, problem_response
from rowkeep.server.traffic import Traffic

OPEN_REQUESTS = 10_000  # in one worker; more are refused as overload
_CLIENT_LEFT = 499


class App:
    def __init__(self, engine: Engine, metrics: Metrics, more_routes: Sequence[BaseRoute] = ()) -> None:
        self.engine, self.metrics, self.traffic = engine, metrics, Traffic()
        self._routes = [
            *rest.routes(engine, self.traffic),
            *events.routes(engine, self.traffic),
            *transfer.routes(engine),
            *service.routes(engine, metrics),
            *more_routes,
        ]
        self._row_routes = rest.RowRoutes(engine, self.traffic)
        self._router = Router(self._routes, redirect_slashes=False)
        self._logs_requests = log.isEnabledFor(logging.DEBUG)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, metrics = perf_counter(), self.metrics
        target = find_target(scope["path"]) if scope["method"] == "POST" else None
        metrics.begin()
        try:
            if metrics.under_way > OPEN_REQUESTS:
                raise Unavailable(f"overloaded: {OPEN_REQUESTS:,} requests are open already")
            if target:
                scope["operation"] = target.kind.op
                await dispatch(self.engine, self.traffic, target, scope, receive, send)
            elif row_route := self._row_routes.find(scope):
                await row_route(scope, receive, send)
            else:
                await self._route(scope, receive, send)
        except ClientDisconnect:
            scope["status"] = _CLIENT_LEFT
        except Exception as error:
            await self._fail(error, scope, receive, send)
        finally:
            self.traffic.release(receive)
            name, status = scope.get("operation", OTHER), scope.get("status", 200)
            metrics.end(name, status, seconds := perf_counter() - started)
            if self._logs_requests:
                fields = {"method": scope["method"], "operation": name, "status": status, "seconds": seconds}
                log.debug("request", extra={"fields": fields})

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        def noting_status(message: Message) -> Awaitable[None]:
            if "status" in message:
                scope["status"] = message["status"]
            return send(message)

        scope["app"] = self  # without one, Starlette answers 404 and 405 itself, in plain text
        try:
            await self._router(scope, receive, noting_status)
        except HTTPException as refusal:
            await self._explain(refusal, scope)(scope, receive, noting_status)

    async def _fail(self, error: Exception, scope: Scope, receive: Receive, send: Send) -> None:
        fields = {"operation": scope.get("operation", OTHER)}
        if not isinstance(error, RowkeepError):
            log.error("a request failed unexpectedly", exc_info=error, extra={"fields": fields})
            error = RowkeepError("the server failed unexpectedly; its log says where", outcome="unknown")
        elif error.status >= 500:
            log.warning("a request was refused", extra={"fields": fields | {"code": error.code}})
        answered, scope["status"] = "status" in scope, error.status
        if not answered:
            await problem_response(error)(scope, receive, send)

    def _explain(self, error: HTTPException, scope: Scope) -> Response:
        if error.status_code not in (404, 405):
            return problem_response(Invalid(error.detail))
        if allowed := ", ".join(self._allowed_methods(scope)):
            return problem_response(MethodNotAllowed(f"this route takes only {allowed}"), {"allow": allowed})
        hint = "/docs lists them"
        if scope["method"] == "POST" and scope["path"].startswith("/v1/stores/"):
            hint = f"a store's operations are {', '.join(STORE_OPERATIONS)}"
        return problem_response(NotFound(f"there is no such route; {hint}"))

    def _allowed_methods(self, scope: Scope) -> list[str]:
        if find_target(scope["path"]):
            return ["POST"]
        routes = [route for route in self._routes if isinstance(route, Route)]
        matching = [route for route in routes if route.matches(scope)[0] is Match.PARTIAL]
        return sorted({method for route in matching for method in route.methods or ()})
