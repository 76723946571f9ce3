"""The row browser."""

from typing import Any

import msgspec
from msgspec import Struct
from starlette.responses import PlainTextResponse, Response

from rowkeep.console.formats import plural
from rowkeep.console.schema_form import properties_of
from rowkeep.console.view import TESTS, View
from rowkeep.console.visit import Visit
from rowkeep.model.catalogue import StoreInfo
from rowkeep.model.errors import Conflict, Invalid, TooLarge
from rowkeep.model.paths import format_path, parse_path
from rowkeep.model.results import Page
from rowkeep.model.rows import Row
from rowkeep.model.values import MISSING

PAGE_ROWS = 50
_MOST_COLUMNS = 30
_SLOW_SCAN_ROWS = 20_000


class Column(Struct):
    """A top-level field, or with no name the data of rows that are not objects."""

    name: str | None
    path: str | None = None  # to sort and filter by, where that is possible

    def read(self, row: Row) -> Any:
        if type(row.data) is dict:
            return row.data.get(self.name, MISSING)
        return row.data if self.name is None else MISSING


def _columns(info: StoreInfo, rows: list[Row]) -> list[Column]:
    names: dict[str | None, None] = dict.fromkeys(properties_of(info.schema))
    for row in rows:
        names |= dict.fromkeys(row.data if type(row.data) is dict else [None])
        if len(names) > _MOST_COLUMNS:
            break
    secret = {parse_path(path)[0] for path in info.sensitive}
    return [
        Column(name, format_path((name,)) if name and name not in secret else None)
        for name in list(names)[: _MOST_COLUMNS + 1]
    ]


def show(visit: Visit) -> Response:
    info = visit.db.describe_store(visit.slug)
    view = View.read(visit.slug, visit.query)
    try:
        cursor = view.trail[-1] if view.trail else None
        page = visit.store.list(
            **view.selection(), sort=view.sort or None, limit=PAGE_ROWS, cursor=cursor, count=view.count
        )
    except (Invalid, TooLarge) as error:
        visit.error, page = error, Page([])
    columns = _columns(info, page.rows)
    used = {view.sort.removeprefix("-"), *(each.field for each in view.conditions)} - {"", "$key"}
    return visit.page(
        "browser.html",
        info=info,
        view=view,
        page=page,
        columns=columns[:_MOST_COLUMNS],
        has_more_columns=len(columns) > _MOST_COLUMNS,
        tests=TESTS,
        unindexed=sorted(used.difference(info.indexes)) if info.row_count > _SLOW_SCAN_ROWS else [],
    )


def revision(visit: Visit) -> Response:
    """What an open page asks each second. A held connection would use up one of the browser's six."""
    return PlainTextResponse(str(visit.db.describe_store(visit.slug).revision))


def delete_chosen(visit: Visit) -> Response:
    try:
        chosen = [msgspec.json.decode(each, type=tuple[str, int]) for each in visit.fields("row")]
    except msgspec.DecodeError:
        raise Invalid("a chosen row is a key and a version") from None
    if not chosen:
        raise Invalid("tick the rows to delete first")
    outcome = visit.db.transaction(
        [{"op": "delete", "store": visit.slug, "key": key, "if_version": version} for key, version in chosen]
    )
    if outcome.failed_at is not None:
        key = chosen[outcome.failed_at][0]
        raise Conflict(f"somebody else has changed {key!r} since you saw it; nothing was deleted")
    view = View.read(visit.slug, visit.query)
    return visit.redirect(view.link(trail=view.trail), f"Deleted {plural(len(chosen), 'row')}.")
