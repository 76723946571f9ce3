"""A store's JSON Schema: validation, and the paths that it marks as sensitive."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema_rs

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, SchemaViolation
from rowkeep.model.paths import Path, format_path

_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NOT_SCHEMAS = ("const", "enum", "default", "examples")


class Schema:
    def __init__(self, document: dict[str, Any]) -> None:
        try:
            # Offline, or it reads file:// references. Masked, or its messages quote values.
            self._validator = jsonschema_rs.Draft202012Validator(document, offline=True, mask="the value")
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = ".".join(map(str, getattr(error, "instance_path", ())))
            problem = getattr(error, "message", error)
            raise Invalid(
                f"schema is not valid JSON Schema 2020-12{place and f' at {place}'}: {problem}"
            ) from None
        self.sensitive = tuple(_marked_paths(document, ()))
        self.required = frozenset(document.get("required", ()))

    def violations(self, data: Any) -> list[dict[str, str]]:
        if self._validator.is_valid(data):
            return []
        return [
            self._describe(error) for error in islice(self._validator.iter_errors(data), limits.VIOLATIONS)
        ]

    def _describe(self, error: jsonschema_rs.ValidationError) -> dict[str, str]:
        path = tuple(map(str, error.instance_path))
        for secret in self.sensitive:
            if path[: len(secret)] == secret:  # even the names of the fields inside it are secret
                return {"path": format_path(secret), "message": f"the value breaks {error.schema_path[-1]!r}"}
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
            path += (error.kind.property,)
        return {"path": format_path(path), "message": error.message}

    def check(self, data: Any) -> None:
        if violations := self.violations(data):
            raise SchemaViolation(
                f"data breaks the store's schema: {summarise(violations)}", violations=violations
            )


def summarise(violations: list[dict[str, str]]) -> str:
    shown = "; ".join(f"{each['path'] or '(row)'}: {each['message']}" for each in violations[:20])
    return shown + (f"; and {len(violations) - 20} more" if len(violations) > 20 else "")


def _marked_paths(schema: Any, path: Path | None) -> Iterator[Path]:
    """`path` is None once the walk has left plain `properties`."""
    if isinstance(schema, list):
        for member in schema:
            yield from _marked_paths(member, None)
    if not isinstance(schema, dict):
        return
    mark = schema.get("sensitive", False)
    if not isinstance(mark, bool):
        raise Invalid('"sensitive" must be true or false')
    if mark:
        if not path or "" in path:
            raise Invalid(
                '"sensitive" can mark only a property reached through plain "properties"; mark arrays whole'
            )
        yield path
        return
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            for name, member in value.items():
                yield from _marked_paths(
                    member, (*path, name) if keyword == "properties" and path is not None else None
                )
        elif keyword not in (*_NOT_SCHEMAS, "dependentRequired"):
            yield from _marked_paths(value, None)
