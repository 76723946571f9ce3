"""One row: adding, editing and deleting it, and its history."""

from contextlib import suppress
from typing import Any

from starlette.responses import Response

from rowkeep.console.row_form import KINDS, RowForm, join_list, split_list
from rowkeep.console.schema_form import kind_in_schema, properties_of
from rowkeep.console.visit import Visit, link, whole_number
from rowkeep.engine.reverting import RevertRow
from rowkeep.model.catalogue import StoreInfo
from rowkeep.model.errors import Conflict, NotFound, RowkeepError
from rowkeep.model.paths import parse_path, value_at, with_value
from rowkeep.model.results import HistoryPage
from rowkeep.model.rows import Row
from rowkeep.model.times import check_ttl, deadline
from rowkeep.model.values import MASK, MISSING

_HISTORY_CHANGES = 20


class _Overtaken(Conflict):
    """The row is not the one that the form was made from."""


def _link_to(visit: Visit, key: str) -> str:
    return link("stores", visit.slug, "row", key=key)


def _editor(visit: Visit, info: StoreInfo, row: Row | None) -> dict[str, Any]:
    """The form as it was sent, so that a refusal loses nothing that was typed."""
    if visit.field("do") in ("save", "switch"):
        form = RowForm.sent(visit)
    else:
        form = RowForm.of(row.data if row else {}, info.schema)
    if visit.field("do") == "switch" and not visit.error:
        form = form.switched(info.schema)
    members = properties_of(info.schema)
    return {
        "info": info,
        "row": row,
        "form": form,
        "tags": visit.form.get("tags", join_list(row.tags) if row else ""),
        "kinds": KINDS,
        "members": members,
        "settled": {name: kind_in_schema(member) for name, member in members.items()},
        "secrets": {parse_path(path)[0] for path in info.sensitive},
    }


def show_new(visit: Visit) -> Response:
    visit.caller.require_scope("write", "adding a row")
    return visit.page("new_row.html", **_editor(visit, visit.db.describe_store(visit.slug), None))


def add(visit: Visit) -> Response:
    key, data, tags = visit.field("key"), RowForm.sent(visit).data(), split_list(visit.field("tags"))
    if not visit.store.put(key, data, ttl=visit.field("ttl").strip() or None, tags=tags, if_absent=True):
        raise Conflict(f"there is a row with the key {key!r} already")
    return visit.redirect(_link_to(visit, key), "Row added.")


def show(visit: Visit) -> Response:
    info, key = visit.db.describe_store(visit.slug), visit.query.get("key", "")
    row, history = visit.store.get(key), HistoryPage([])
    if "history" in visit.caller.scopes:
        cursor = whole_number(visit.query["older"], "older") if "older" in visit.query else None
        history = visit.store.history(key, limit=_HISTORY_CHANGES, cursor=cursor)
    editor, editing = _editor(visit, info, row), visit.field("do") in ("save", "switch")
    if not (row or history.changes or editing):
        raise NotFound(f"{info.name} has no row {key!r}")
    # Only a form that has been told of a newer write moves on to that version.
    overtaken = isinstance(visit.error, _Overtaken)
    seen = visit.field("version") if editing and not overtaken else row.version if row else 0
    return visit.page(
        "row.html",
        **editor,
        key=key,
        history=history,
        editing=editing,
        seen=seen,
        overtaken=overtaken,
        mine=_masked(info, editor["form"]) if overtaken else MISSING,
        run_url=visit.db.describe_workspace().run_url,
    )


def _masked(info: StoreInfo, form: RowForm) -> Any:
    data = MISSING
    with suppress(RowkeepError):
        data = form.data()
    for path in map(parse_path, info.sensitive):
        if value_at(data, path) is not MISSING:
            data = with_value(data, path, MASK)
    return data


def save(visit: Visit) -> Response:
    key, data = visit.query.get("key", ""), RowForm.sent(visit).data()
    row, ttl = visit.store.get(key), check_ttl(visit.field("ttl").strip() or None, "the time to live")
    tags, seen = split_list(visit.field("tags"), row.tags if row else None), _seen(visit)
    if row and seen == row.version:
        kept = {name: at for name, at in row.field_expires_at.items() if type(data) is dict and name in data}
        ends = row.expires_at if ttl is None else deadline(visit.engine.core.database.now(), ttl)
        written = visit.store.put_row(key, data, tags, ends, kept, if_version=seen).applied
    else:
        written = not seen and visit.store.put(key, data, ttl=ttl, tags=tags, if_absent=True).applied
    if not written:
        raise _Overtaken("somebody else has changed this row since you opened it; yours is not saved yet")
    return visit.redirect(_link_to(visit, key), "Saved.")


def _seen(visit: Visit) -> int:
    return whole_number(visit.field("version"), "version")


def delete(visit: Visit) -> Response:
    if not visit.store.delete(visit.query.get("key", ""), if_version=_seen(visit)):
        raise Conflict("somebody else has changed this row since you opened it; it was not deleted")
    return visit.redirect(link("stores", visit.slug), "Row deleted.")


def restore(visit: Visit) -> Response:
    revision = whole_number(visit.field("revision"), "revision")
    visit.execute(RevertRow, store=visit.slug, revision=revision, seen_version=_seen(visit))
    return visit.redirect(_link_to(visit, visit.query.get("key", "")), "Restored.")
