"""Which operations are tools, and their schemas, which come from the operations' own declarations."""

from typing import Any

import msgspec
from mcp.types import Tool, ToolAnnotations
from msgspec import Struct

from rowkeep.model.callers import Scope
from rowkeep.model.operations import OPERATIONS

_WRITE = "if_absent if_exists if_version lease_token release"
_SELECTION = "prefix tags where"

# The optional arguments of each tool. Every one costs the model context, and `purge` could not be undone.
_OPTIONS = {
    "list_stores": "cursor",
    "describe_store": "",
    "get": "cursor",
    "list": f"{_SELECTION} sort limit cursor count",
    "history": "limit cursor",
    "put": f"ttl tags {_WRITE}",
    "merge": f"data unset ttl tags {_WRITE}",
    "increment": "by min max ttl",
    "append": "keep_last ttl",
    "delete": "if_version lease_token release",
    "acquire": "wait",
    "claim": f"{_SELECTION} sort limit wait",
    "renew": "",
    "release": "delay",
    "delete_where": f"{_SELECTION} all",
}
_DESTRUCTIVE = {"put", "merge", "append", "delete", "delete_where"}

# The usual and the largest `limit`.
PAGE_SIZES = {"list": (20, 100), "history": (10, 100), "claim": (1, 10)}

_DESCRIPTIONS = {
    "get": "Read one row. A row that is too long comes in parts: pass its `data_cursor` as `cursor`.",
    "delete": "Remove a row and return it.",
}
_ARGUMENTS = {
    "store": "The store's slug. A first write creates the store.",
    "key": "The row's key.",
    "data": "The row's fields.",
    "field": "A dotted path in the row's data, such as stats.visits.",
    "items": "The values to add.",
    "ttl": "How long the row lives: 90s, 15m, 24h, 7d or forever.",
    "tags": "Labels. A write sets them; a selection matches rows that have them all.",
    "unset": "Dotted paths to remove.",
    "by": "The amount to add, which may be negative.",
    "min": "Refuse to go below this.",
    "max": "Refuse to go above this.",
    "keep_last": "Keep only this many of the newest items.",
    "if_absent": "Write only if there is no such row.",
    "if_exists": "Write only if the row exists.",
    "if_version": "Only if the row still has this version.",
    "lease_token": "From acquire or claim. The call applies only while that lease is live.",
    "release": "End that lease in the same commit.",
    "lease": "How long to hold it: 30s, 5m.",
    "wait": "How long to wait, up to 25s.",
    "delay": "How long the key stays unavailable: 30s, 5m.",
    "prefix": "Only keys that start with this.",
    "where": (
        'A filter on the data, such as {"status": "open", "n": {"$gte": 10}}. Operators: '
        "$eq $ne $gt $gte $lt $lte $in $nin $exists $contains $prefix $and $or $not."
    ),
    "sort": "A dotted path, $key, $created_at or $updated_at; a leading - reverses it.",
    "limit": "The most results to return.",
    "cursor": "From the previous answer, to go on from there.",
    "count": "Also return the total number of matches.",
    "all": "Must be true to delete every row.",
}
# Operations take any JSON as data, but a model given no type tends to send JSON inside a string.
_PLAINER: dict[str, Any] = {"data": {"type": "object"}, "items": {"type": "array", "items": {}}}


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """One type and no references: many models' APIs refuse a tool with a union in it."""
    choices = schema.get("anyOf") or [schema]
    kinds = [each["type"] if isinstance(each["type"], str) else each["type"][0] for each in choices]
    kind = next(each for each in ("string", "number", *kinds) if each in kinds and each != "null")
    return {"type": kind} | ({"items": {"type": "string"}} if kind == "array" else {})


def _tool(name: str) -> Tool:
    kind = OPERATIONS[name]
    declared = {field.name: field for field in msgspec.structs.fields(kind)}
    required = [field.name for field in declared.values() if field.required]
    properties: dict[str, Any] = {}
    for argument in required + _OPTIONS[name].split():
        annotation = declared[argument].type if argument in declared else str
        schema = _PLAINER.get(argument) or _plain(msgspec.json.schema(annotation))
        properties[argument] = schema | {"description": _ARGUMENTS[argument]}
    if name in PAGE_SIZES:
        usual, largest = PAGE_SIZES[name]
        properties["limit"] |= {"default": usual, "minimum": 1, "maximum": largest}
    return Tool(
        name=name,
        description=_DESCRIPTIONS.get(name, kind.__doc__),
        input_schema={"type": "object", "properties": properties, "required": required},
        annotations=ToolAnnotations(
            read_only_hint=not kind.writes, destructive_hint=name in _DESTRUCTIVE, open_world_hint=False
        ),
    )


TOOLS = {name: _tool(name) for name in _OPTIONS}


def _scopes_of(name: str) -> set[Scope | None]:
    return {OPERATIONS[name].scope, "read"} if name == "claim" else {OPERATIONS[name].scope}


class Policy(Struct, frozen=True, kw_only=True):
    """What the operator lets agents do, whatever their tokens allow, and the name to record them under."""

    read_only: bool = False
    bulk_delete: bool = False
    agent: str | None = None

    def refusal(self, name: str) -> str | None:
        if self.read_only and OPERATIONS[name].writes:
            return f"{name} is off: this MCP server is read-only"
        if name == "delete_where" and not self.bulk_delete:
            return "delete_where is off: this MCP server was started without --allow-bulk-delete"
        return None

    def offered(self, scopes: list[Scope]) -> list[Tool]:
        allowed = (name for name in TOOLS if "admin" in scopes or _scopes_of(name).issubset(scopes))
        return [TOOLS[name] for name in allowed if not self.refusal(name)]
