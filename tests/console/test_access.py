"""Sessions, the sign-in link, forged forms, scopes and bad input, with no browser to keep them polite."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from rowkeep.client.local import open_engine
from rowkeep.console import sign_in_link
from rowkeep.engine import sessions
from rowkeep.model.errors import Unauthorized
from tests.support.servers import running_server

STORE = "/console/stores/people"


def is_signed_in(client):
    return client.get("/console").status_code == 200


def test_a_stranger_is_sent_to_sign_in_and_can_change_nothing(new_client, people):
    people.put("ada", {"name": "Ada"})
    stranger = new_client()
    for path in ("/console", STORE, f"{STORE}/row?key=ada", f"{STORE}/export", f"{STORE}/revision"):
        assert stranger.get(path).headers["location"].startswith("/console/sign-in?")
    assert stranger.submit(f"{STORE}/row?key=ada", "delete", version=1).status_code == 303
    assert people.get("ada")


def test_the_cookie_is_guarded_and_is_not_the_token(new_client, token):
    cookie = new_client().submit("/console/sign-in", "sign_in", token=token).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Path=/console"} <= set(cookie.split("; "))
    assert token not in cookie
    behind_tls = new_client().get("/console/sign-in", headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"]


def test_signing_in_replaces_a_cookie_that_somebody_may_have_planted(new_client, token):
    victim, planter = new_client(), new_client()
    planter.get("/console/sign-in")
    victim.cookies.update(planter.cookies)
    victim.submit("/console/sign-in", "sign_in", token=token)
    assert is_signed_in(victim)
    assert not is_signed_in(planter)


@pytest.mark.parametrize("wanted", ["//example.com", "https://example.com/console/", "/\\example.com"])
def test_signing_in_never_leads_to_another_site(new_client, token, wanted):
    answer = new_client().submit(f"/console/sign-in?next={wanted}", "sign_in", token=token)
    assert answer.headers["location"] == "/console"


def test_a_session_ends_with_its_token(client, direct):
    assert is_signed_in(client)
    direct.revoke_token("ada")
    assert not is_signed_in(client)


def test_a_copy_of_the_cookie_is_useless_after_signing_out(client, new_client):
    copy = new_client()
    copy.cookies.update(client.cookies)
    assert is_signed_in(copy)
    client.submit("/console", "sign_out")
    assert not is_signed_in(copy)


def test_the_printed_link_signs_in_one_of_many_across_workers_and_servers(
    new_client, server, shared_target, secret_key
):
    with running_server(shared_target, "--workers", "2", env={"ROWKEEP_SECRET_KEY": secret_key}) as other:
        path = re.search(r"/console/enter\S+", other.banner())[0]
        clients = [new_client(url=url) for url in (server.url, other.url) * 6]
        clients[0].head(path)
        with ThreadPoolExecutor(len(clients)) as pool:
            statuses = list(pool.map(lambda each: each.get(path).status_code, clients))
        assert sorted(statuses) == [303] + [401] * 11
        assert sum(map(is_signed_in, clients)) == 1
        assert path not in other.log()


def test_links_and_sessions_expire_and_are_not_each_other(target, clock):
    with open_engine(target, clock=clock) as engine:
        code, late = (sign_in_link(engine, "http://localhost").partition("=")[2] for _ in range(2))
        with pytest.raises(Unauthorized):
            sessions.caller_of(engine, code)
        secret = sessions.start_with_link(engine, code)
        clock.advance(sessions.LINK_SECONDS)
        for spent in (late, secret):
            with pytest.raises(Unauthorized):
                sessions.start_with_link(engine, spent)
        assert "admin" in sessions.caller_of(engine, secret).scopes
        clock.advance(sessions.SESSION_SECONDS)
        with pytest.raises(Unauthorized):
            sessions.caller_of(engine, secret)


def test_a_forged_form_is_refused(client, new_client, token, people):
    people.put("ada", {"name": "Ada"})
    path, form = f"{STORE}/row?key=ada", {"do": "delete", "version": people.get("ada").version}
    others = re.search(r'name="csrf" value="(\w+)"', new_client(token).get("/console").text)[1]
    for csrf in ({}, {"csrf": ""}, {"csrf": "é"}, {"csrf": others}):
        assert client.post(path, data=form | csrf).status_code == 403
    client.headers["Sec-Fetch-Site"] = "same-site"
    assert client.submit(path, **form).status_code == 403
    assert new_client().post("/console/sign-in", data={"do": "sign_in", "token": token}).status_code == 403
    assert people.get("ada")


def test_pages_and_errors_carry_a_strict_policy(client):
    for path in ("/console", "/console/sign-in", "/console/nowhere"):
        headers = client.get(path).headers
        assert "default-src 'none'" in headers["content-security-policy"]
        assert "unsafe" not in headers["content-security-policy"]
        assert headers["cache-control"] == "no-store"


def test_a_reader_can_only_read_its_own_stores(new_client, direct, people):
    version = direct.acting_as("sync", "r-1").store("people").put("ada", {"name": "Ada"}).row.version
    direct.store("payroll").put("ada", 1)
    reader = new_client(direct.create_token("reader", ["read"], ["people"]).token)
    shown = reader.get(STORE).text + reader.get(f"{STORE}/row?key=ada").text
    assert "Ada" in shown
    assert not re.search("payroll|Add row|>Delete|History|Tokens|Settings", shown)
    for path in ("stores/payroll", "stores/payroll/export", "tokens", "webhooks", "workspace", "run?id=r-1"):
        assert reader.get(f"/console/{path}").status_code == 403
    for page in ("activity", "chart.svg", "settings", "new-row"):
        assert reader.get(f"{STORE}/{page}").status_code == 403
    refused = [
        reader.submit(f"{STORE}/row?key=ada", "save", version=version, json='{"name": "Eve"}'),
        reader.submit(f"{STORE}/row?key=ada", "delete", version=version),
        reader.submit(f"{STORE}/row?key=ada", "restore", version=version, revision=version),
        reader.submit(STORE, "delete", row=f'["ada", {version}]'),
        reader.submit(f"{STORE}/settings", "delete", confirm="people"),
        reader.submit(f"{STORE}/transfer", "import_file"),
        reader.submit("/console/run/undo?id=r-1", "undo"),
        reader.submit("/console/tokens", "create", name="wider", scope="admin"),
        reader.submit("/console/workspace", "backup"),
        reader.submit("/console/workspace", "check"),
    ]
    assert [each.status_code for each in refused] == [403] * len(refused)
    assert people.get("ada").version == version


def test_no_page_shows_a_secret_even_to_an_admin(client, direct, people):
    writer = direct.acting_as("sync", "r-1").store("people")
    people.put("ada", {"name": "Ada", "api_key": "canary-one"})
    writer.merge("ada", {"api_key": "canary-two"})
    pages = ("", "/row?key=ada", "/activity", "/snippets", "/export?secrets=true", "/export?format=csv")
    for path in (*(STORE + page for page in pages), "/console/run?id=r-1", "/console/run/undo?id=r-1"):
        answer = client.get(path)
        assert answer.status_code == 200
        assert "canary" not in answer.text
    assert client.get(f"{STORE}?field=api_key&test=prefix&value=c").status_code == 400


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/stores/nobody", 404, "no store"),
        ("/stores/a%20b", 400, "only letters"),
        ("/stores/people?after=junk", 400, "not one that a listing returned"),
        ("/stores/people?field=a..b&test=is&value=1", 400, "empty part"),
        ("/stores/people?field=a&test=near&value=1", 400, "is one of"),
        ("/stores/people?field=$updated_at&test=gt&value=noon", 400, "RFC 3339"),
        ("/stores/people?prefix=%00", 400, "NUL"),
        ("/stores/people/row", 400, "must not be empty"),
        ("/stores/people/row?key=nobody", 404, "no row"),
        ("/stores/people/activity?older=²", 400, "whole number"),
        ("/stores/people/export?format=pdf", 400, "format"),
        ("/run?id=none", 404, "no run"),
        ("/nowhere", 404, "no page"),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(client, people, path, status, cause):
    answer = client.get(f"/console{path}")
    assert (answer.status_code, cause in answer.text) == (status, True)


@pytest.mark.parametrize(
    ("path", "do", "fields", "cause"),
    [
        ("/stores/people/new-row", "save", {"key": "k", "json": "{"}, "not valid JSON"),
        ("/stores/people/new-row", "switch", {"json": "[" * 500 + "]" * 500}, "nested more than"),
        ("/stores/people/new-row", "save", {"key": "k", "json": "1e999"}, "not valid JSON"),
        ("/stores/people/new-row", "save", {"key": "k", "json": "{}", "ttl": "0"}, "100 years"),
        ("/stores/people/new-row", "dance", {}, "no action"),
        ("/stores/people", "delete", {"row": "k"}, "key and a version"),
        ("/stores/people/transfer", "import_file", {}, "a file first"),
        ("/new-store", "save_schema", {"slug": "s", "json": "[]"}, "JSON object"),
        ("/new-store", "save_schema", {"slug": "s", "json": '{"type": 5}'}, "not valid JSON Schema"),
        ("/new-store", "switch", {"json": '{"properties": 5, "required": 1}'}, "stays JSON"),
        ("/new-store", "save_schema", {"slug": "s", "row_cap": "1,5"}, "whole number"),
        ("/new-store", "save_schema", {"name": "客户"}, "a slug"),
        ("/workspace", "save", {"run_url": "javascript:alert({run})"}, "must start with http"),
    ],
)
def test_a_bad_form_names_the_cause_and_changes_nothing(client, direct, people, path, do, fields, cause):
    before = direct.list_stores()
    answer = client.submit(f"/console{path}", do, **fields)
    assert (answer.status_code in (400, 413), cause in answer.text) == (True, True)
    assert direct.list_stores() == before


def test_a_form_that_cannot_be_read_or_is_too_large_is_refused(client):
    broken = client.post("/console/tokens", content=b"x", headers={"Content-Type": "multipart/form-data"})
    assert broken.status_code == 400
    assert client.post("/console/sign-in", data={"token": "x" * 20_000}).status_code == 413
