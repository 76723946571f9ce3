"""The templates, and what each of them can use."""

from functools import cache
from typing import Any
from zlib import crc32

from jinja2 import Environment, PackageLoader, StrictUndefined

from rowkeep.console import formats
from rowkeep.console.visit import STATIC, Visit, link
from rowkeep.model.values import MASK, MISSING


@cache
def _asset(name: str) -> str:
    """A static file's address, which changes with the file so that no browser keeps an old one."""
    return link("static", name, v=crc32((STATIC / name).read_bytes()))


_TEMPLATES = Environment(
    loader=PackageLoader("rowkeep.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"link": link, "asset": _asset, "MASK": MASK, "MISSING": MISSING}
_TEMPLATES.filters |= {
    function.__name__: function
    for function in (
        formats.cell,
        formats.clip,
        formats.compact,
        formats.diff,
        formats.exact_time,
        formats.headline,
        formats.kind_of,
        formats.outside_url,
        formats.plural,
        formats.pretty,
        formats.span,
        formats.took,
    )
}
_TEMPLATES.filters["grouped"] = "{:,}".format


def render(template: str, visit: Visit, /, **context: Any) -> str:
    scopes = visit.caller.scopes if visit.signed_in else frozenset()
    return _TEMPLATES.get_template(template).render(
        context,
        visit=visit,
        scopes=scopes,
        stores=cache(lambda: visit.db.list_stores() if "read" in scopes else []),
        now=visit.engine.core.database.now() if visit.signed_in else None,
    )
