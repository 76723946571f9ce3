"""The official MCP client, for a sync test to drive."""

import json
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from rowkeep.integrations.mcp.bounds import ANSWER_CHARACTERS


class Agent:
    def __init__(self, client, portal):
        self._client, self._portal = client, portal

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def _answer(self, is_error, tool, /, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        [content] = result.content
        assert result.is_error == is_error, content.text
        assert len(content.text) <= ANSWER_CHARACTERS
        assert json.loads(content.text) == result.structured_content
        return result.structured_content

    def call(self, tool, /, **arguments):
        return self._answer(False, tool, **arguments)

    def error(self, tool, /, **arguments):
        return self._answer(True, tool, **arguments)


@contextmanager
def connected(make_client):
    # Entered apart from the test's own failures, which the client would wrap in exception groups.
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(make_client())
        client = session.__enter__()
        try:
            yield Agent(client, portal)
        finally:
            session.__exit__(None, None, None)


@asynccontextmanager
async def _http_client(url, headers, options):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield client


def over_http(url, token, headers=None, **options):
    return connected(
        partial(_http_client, url, {"Authorization": f"Bearer {token}"} | (headers or {}), options)
    )
