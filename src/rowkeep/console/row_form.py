"""A row as a form, and back. Values travel as text and are parsed here, so no number is ever rounded."""

import csv
from typing import Any, Self

from msgspec import Struct

from rowkeep.console.formats import compact, kind_of, pretty
from rowkeep.console.schema_form import kind_in_schema, properties_of
from rowkeep.console.visit import Visit
from rowkeep.model.errors import Invalid
from rowkeep.model.values import MASK, MISSING, check_size, parse_json

KINDS = ("text", "number", "boolean", "json")
_MOST_FIELDS = 200


class Entry(Struct):
    """One top-level field. If the row lacks it and it is left blank, it stays out."""

    name: str
    kind: str
    text: str
    absent: bool = False

    @classmethod
    def of(cls, name: str, value: Any) -> Self:
        # A form cannot carry these two characters, but JSON can spell them.
        if isinstance(value, str) and "\r" not in value and "\0" not in value:
            return cls(name, "text", value)
        return cls(name, "json" if isinstance(value, str) else kind_of(value), pretty(value))

    def value(self) -> Any:
        if self.kind == "text" or self.text == MASK:
            return self.text
        if self.kind == "json":
            return _read_json(self.text, repr(self.name))
        try:
            if kind_of(value := parse_json(self.text, "")) == self.kind:
                return value
        except Invalid:
            pass
        wanted = "true or false" if self.kind == "boolean" else "a number such as 42 or -1.5"
        raise Invalid(f"{self.name!r} must be {wanted}")


class RowForm(Struct):
    """The data either field by field, or (with no `entries`) as JSON text."""

    entries: list[Entry] | None
    json: str = ""

    @classmethod
    def of(cls, data: Any, schema: dict[str, Any] | None) -> Self:
        if not fits_fields(data):
            return cls(None, pretty(data))
        entries = [Entry.of(name, value) for name, value in data.items()]
        entries += [
            Entry(name, kind_in_schema(member) or "json", "", absent=True)
            for name, member in properties_of(schema).items()
            if name not in data and fits_fields({name: MISSING})
        ]
        return cls(entries or [Entry("", "text", "")])

    @classmethod
    def sent(cls, visit: Visit) -> Self:
        if "json" in visit.form:
            return cls(None, visit.field("json"))
        lines = zip(*map(visit.fields, ("name", "kind", "value", "absent")), strict=False)
        return cls([Entry(name, kind, text, bool(absent)) for name, kind, text, absent in lines])

    def data(self) -> Any:
        if self.entries is None:
            return _read_json(self.json, "the data")
        data = {}
        for entry in self.entries:
            if not entry.text and (entry.absent or not entry.name):
                continue
            if not entry.name:
                raise Invalid("a field with a value needs a name")
            if entry.name in data:
                raise Invalid(f"there are two fields named {entry.name!r}")
            data[entry.name] = entry.value()
        return data

    def switched(self, schema: dict[str, Any] | None) -> RowForm:
        """The same data in the other editor."""
        data = self.data()
        if self.entries is not None:
            return RowForm(None, pretty(data))
        if not fits_fields(data):
            raise Invalid(
                f"only an object of up to {_MOST_FIELDS} plainly named fields can be edited by field"
            )
        return RowForm.of(data, schema)


def _read_json(text: str, what: str) -> Any:
    value = parse_json(text, what)
    check_size(value, compact(value).encode(), what)
    return value


def fits_fields(data: Any) -> bool:
    return (
        type(data) is dict and len(data) <= _MOST_FIELDS and all(name and name.isprintable() for name in data)
    )


def _quoted(item: str) -> str:
    return '"' + item.replace('"', '""') + '"'


def join_list(items: list[str]) -> str:
    """Items between commas, quoted where they need it, as a one-line input holds them."""
    spelled = (
        _quoted(item) if "," in item or '"' in item or item != item.strip() else item for item in items
    )
    return ", ".join(spelled).replace("\r", "").replace("\n", "")


def split_list(text: str, shown: list[str] | None = None) -> list[str]:
    """If the text is still what `shown` was shown as, that comes back, whatever odd characters it has."""
    if shown and text == join_list(shown):
        return shown
    try:
        items = next(csv.reader([text], skipinitialspace=True), [])
    except csv.Error as error:
        raise Invalid(f"the list cannot be read: {error}") from None
    return [item if _quoted(item) in text else item.strip() for item in items if item.strip()]
