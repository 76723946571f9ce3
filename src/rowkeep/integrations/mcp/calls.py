"""Carries out one tool call."""

from typing import Any

import msgspec

from rowkeep.client.transport import Transport
from rowkeep.integrations.mcp import bounds
from rowkeep.integrations.mcp.bounds import Answer
from rowkeep.integrations.mcp.tools import PAGE_SIZES, TOOLS
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import OPERATIONS, parse

_STORES_PER_PAGE = 100


async def call(transport: Transport, name: str, given: dict[str, Any]) -> Answer:
    arguments = _checked(name, given)
    if name == "list_stores":
        return await _list_stores(transport, str(arguments.get("cursor") or ""))
    if name == "get" and (cursor := arguments.pop("cursor", None)):
        return bounds.later_part(await _execute(transport, name, arguments), cursor)
    answer = await _execute(transport, name, arguments)
    # Asking again for fewer gives a cursor that skips nothing.
    while len(page := answer.get("rows") or answer.get("changes") or ()) > 1 and not bounds.fits(answer):
        share = bounds.ANSWER_CHARACTERS / len(bounds.as_text(answer))
        answer = await _execute(transport, name, arguments | {"limit": max(1, int(len(page) * share))})
    return answer


def _checked(name: str, given: dict[str, Any]) -> dict[str, Any]:
    # n8n's client adds its own id for the call to the arguments.
    arguments = {argument: value for argument, value in given.items() if argument != "toolCallId"}
    known = TOOLS[name].input_schema["properties"]
    if unknown := arguments.keys() - known:
        raise Invalid(f"{name}: unknown argument {min(unknown)[:50]!r}; it takes {', '.join(known)}")
    if name in PAGE_SIZES:
        usual, largest = PAGE_SIZES[name]
        limit = arguments.setdefault("limit", usual)
        if isinstance(limit, int) and limit > largest:
            raise Invalid(f"{name}: limit is at most {largest}")
    return arguments


async def _execute(transport: Transport, name: str, arguments: dict[str, Any]) -> Answer:
    answer: Answer = msgspec.to_builtins(await transport.execute_async(parse(OPERATIONS[name], arguments)))
    return answer


async def _list_stores(transport: Transport, after: str) -> Answer:
    """A page of summaries, since a store's whole description may hold a long schema."""
    stores = (await _execute(transport, "list_stores", {}))["stores"]
    rest = sorted((store for store in stores if store["slug"] > after), key=lambda store: store["slug"])
    page = [
        {name: store[name] for name in ("slug", "name", "row_count")} for store in rest[:_STORES_PER_PAGE]
    ]
    return {"stores": page, "cursor": page[-1]["slug"] if len(rest) > len(page) else None}
