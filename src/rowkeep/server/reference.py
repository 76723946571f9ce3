"""The API reference: the OpenAPI document as one page, with no script and nothing from elsewhere."""

from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import Markup

from rowkeep.model.values import encode
from rowkeep.server.openapi import Json, document


@cache
def page() -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"type": _type, "prose": _prose, "json": lambda value: encode(value).decode()}
    template = environment.from_string(files("rowkeep.server").joinpath("reference.html").read_text("utf-8"))
    spec = document()
    routes = [(method, path, each) for path, item in spec["paths"].items() for method, each in item.items()]
    return template.render(spec=spec, routes=routes, schemas=spec["components"]["schemas"])


def _prose(text: str) -> Markup:
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>%s</code>") % part if place % 2 else part for place, part in parts)


def _type(schema: Json) -> Markup:
    match schema:
        case {"$ref": reference}:
            return Markup('<a href="#{0}">{0}</a>').format(reference.rpartition("/")[2])
        case {"anyOf": choices}:
            return Markup(" | ").join(map(_type, choices))
        case {"enum": values}:
            return Markup(" | ").join(encode(value).decode() for value in values)
        case {"type": "array"}:
            return Markup("[%s]") % _type(schema.get("items", {}))
        case {"type": list(names)}:
            return Markup(" | ").join(names)
        case _:
            return Markup.escape(schema.get("type", "any JSON"))
