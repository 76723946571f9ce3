"""MCP over streamable HTTP. It keeps no sessions: every request is judged by its own token."""

import socket
import sys

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from rowkeep.client.transport import Transport
from rowkeep.integrations.mcp.bearers import Bearers, open_bearers
from rowkeep.integrations.mcp.server import Context, agent_name, build_server
from rowkeep.integrations.mcp.tools import Policy
from rowkeep.model import limits
from rowkeep.model.errors import Invalid, RowkeepError, Unauthorized
from rowkeep.server.access import Headers, header_text
from rowkeep.server.problems import problem_response

_TRANSPORT = "rowkeep.transport"


def _guarded(app: ASGIApp, bearers: Bearers) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope[_TRANSPORT] = await bearers.admit(_bearer_token(dict(scope["headers"])))
            except RowkeepError as error:
                return await problem_response(error)(scope, receive, send)
        return await app(scope, receive, send)

    return guard


def _bearer_token(headers: Headers) -> str:
    match (header_text(headers, b"authorization") or "").split():
        case [scheme, token] if scheme.lower() == "bearer":
            return token
    raise Unauthorized("send a Rowkeep token in the header `Authorization: Bearer TOKEN`")


def _app(bearers: Bearers, policy: Policy, host: str) -> ASGIApp:
    def transport_for(context: Context) -> Transport:
        assert context.request
        headers, transport = dict(context.request.scope["headers"]), context.request.scope[_TRANSPORT]
        workflow = policy.agent or header_text(headers, b"rowkeep-workflow") or agent_name(context, policy)
        named: Transport = transport.acting_as(workflow, header_text(headers, b"rowkeep-run"))
        return named

    app = build_server(policy, transport_for).streamable_http_app(
        host=host, stateless_http=True, json_response=True, max_request_body_size=limits.REQUEST_BYTES
    )
    app.router.redirect_slashes = False
    return _guarded(app, bearers)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, OverflowError) as error:
        raise Invalid(f"cannot listen on {host}, port {port}: {error}") from None
    # asyncio sets this only on sockets of its own making; without it each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_http(target: str, workspace: str, policy: Policy, address: tuple[str, int]) -> None:
    host, bearers = address[0], open_bearers(target, workspace)
    try:
        with _listen(*address) as listener:
            config = uvicorn.Config(_app(bearers, policy, host), log_level="warning", ws="none")
            authority = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            print(f"Rowkeep's MCP tools are at http://{authority}/mcp", file=sys.stderr, flush=True)
            await uvicorn.Server(config).serve([listener])
    finally:
        await bearers.close()
