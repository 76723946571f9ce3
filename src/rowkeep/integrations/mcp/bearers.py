"""From a request's bearer token to a transport with that token's scopes, and no more."""

import asyncio

from rowkeep.client import is_remote, open_async
from rowkeep.client.local import LocalTransport, check_workspace, open_engine
from rowkeep.client.transport import Transport
from rowkeep.model.errors import RowkeepError
from rowkeep.model.operations.admin import DescribeAccess


class LocalBearers:
    """All tokens share one engine."""

    def __init__(self, target: str, workspace: str) -> None:
        self._engine, self._workspace = open_engine(target), workspace

    async def admit(self, token: str) -> Transport:
        caller = await self._engine.authenticate_async(token)
        check_workspace(caller, self._workspace)
        return LocalTransport(self._engine, caller, token)

    async def close(self) -> None:
        await asyncio.to_thread(self._engine.close)


class RemoteBearers:
    """Each token is passed on to the server. Only one that it accepts keeps its connections."""

    def __init__(self, url: str, workspace: str) -> None:
        self._url, self._workspace = url, workspace
        self._transports: dict[str, Transport] = {}

    async def admit(self, token: str) -> Transport:
        known = self._transports.get(token)
        transport = known or open_async(self._url, token=token, workspace=self._workspace).transport
        try:
            await transport.execute_async(DescribeAccess())
        except RowkeepError:
            if not known:
                await transport.close_async()
            raise
        kept = self._transports.setdefault(token, transport)
        if kept is not transport:  # another request with this token came first
            await transport.close_async()
        return kept

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close_async()


type Bearers = LocalBearers | RemoteBearers


def open_bearers(target: str, workspace: str) -> Bearers:
    return (RemoteBearers if is_remote(target) else LocalBearers)(target, workspace)
