"""The same matrix as for the API, over every page and every form of the console."""

import re
from functools import partial

import pytest

from rowkeep.console.routing import PAGES
from rowkeep.console.visit import ROOT
from tests.support import matrix
from tests.support.doors import Answer, client_of
from tests.support.examples import RUN, STORE, furnish

CODES = {401: "unauthorized", 403: "forbidden", 404: "not_found", 500: "internal"}
SIGNING_IN = {"/sign-in", "/sign-in sign_in", "/enter", " sign_out", "/", "/{rest:path}"}

# A page, or a page and one of its forms; and the scopes that it needs.
NEEDS = {
    name: set(scopes.split())
    for name, scopes in {
        "": "",
        "/stores/{store}": "read",
        "/stores/{store}/revision": "read",
        "/stores/{store}/row": "read",
        "/stores/{store}/row switch": "read",
        "/stores/{store}/snippets": "read",
        "/stores/{store}/export": "read",
        "/stores/{store}/transfer": "read",
        "/stores/{store}/activity": "read history",
        "/stores/{store}/chart.svg": "history",
        "/runs": "history",
        "/run": "history",
        "/run/undo": "write history",
        "/stores/{store}/new-row": "read write",
        "/stores/{store}/new-row switch": "read write",
        "/stores/{store}/new-row save": "write",
        "/stores/{store}/row save": "read write",
        "/stores/{store}/row restore": "read write history",
        "/stores/{store}/row delete": "write",
        "/stores/{store} delete": "write",
        "/stores/{store}/transfer import_file": "read write",
        "/run/undo undo": "write history",
        **dict.fromkeys(("/new-store", "/new-store switch", "/new-store save_schema"), "admin"),
        **dict.fromkeys(("/tokens", "/tokens create", "/tokens revoke"), "admin"),
        **dict.fromkeys(("/webhooks", "/webhooks create", "/webhooks resume", "/webhooks delete"), "admin"),
        **dict.fromkeys(("/workspace", "/workspace save", "/workspace backup", "/workspace check"), "admin"),
        **{f"/stores/{{store}}/settings{do}": "admin" for do in ("", " switch", " save", " save_schema")},
        "/stores/{store}/settings delete": "admin",
    }.items()
}


def test_the_matrix_has_every_page_and_form():
    paths = {page._path.removeprefix(ROOT): page._actions for page in PAGES}
    assert NEEDS.keys() | SIGNING_IN == paths.keys() | {
        f"{path} {do}" for path in paths for do in paths[path]
    }


def forms(db, examples):
    """One set of fields that suits every form, and what some need instead."""
    versions = {row.key: row.version for row in db.store(STORE).scan()}
    usual = {"key": "new", "json": "{}", "name": "made", "scope": "read", "history": "1d", "confirm": STORE}
    hook = examples["create_webhook"] | examples["delete_webhook"] | {"type": "created"}
    special = {
        "/stores/{store}/row save": {"at": "a", "version": versions["a"]},
        "/stores/{store}/row restore": {"at": "b", "version": versions["b"], "revision": versions["b"]},
        "/stores/{store}/row delete": {"at": "c", "version": versions["c"]},
        "/stores/{store} delete": {"row": f'["d", {versions["d"]}]'},
        "/stores/{store}/transfer import_file": {"key": "id"},
        "/tokens revoke": {"id": "spare"},
        "/webhooks create": hook,
        **dict.fromkeys(("/webhooks resume", "/webhooks delete"), examples["delete_webhook"]),
    }
    return {name: usual | special.get(name, {}) | ({"store": STORE} if "{" in name else {}) for name in NEEDS}


def csrf_of(client):
    return re.search(r'name="csrf" value="(\w+)"', client.get(f"{ROOT}/sign-in").text)[1]


def visit(client, csrf, name, fields):
    path, _, do = (ROOT + name.format(**fields)).partition(" ")
    query = {"key": fields.get("at", "a"), "id": RUN}
    if do == "save_schema" and "store" in fields:
        shown = re.search(r'name="fingerprint" value="(\w+)"', client.get(path).text)
        fields = fields | {"fingerprint": shown[1] if shown else "", "decrypt": "yes"}
    files = {"file": ("rows.csv", b"id,n\nimported,1\n")} if do == "import_file" else None
    form = {"data": fields | {"csrf": csrf, "do": do}, "files": files} if do else {}
    response = client.request("POST" if do else "GET", path, params=query, **form)
    status = 401 if "sign-in" in response.headers.get("location", "") else response.status_code
    return Answer(CODES.get(status, status) if status >= 400 else None, response.text)


@pytest.mark.parametrize("holder", matrix.HOLDERS, ids=str)
def test_the_console_allows_what_the_token_allows(holder, server, direct, shared_target, receiver):
    requests = forms(direct, furnish(direct, receiver.url))
    with client_of(server.url) as client:
        token = holder.token(direct, shared_target)
        client.post(f"{ROOT}/sign-in", data={"csrf": csrf_of(client), "do": "sign_in", "token": token})
        send = partial(visit, client, csrf_of(client))
        matrix.check(direct, holder, requests, NEEDS, send)
