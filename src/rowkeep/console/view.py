"""Which rows the browser shows. All of it is in the address, so a view can be bookmarked and shared."""

from contextlib import suppress
from copy import replace
from typing import Any, Self

from msgspec import Struct
from starlette.datastructures import QueryParams

from rowkeep.console.row_form import split_list
from rowkeep.console.visit import link
from rowkeep.model.errors import Invalid
from rowkeep.model.values import parse_json

TESTS = {
    "is": "is",
    "not": "is not",
    "contains": "contains",
    "prefix": "starts with",
    "gt": ">",
    "gte": "≥",
    "lt": "<",
    "lte": "≤",
    "set": "is set",
    "unset": "is missing",
}
_TRAIL_CHARACTERS = 2_000


class Condition(Struct, frozen=True):
    field: str
    test: str
    value: str

    def readings(self) -> list[Any]:
        """Nobody should need to know whether 42 was stored as text, so it stands for both. "42" is text."""
        if not self.field.startswith("$"):
            with suppress(Invalid):
                typed = parse_json(self.value, "")
                return [typed] if isinstance(typed, str) else [typed, self.value]
        return [self.value]

    def where(self) -> dict[str, Any]:
        readings = self.readings()
        match self.test:
            case "is":
                return {self.field: {"$in": readings} if len(readings) > 1 else {"$eq": readings[0]}}
            case "not":
                return {self.field: {"$nin": readings}}
            case "contains" if len(readings) > 1:
                return {"$or": [{self.field: {"$contains": each}} for each in readings]}
            case "contains" | "prefix":
                return {self.field: {f"${self.test}": readings[-1]}}
            case "gt" | "gte" | "lt" | "lte":
                return {self.field: {f"${self.test}": readings[0]}}
            case "set" | "unset":
                return {self.field: {"$exists": self.test == "set"}}
        raise Invalid(f"a filter's test is one of {', '.join(TESTS)}")


class View(Struct, frozen=True):
    slug: str
    prefix: str = ""
    tags: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    sort: str = ""
    trail: tuple[str, ...] = ()  # the cursors of the last few pages, ending with this one's
    count: bool = False

    @classmethod
    def read(cls, slug: str, query: QueryParams) -> Self:
        lines = zip(*map(query.getlist, ("field", "test", "value")), strict=False)
        return cls(
            slug,
            query.get("prefix", ""),
            tuple(dict.fromkeys(filter(None, (*query.getlist("tag"), *split_list(query.get("tags", "")))))),
            tuple(dict.fromkeys(Condition(*line) for line in lines if line[0])),
            query.get("sort", ""),
            tuple(query.getlist("after")),
            "count" in query,
        )

    @property
    def is_filtered(self) -> bool:
        return bool(self.prefix or self.tags or self.conditions)

    def selection(self) -> dict[str, Any]:
        where = {"$and": [each.where() for each in self.conditions]} if self.conditions else None
        return {"prefix": self.prefix or None, "tags": list(self.tags) or None, "where": where}

    def link(self, *page: str, format: str | None = None, **changes: Any) -> str:
        """The address of this view with some changes, which start from the first page again."""
        view = replace(replace(self, trail=(), count=False), **changes)
        return link(
            "stores",
            view.slug,
            *page,
            prefix=view.prefix,
            tag=view.tags,
            field=[each.field for each in view.conditions],
            test=[each.test for each in view.conditions],
            value=[each.value for each in view.conditions],
            sort=view.sort,
            after=view.trail,
            count=1 if view.count else None,
            format=format,
        )

    def link_to_next(self, cursor: str) -> str:
        trail = (*self.trail, cursor)
        while len(trail) > 1 and sum(map(len, trail)) > _TRAIL_CHARACTERS:
            trail = trail[1:]
        return self.link(trail=trail)

    def link_without(self, dropped: Condition | str) -> str:
        return self.link(
            tags=tuple(each for each in self.tags if each != dropped),
            conditions=tuple(each for each in self.conditions if each != dropped),
        )

    def link_to_wider_search(self) -> str:
        return self.link(prefix="", conditions=(*self.conditions, Condition("$key", "contains", self.prefix)))
