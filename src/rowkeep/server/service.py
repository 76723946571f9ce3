"""Routes about the server itself: its health, its metrics and its description."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from rowkeep.engine.engine import Engine
from rowkeep.model.callers import DEFAULT_WORKSPACE
from rowkeep.model.errors import Forbidden, Unavailable
from rowkeep.server import openapi, reference
from rowkeep.server.access import authenticate
from rowkeep.server.metrics import Metrics
from rowkeep.server.problems import json_response
from rowkeep.storage import keys


def routes(engine: Engine, metrics: Metrics) -> list[Route]:
    async def health(request: Request) -> Response:
        try:
            await engine.threads.run(keys.load, engine.core.database)
        except Unavailable:
            # Anybody may ask, and the cause can name hosts and paths.
            raise Unavailable("the database cannot be reached") from None
        return json_response({"status": "ok"})

    async def show_metrics(request: Request) -> Response:
        caller = await authenticate(engine, request)
        caller.require_scope("read", "reading metrics")
        if caller.workspace != DEFAULT_WORKSPACE or caller.stores is not None:
            raise Forbidden(
                "metrics cover the whole server: use a token for all stores of the default workspace"
            )
        return Response(metrics.render(), media_type="text/plain; version=0.0.4")

    async def describe(request: Request) -> Response:
        return json_response(openapi.document())

    async def explain(request: Request) -> Response:
        policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
        return HTMLResponse(reference.page(), headers={"content-security-policy": policy})

    return [
        Route("/healthz", health),
        Route("/metrics", show_metrics),
        Route("/openapi.json", describe),
        Route("/docs", explain),
    ]
