"""The operation routes. They carry nearly all traffic, so they are plain ASGI, with no framework between."""

from functools import lru_cache
from typing import NamedTuple

from starlette.types import Receive, Scope, Send

from rowkeep.engine.engine import Engine
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import STORE_OPERATIONS, WORKSPACE_OPERATIONS
from rowkeep.model.values import encode
from rowkeep.server.access import identify
from rowkeep.server.arguments import Kind, body_arguments, build
from rowkeep.server.traffic import JSON, Traffic


class Target(NamedTuple):
    kind: Kind
    fixed: dict[str, str]  # the arguments that the URL gives


@lru_cache(maxsize=1024)
def _find(path: str) -> Target | None:
    match path.split("/"):
        case ["", "v1", "stores", store, name] if name in STORE_OPERATIONS:
            return Target(STORE_OPERATIONS[name], {"store": store})
        case ["", "v1", name] if name in WORKSPACE_OPERATIONS:
            return Target(WORKSPACE_OPERATIONS[name], {})
    return None


def find_target(path: str) -> Target | None:
    return _find(path) if len(path) < 1_000 else None


async def dispatch(
    engine: Engine, traffic: Traffic, target: Target, scope: Scope, receive: Receive, send: Send
) -> None:
    kind, fixed = target
    headers = dict(scope["headers"])
    caller = await identify(engine, headers)
    if scope["query_string"]:
        raise Invalid(f"{kind.op} takes its arguments in the body, not in the query string")
    op = build(kind, body_arguments(kind, await traffic.read(receive, headers), headers), fixed, headers)
    work = engine.execute_async(caller, op)
    if getattr(op, "wait", None):
        work = traffic.while_wanted(work, receive, writes=kind.writes)
    reply = encode(await work)
    del op  # a slow reader then holds only the bytes, which are counted
    await traffic.reply(send, 200, JSON, reply, repeatable=not kind.writes)
