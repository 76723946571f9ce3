"""MCP over standard input and output, for a client that starts the server itself."""

import os
import sys

from mcp.server.stdio import stdio_server

from rowkeep.client import open_async
from rowkeep.integrations.mcp.server import agent_name, build_server
from rowkeep.integrations.mcp.tools import Policy


async def serve_stdio(target: str, workspace: str, policy: Policy) -> None:
    """Serves one session, which is one run: `undo_run` can take back all that the agent wrote in it."""
    run = f"mcp-{os.urandom(6).hex()}"
    token = os.environ.get("ROWKEEP_TOKEN") or None
    async with open_async(target, token=token, workspace=workspace) as db, stdio_server() as (reader, writer):
        print(f"Rowkeep's MCP tools are ready. This session writes as the run {run}.", file=sys.stderr)
        server = build_server(
            policy, lambda context: db.transport.acting_as(agent_name(context, policy), run)
        )
        await server.run(reader, writer, server.create_initialization_options())
