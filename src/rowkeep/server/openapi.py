"""The OpenAPI document, generated from the operation table and the REST routes."""

import re
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import msgspec

from rowkeep.model.operations import OPERATIONS, STORE_OPERATIONS, WORKSPACE_OPERATIONS, bulk, keyed
from rowkeep.model.operations.base import Repeatable
from rowkeep.model.rows import Row
from rowkeep.server import events
from rowkeep.server.arguments import Kind
from rowkeep.server.problems import PROBLEM_TYPE, Problem
from rowkeep.server.rest import RESOURCES, Resource
from rowkeep.server.transfer_openapi import OPENAPI_PATHS

type Json = dict[str, Any]

_TEXT = {"type": "string"}
_TAGS = {
    "rows": "Operations on a store. A miss or an unmet condition is a 200, with the same fields as a hit.",
    "workspace": "Transactions, and operations on stores, tokens, webhooks and runs.",
    "rest": "The same data as resources, with entity tags, 404 and 412.",
    "transfer": "Import, export, backup and check.",
    "service": "The server itself.",
}
_HEADERS = {
    "Rowkeep-Workflow": "The workflow to record as the writer.",
    "Rowkeep-Run": "The run to record as the writer.",
    "Idempotency-Key": "A repeat with this key within 24 hours returns the first reply and changes nothing.",
    "If-Match": "Only if the row has this ETag, or with `*` if it exists.",
    "If-None-Match": "On a read, 304 if the row has this ETag. On a write, `*`: only if there is no row.",
    "Last-Event-ID": "Resume after this revision.",
}
_SET_BY_HEADERS = {"idempotency_key", "if_absent", "if_exists", "if_version"}


