"""The OpenAPI path items of the routes for import, export, backup and check."""

from typing import Any

import msgspec

from rowkeep.server.problems import PROBLEM_TYPE
from rowkeep.server.transfer import BINARY, MEDIA_TYPES
from rowkeep.transfer.messages import CheckReport, ExportOptions, ImportOptions, ImportSummary

type Json = dict[str, Any]

_TEXT = {"type": "string"}
_STORE = {"name": "store", "in": "path", "required": True, "schema": _TEXT}
_PROBLEM = {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
# The options whose form in a URL is not their own.
_IN_URL: dict[str, tuple[str, Json]] = {
    "types": ("type", {"type": "array", "items": _TEXT, "description": "COLUMN=TYPE"}),
    "tags": ("tag", {"type": "array", "items": _TEXT}),
    "where": ("where", _TEXT | {"description": "JSON text"}),
}


def _schema(kind: type) -> Json:
    """With no references, so that it can stand anywhere in the document."""
    schemas = msgspec.json.schema_components([kind], ref_template="{name}")[1]

    def inlined(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        return (
            inlined(schemas[part["$ref"]])
            if "$ref" in part
            else {name: inlined(each) for name, each in part.items()}
        )

    return inlined(schemas[kind.__name__])  # type: ignore[no-any-return]


def _options(kind: type) -> list[Json]:
    options = (_IN_URL.get(name, (name, each)) for name, each in _schema(kind)["properties"].items())
    return [
        {
            "name": name,
            "in": "query",
            "schema": {
                part: value for part, value in schema.get("anyOf", [schema])[0].items() if value is not None
            },
        }
        for name, schema in options
    ]


def _operation(name: str, description: str, scope: str, content: Json, *parameters: Json) -> Json:
    return {
        "operationId": name,
        "tags": ["transfer"],
        "description": description,
        "security": [{"token": [scope]}],
        "parameters": list(parameters),
        "responses": {
            "200": {"description": "OK", "content": content},
            "default": {"description": "An error", "content": _PROBLEM},
        },
    }


def _json(kind: type) -> Json:
    return {"application/json": {"schema": _schema(kind)}}


_FILE: Json = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
_NAME = {"name": "name", "in": "query", "description": "The file's name, for messages.", "schema": _TEXT}
_IMPORT = "Check a whole CSV, TSV, JSON, JSON Lines or xlsx file, and then write its rows."
_EXPORT = "Download a store's rows as they stand at one moment. Secrets are masked unless asked for."
_EXPORTS = {media_type: {"schema": _TEXT} for media_type in MEDIA_TYPES.values()}

OPENAPI_PATHS: dict[str, Json] = {
    "/v1/stores/{store}/import": {
        "post": _operation(
            "import", _IMPORT, "write", _json(ImportSummary), _STORE, _NAME, *_options(ImportOptions)
        )
        | {"requestBody": {"required": True, "content": _FILE}}
    },
    "/v1/stores/{store}/export": {
        "get": _operation("export", _EXPORT, "read", _EXPORTS, _STORE, *_options(ExportOptions))
    },
    "/v1/backup": {
        "get": _operation("backup", "Download a backup of the token's workspace.", "admin", _FILE)
    },
    "/v1/check": {
        "get": _operation(
            "check",
            "Verify the token's workspace: rows, indexes, counts and secrets.",
            "admin",
            _json(CheckReport),
        )
    },
}
