"""A store's JSON Schema: validation, and the paths that it marks as sensitive."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import jsonschema_rs

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, SchemaViolation
from rowkeep.model.paths import Path, format_path, parse_path

_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NOT_SCHEMAS = ("const", "enum", "default", "examples", "dependentRequired")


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
        parts = list(_subschemas(document, ()))
        self.sensitive = tuple(_checked_mark(path) for path, part in parts if _is_marked(part))
        if self.sensitive:
            _refuse_references_to_marks(part for _, part in parts)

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

    def required_among(self, data: Any, names: Collection[str]) -> list[str]:
        """Those of the top-level fields in `names` that the row could not do without."""
        if not names:
            return []
        errors = self._validator.iter_errors(
            {name: value for name, value in data.items() if name not in names}
        )
        kinds = (error.kind for error in errors if not error.instance_path)
        missing = {
            kind.property for kind in kinds if isinstance(kind, jsonschema_rs.ValidationErrorKind.Required)
        }
        return sorted(missing.intersection(names))

    def check(self, data: Any) -> None:
        if violations := self.violations(data):
            raise SchemaViolation(
                f"data breaks the store's schema: {summarise(violations)}", violations=violations
            )


def summarise(violations: list[dict[str, str]]) -> str:
    shown = "; ".join(f"{each['path'] or '(row)'}: {each['message']}" for each in violations[:20])
    return shown + (f"; and {len(violations) - 20} more" if len(violations) > 20 else "")


def _subschemas(schema: Any, path: Path | None) -> Iterator[tuple[Path | None, dict[str, Any]]]:
    """Each with its path in the data, which is None once the walk has left plain `properties`."""
    if isinstance(schema, list):
        for member in schema:
            yield from _subschemas(member, None)
    if not isinstance(schema, dict):
        return
    yield path, schema
    if _is_marked(schema):
        return
    for keyword, value in schema.items():
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            plain = keyword == "properties" and path is not None
            for name, member in value.items():
                yield from _subschemas(member, (*(path or ()), name) if plain else None)
        elif keyword not in _NOT_SCHEMAS:
            yield from _subschemas(value, None)


def _is_marked(schema: dict[str, Any]) -> bool:
    mark = schema.get("sensitive", False)
    if not isinstance(mark, bool):
        raise Invalid('"sensitive" must be true or false')
    return mark


def _checked_mark(path: Path | None) -> Path:
    if not path:
        raise Invalid(
            '"sensitive" can mark only a property reached through plain "properties"; mark arrays whole'
        )
    return parse_path(format_path(path))


def _refuse_references_to_marks(parts: Iterable[dict[str, Any]]) -> None:
    """A value that took its schema from a marked one would look protected, and be stored in clear."""
    for part in parts:
        for reference in (part.get("$ref"), part.get("$dynamicRef")):
            if isinstance(reference, str) and not reference.startswith(("#/$defs/", "#/definitions/")):
                raise Invalid('in a schema with "sensitive" marks, a $ref must start with "#/$defs/"')
