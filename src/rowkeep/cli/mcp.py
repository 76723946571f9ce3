"""`rowkeep mcp`."""

import asyncio
import signal

from rowkeep.cli.options import HERE, Place
from rowkeep.model.errors import Invalid
from rowkeep.model.names import check_name


def mcp(
    *,
    http: bool = False,
    host: str | None = None,
    port: int | None = None,
    read_only: bool = False,
    allow_bulk_delete: bool = False,
    agent: str | None = None,
    place: Place = HERE,
) -> None:
    """Offer the stores to agents as MCP tools, over standard input and output or over HTTP.

    Parameters
    ----------
    http
        Serve streamable HTTP at /mcp. Each request needs a Rowkeep token.
    host
        The address that --http listens on. Without it, 127.0.0.1.
    port
        The port that --http listens on; 0 picks a free one. Without it, 8788.
    read_only
        Offer no tool that writes.
    allow_bulk_delete
        Offer delete_where.
    agent
        The workflow to record as the writer, instead of the client's own name.
    """
    if not http and (host is not None or port is not None):
        raise Invalid("--host and --port need --http")
    if read_only and allow_bulk_delete:
        raise Invalid("give --read-only or --allow-bulk-delete, not both")
    from rowkeep.integrations.mcp import Policy

    agent = None if agent is None else check_name(agent, "--agent")
    policy = Policy(read_only=read_only, bulk_delete=allow_bulk_delete, agent=agent)
    if http:
        from rowkeep.integrations.mcp.http import serve_http

        address = (host or "127.0.0.1", 8788 if port is None else port)
        asyncio.run(serve_http(place.target, place.workspace, policy, address))
    else:
        from rowkeep.integrations.mcp.stdio import serve_stdio

        # A read of standard input cannot be cancelled, so Ctrl-C would hang. Acknowledged writes are on disk.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        asyncio.run(serve_stdio(place.target, place.workspace, policy))
