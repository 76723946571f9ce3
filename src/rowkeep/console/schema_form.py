"""A store's schema as a form: a list of fields if that says all of it, and otherwise JSON Schema."""

from typing import Any, Self

from msgspec import Struct

from rowkeep.console.formats import pretty
from rowkeep.console.visit import Visit
from rowkeep.model.errors import Invalid
from rowkeep.model.values import parse_json

type Schema = dict[str, Any]

TYPES = {
    "string": "text",
    "number": "number",
    "integer": "integer",
    "boolean": "boolean",
    "object": "object",
    "array": "list",
    "": "anything",
}
_KINDS = {"string": "text", "number": "number", "integer": "number", "boolean": "boolean"}


def properties_of(schema: Schema | None) -> dict[str, Schema]:
    """The top-level fields that a schema names. One that is just `true` says nothing more."""
    found = (schema or {}).get("properties", {})
    return {name: member if type(member) is dict else {} for name, member in found.items()}


def kind_in_schema(member: Schema) -> str | None:
    """How the row editor takes this field, if the schema settles it."""
    if type(member.get("type")) is str:
        return _KINDS.get(member["type"], "json")
    return "text" if member.get("enum") and all(type(each) is str for each in member["enum"]) else None


class Field(Struct):
    name: str = ""
    type: str = "string"
    required: bool = False
    sensitive: bool = False


class SchemaForm(Struct):
    fields: list[Field] | None
    json: str = ""

    @classmethod
    def of(cls, schema: Schema | None) -> Self:
        try:
            return cls._as_fields(schema)
        except Invalid:
            return cls(None, pretty(schema))

    @classmethod
    def _as_fields(cls, schema: Schema | None) -> Self:
        if not schema:
            return cls([Field()])
        try:
            required = sorted(schema.get("required", []))
            form = cls(
                [
                    Field(name, member.get("type", ""), name in required, member.get("sensitive") is True)
                    for name, member in properties_of(schema).items()
                    if member.get("type", "") in TYPES and name.isprintable()
                ]
            )
            if form.schema() == {"type": "object"} | schema | ({"required": required} if required else {}):
                return form
        except TypeError, AttributeError:  # a list of types, or JSON that is no schema
            pass
        raise Invalid("this schema says more than a list of fields can, so it stays JSON")

    @classmethod
    def sent(cls, visit: Visit) -> Self:
        if "json" in visit.form:
            return cls(None, visit.field("json"))
        required, sensitive = set(visit.fields("required")), set(visit.fields("sensitive"))
        lines = zip(*map(visit.fields, ("line", "field", "type")), strict=False)
        return cls([Field(name, kind, line in required, line in sensitive) for line, name, kind in lines])

    def schema(self) -> Schema | None:
        if self.fields is None:
            typed = parse_json(self.json.strip() or "null", "the schema")
            if not (typed is None or type(typed) is dict):
                raise Invalid("the schema must be a JSON object")
            return typed
        properties: Schema = {}
        for field in self.fields:
            name = field.name.strip()  # a stray space would leave the real field unprotected
            if name in properties:
                raise Invalid(f"there are two fields named {name!r}")
            if name:
                member = {"type": field.type, "sensitive": field.sensitive}
                properties[name] = {keyword: value for keyword, value in member.items() if value}
            elif field.required or field.sensitive:
                raise Invalid("a required or sensitive field needs a name")
        if not properties:
            return None
        required = sorted(field.name.strip() for field in self.fields if field.required)
        return {"type": "object", "properties": properties} | ({"required": required} if required else {})

    def switched(self) -> SchemaForm:
        """The same schema in the other editor."""
        schema = self.schema()
        if self.fields is None:
            return self._as_fields(schema)
        return SchemaForm(None, pretty(schema) if schema else "")
