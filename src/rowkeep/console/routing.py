"""The console's addresses."""

from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from rowkeep.console.page import Page
from rowkeep.console.pages import (
    browser,
    rows,
    runs,
    sign_in,
    snippets,
    stores,
    tokens,
    transfer,
    webhooks,
    workspace,
)
from rowkeep.console.visit import ROOT, STATIC, Visit, link
from rowkeep.engine import activity, reverting
from rowkeep.engine.engine import Engine
from rowkeep.model.errors import NotFound


def _nowhere(visit: Visit) -> Response:
    raise NotFound("the console has no page at this address")


_STORE = "/stores/{store}"
# A `switch` saves nothing: the page comes back with the same form in its other editor.
PAGES = (
    Page("/sign-in", sign_in.show, public=True, sign_in=sign_in.with_token),
    Page("/enter", sign_in.with_link, public=True),
    Page("", stores.show_all, sign_out=sign_in.sign_out),
    Page("/", lambda visit: visit.redirect(link())),
    Page("/new-store", stores.show_new, save_schema=stores.create, switch=stores.show_new),
    Page(_STORE, browser.show, delete=browser.delete_chosen),
    Page(f"{_STORE}/revision", browser.revision),
    Page(f"{_STORE}/new-row", rows.show_new, save=rows.add, switch=rows.show_new),
    Page(
        f"{_STORE}/row", rows.show, save=rows.save, switch=rows.show, delete=rows.delete, restore=rows.restore
    ),
    Page(f"{_STORE}/activity", stores.show_activity),
    Page(f"{_STORE}/chart.svg", stores.chart),
    Page(f"{_STORE}/snippets", snippets.show),
    Page(f"{_STORE}/transfer", transfer.show, uploads=True, import_file=transfer.import_file),
    Page(f"{_STORE}/export", transfer.export),
    Page(
        f"{_STORE}/settings",
        stores.show_settings,
        save=stores.save_settings,
        save_schema=stores.save_schema,
        switch=stores.show_settings,
        delete=stores.delete,
    ),
    Page("/runs", runs.show_all),
    Page("/run", runs.show),
    Page("/run/undo", runs.preview_undo, undo=runs.undo),
    Page("/tokens", tokens.show, create=tokens.create, revoke=tokens.revoke),
    Page("/webhooks", webhooks.show, create=webhooks.create, resume=webhooks.resume, delete=webhooks.delete),
    Page("/workspace", workspace.show, save=workspace.save, backup=workspace.backup, check=workspace.check),
    Page("/{rest:path}", _nowhere),
)


def routes(engine: Engine) -> list[BaseRoute]:
    engine.handlers |= {
        activity.LatestChanges: activity.latest_changes,
        activity.CountChanges: activity.count_changes,
        reverting.RevertRow: reverting.revert_row,
    }
    return [
        Route("/", lambda request: RedirectResponse(ROOT)),
        Mount(f"{ROOT}/static", StaticFiles(directory=STATIC)),
        *(page.route(engine) for page in PAGES),
    ]
