"""The stores as MCP tools, over stdio or streamable HTTP."""

from rowkeep.integrations import needing_extra

with needing_extra("mcp"):
    from rowkeep.integrations.mcp.tools import Policy

__all__ = ["Policy"]
