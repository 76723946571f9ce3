"""What a store's schema says about a table's columns."""

from collections.abc import Iterator
from typing import Any

from rowkeep.engine.config import StoreConfig
from rowkeep.model.paths import format_path
from rowkeep.transfer.messages import CellType

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_CELL_TYPES: dict[frozenset[str], CellType] = {
    frozenset({"string"}): "text",
    frozenset({"integer"}): "integer",
    frozenset({"number"}): "number",
    frozenset({"integer", "number"}): "number",
    frozenset({"boolean"}): "boolean",
}


class Declared:
    def __init__(self, config: StoreConfig) -> None:
        self._schema, self._root = config.schema, config.settings.schema or {}
        self.properties: dict[str, list[Any]] = {}
        self._closed = False
        for part in self._parts(self._root, set()):
            self._closed |= False in (part.get("additionalProperties"), part.get("unevaluatedProperties"))
            for name, member in part.get("properties", {}).items():
                self.properties.setdefault(name, []).append(member)

    def _parts(self, schema: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
        """A schema, and those that it combines or refers to."""
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        members = [*schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
        if (reference := schema.get("$ref", "")).startswith("#/"):
            target: Any = self._root
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            members.append(target)
        for member in members:
            yield from self._parts(member, seen)

    def _types(self, name: str) -> set[str]:
        found: set[str] = set()
        for part in self._parts({"allOf": self.properties.get(name, ())}, set()):
            named = part.get("type", "object" if "properties" in part else "array" if "items" in part else [])
            values = [part["const"]] if "const" in part else part.get("enum", ())
            found.update([named] if isinstance(named, str) else named)
            found.update(_TYPE_NAMES.get(type(value), "object") for value in values)
        return found

    def cell_type(self, name: str) -> CellType | None:
        """None where the schema leaves a choice between text and something else."""
        types = frozenset(self._types(name) - {"null"})
        return _CELL_TYPES.get(types) or ("json" if types and "string" not in types else None)

    def requires(self, name: str) -> bool:
        return self._schema is not None and bool(self._schema.required_among({}, [name]))

    def accepts(self, name: str, value: Any) -> bool:
        violations = self._schema.violations({name: value}) if self._schema else []
        return all(each["path"] != format_path((name,)) for each in violations)

    def keeps_key(self, name: str) -> bool:
        """Whether the field that holds a row's key also stays in its data."""
        return name in self.properties or not (self._closed or name.casefold() in ("key", "$key"))

    def has_no_place_for(self, name: str) -> bool:
        return self._closed and name not in self.properties