@cache
def document() -> Json:
    types = [*OPERATIONS.values(), *(kind.result for kind in OPERATIONS.values()), Problem]
    _, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    paths: dict[str, Json] = {}
    for name, kind in STORE_OPERATIONS.items():
        path = f"/v1/stores/{{store}}/{name}"
        paths[path] = {"post": _operation(schemas, kind, path, name, "rows")}
    for name, kind in WORKSPACE_OPERATIONS.items():
        paths[f"/v1/{name}"] = {"post": _operation(schemas, kind, "", name, "workspace")}
    for resource in RESOURCES:
        path = resource.path.replace(":text", "")
        paths.setdefault(path, {})[resource.method.lower()] = _rest(schemas, resource, path)
    paths |= _other_paths() | OPENAPI_PATHS
    # An operation's own schema names its store and itself, as only a transaction's members do.
    used = msgspec.json.encode([paths, schemas]).decode()
    whole = {
        "openapi": "3.1.0",
        "info": {
            "title": "Rowkeep",
            "version": version("rowkeep"),
            "description": "The state store for workflows, bots and agents.",
        },
        "tags": [{"name": name, "description": text} for name, text in _TAGS.items()],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": {name: schema for name, schema in schemas.items() if f'/schemas/{name}"' in used},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
    _state_items(whole)
    return whole


def _state_items(part: Any) -> None:
    """JSON Schema lets an array of anything leave out `items`, but client generators insist on it."""
    if isinstance(part, dict):
        if part.get("type") == "array":
            part.setdefault("items", {})
        part = list(part.values())
    if isinstance(part, list):
        for each in part:
            _state_items(each)


def _json(name: str, media_type: str = "application/json") -> Json:
    return {media_type: {"schema": {"$ref": f"#/components/schemas/{name}"}}}


def _responses(content: Json, *statuses: int) -> Json:
    return {
        str(status): {"description": HTTPStatus(status).phrase, "content": content} for status in statuses
    } | {"default": {"description": "An error", "content": _json("Problem", PROBLEM_TYPE)}}


def _in_path(path: str) -> list[Json]:
    return [
        {"name": name, "in": "path", "required": True, "schema": _TEXT}
        for name in re.findall(r"{(\w+)}", path)
    ]


def _headers(*names: str) -> list[Json]:
    return [{"name": name, "in": "header", "description": _HEADERS[name], "schema": _TEXT} for name in names]


def _arguments(schemas: Json, kind: Kind, path: str) -> Json:
    """The schema of the arguments that the path does not give."""
    whole, given = schemas[kind.__name__], {"op", *(each["name"] for each in _in_path(path))}
    return {
        "type": "object",
        "properties": {name: each for name, each in whole["properties"].items() if name not in given},
        "required": [name for name in whole["required"] if name not in given],
        "additionalProperties": False,
    }


def _outline(kind: Kind, path: str, name: str, tag: str) -> Json:
    headers = ["Rowkeep-Workflow", "Rowkeep-Run"] if kind.writes and kind.scope != "admin" else []
    if issubclass(kind, Repeatable):
        headers.append("Idempotency-Key")
    return {
        "operationId": name,
        "tags": [tag],
        "description": kind.__doc__,
        "security": [{"token": [kind.scope] if kind.scope else []}],
        "parameters": _in_path(path) + _headers(*headers),
        "responses": _responses(_json(kind.result.__name__), 200),
    }


def _operation(schemas: Json, kind: Kind, path: str, name: str, tag: str) -> Json:
    operation, arguments = _outline(kind, path, name, tag), _arguments(schemas, kind, path)
    if arguments["properties"]:
        title = name.title().replace("_", "") + "Arguments"
        schemas[title] = arguments
        operation["requestBody"] = {"required": bool(arguments["required"]), "content": _json(title)}
    return operation


def _rest(schemas: Json, resource: Resource, path: str) -> Json:
    kind, name = resource.kind, f"rest_{resource.kind.op}"
    if resource.takes_body and not resource.is_row:
        operation = _operation(schemas, kind, path, name, "rest")
    else:
        operation = _outline(kind, path, name, "rest")
        arguments = _arguments(schemas, kind, path)["properties"]
        operation["parameters"] += [
            _in_query(*each) for each in arguments.items() if each[0] not in {"data", *_SET_BY_HEADERS}
        ]
    statuses = [resource.status]
    if resource.is_row:
        operation["parameters"] += _headers("If-Match", "If-None-Match")
        if resource.takes_body:
            statuses.append(201)
            data: Json = {"application/json": {"schema": {}}}
            operation["requestBody"] = {"description": "The row's data.", "required": True, "content": data}
    operation["responses"] = _responses(
        _json((Row if kind is keyed.Get else kind.result).__name__), *statuses
    )
    if kind is keyed.Get:
        operation["responses"]["304"] = {"description": "Not Modified"}
    return operation


def _in_query(name: str, schema: Json) -> Json:
    """A query has no null, and carries an object as JSON text."""
    schema = {each: value for each, value in schema.get("anyOf", [schema])[0].items() if value is not None}
    if isinstance(schema["type"], list) or schema["type"] == "object":
        schema |= _TEXT | ({"description": "JSON text"} if schema["type"] == "object" else {})
    return {"name": "tag" if name == "tags" else name, "in": "query", "schema": schema}


def _other_paths() -> Json:
    def get(name: str, description: str, media_type: str, schema: Json) -> Json:
        responses = _responses({media_type: {"schema": schema}}, 200)
        return {"operationId": name, "tags": ["service"], "description": description, "responses": responses}

    following = "Follow the store's changes as server-sent events: from now on, or after a revision."
    after = _in_query("after", {"type": "integer", "minimum": 0})
    stream = _outline(bulk.Changes, events.PATH, "events", "rest")
    stream |= get("events", following, "text/event-stream", _TEXT) | {"tags": ["rest"]}
    stream["parameters"] += [after, *_headers("Last-Event-ID")]
    health = get(
        "health", "Whether the server can reach its database.", "application/json", {"type": "object"}
    )
    return {
        events.PATH: {"get": stream},
        "/healthz": {"get": health | {"security": []}},
        "/metrics": {"get": get("metrics", "Metrics for Prometheus.", "text/plain", _TEXT)},
    }
