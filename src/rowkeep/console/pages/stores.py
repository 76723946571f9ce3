"""Stores: listing and creating them, their settings, and their recent changes."""

import re
from hashlib import sha256

from starlette.responses import Response

from rowkeep.console.row_form import join_list, split_list
from rowkeep.console.schema_form import TYPES, SchemaForm
from rowkeep.console.visit import Visit, link, whole_number
from rowkeep.engine.activity import CountChanges, LatestChanges
from rowkeep.model import limits
from rowkeep.model.catalogue import StoreInfo
from rowkeep.model.errors import Conflict, Invalid
from rowkeep.model.paths import format_path
from rowkeep.model.values import encode, json_copy

_ACTIVITY_CHANGES = 30


def show_all(visit: Visit) -> Response:
    return visit.page("stores.html")


def chart(visit: Visit) -> Response:
    """An image of its own, so that the list of stores never waits for the counting."""
    response = visit.page("chart.svg", counts=visit.execute(CountChanges, store=visit.slug))
    response.headers["Content-Type"] = "image/svg+xml"
    return response


def show_activity(visit: Visit) -> Response:
    info = visit.db.describe_store(visit.slug)
    cursor = whole_number(visit.query["older"], "older") if "older" in visit.query else None
    return visit.page(
        "activity.html",
        info=info,
        counts=visit.execute(CountChanges, store=visit.slug),
        history=visit.execute(LatestChanges, store=visit.slug, limit=_ACTIVITY_CHANGES, cursor=cursor),
    )


def _schema_form(visit: Visit, info: StoreInfo | None) -> SchemaForm:
    if visit.field("do") not in ("save_schema", "switch"):
        return SchemaForm.of(info.schema if info else None)
    form = SchemaForm.sent(visit)
    return form.switched() if visit.field("do") == "switch" and not visit.error else form


def _row_cap(visit: Visit) -> int | None:
    text = visit.field("row_cap").strip()
    return whole_number(text, "the row cap") if text else None


def show_new(visit: Visit) -> Response:
    visit.caller.require_scope("admin", "creating a store")
    return visit.page(
        "new_store.html", form=_schema_form(visit, None), types=TYPES, cap=limits.DEFAULT_ROW_CAP
    )


def create(visit: Visit) -> Response:
    name = visit.field("name").strip()
    slug = visit.field("slug").strip() or "-".join(re.findall(r"[a-z0-9_]+", name.lower()))
    if not slug:
        raise Invalid("give the store a slug: the name that code uses for it")
    schema, ttl = SchemaForm.sent(visit).schema(), visit.field("default_ttl").strip() or None
    try:
        visit.db.create_store(
            slug, name=name or None, schema=schema, row_cap=_row_cap(visit), default_ttl=ttl
        )
    except Conflict:
        raise Conflict(f"there is a store {slug!r} already; choose another slug") from None
    return visit.redirect(link("stores", slug), "Store created.")


def _fingerprint(info: StoreInfo) -> str:
    return sha256(encode(info.schema)).hexdigest()


def show_settings(visit: Visit) -> Response:
    visit.caller.require_scope("admin", "changing a store")
    info = visit.db.describe_store(visit.slug)
    return visit.page(
        "settings.html",
        info=info,
        form=_schema_form(visit, info),
        types=TYPES,
        indexes=join_list(info.indexes),
        fingerprint=_fingerprint(info),
    )


def save_settings(visit: Visit) -> Response:
    visit.db.update_store(
        visit.slug,
        name=visit.field("name").strip() or None,
        row_cap=_row_cap(visit),
        default_ttl=visit.field("default_ttl").strip() or None,
        indexes=split_list(visit.field("indexes"), visit.db.describe_store(visit.slug).indexes),
        history=visit.field("history").strip(),
    )
    return visit.redirect(link("stores", visit.slug, "settings"), "Settings saved.")


def save_schema(visit: Visit) -> Response:
    from rowkeep.engine.schemas import Schema  # slow to import

    visit.caller.require_scope("admin", "changing a store")
    info, schema = visit.db.describe_store(visit.slug), SchemaForm.sent(visit).schema()
    if visit.field("fingerprint") != _fingerprint(info):
        raise Conflict("somebody else has changed the schema since you opened it; open the settings again")
    # Renaming or removing a field takes its mark off too, which is easy to miss.
    marked = set(map(format_path, Schema(json_copy(schema or {}, "schema")).sensitive))
    if (unmarked := [path for path in info.sensitive if path not in marked]) and not visit.field("decrypt"):
        names = ", ".join(map(repr, unmarked))
        raise Conflict(f"{names} would no longer be sensitive; confirm that below", unmarked=unmarked)
    visit.db.update_store(visit.slug, schema=schema)
    return visit.redirect(link("stores", visit.slug, "settings"), "Schema saved.")


def delete(visit: Visit) -> Response:
    if visit.field("confirm").strip() != visit.slug:
        raise Invalid(f"to delete this store, type its slug: {visit.slug}")
    visit.db.delete_store(visit.slug)
    return visit.redirect(link(), "Store deleted.")
