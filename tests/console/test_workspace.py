"""Signing in, runs, tokens and webhooks, in a browser."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

import rowkeep
from rowkeep.client.local import open_engine
from rowkeep.console import sign_in_link


def test_a_token_signs_in_to_the_page_that_was_asked_for_and_out_again(new_page, token, people):
    page = new_page()
    page.goto("/console/stores/people?prefix=a")
    page.get_by_label("Token").fill("rk_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown, or has been revoked")
    page.get_by_label("Token").fill(f" {token} ")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Key starts with")).to_have_value("a")
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You are signed out.")


def test_the_link_signs_in_one_browser(new_page, server, shared_target):
    with open_engine(shared_target) as engine:
        address = sign_in_link(engine, server.url)
    first, second = new_page(), new_page()
    for page in (first, second, first):
        page.goto(address)
    expect(first.get_by_role("heading", name="Stores", exact=True)).to_be_visible()
    expect(second.get_by_role("alert")).to_contain_text("used already")


def test_an_open_page_gives_way_to_the_sign_in_form_when_its_token_is_revoked(page, direct, people):
    page.goto("/console/stores/people")
    direct.revoke_token("ada")
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()


def test_a_row_leads_to_its_run_which_is_undone_after_a_preview(page, press, direct, people):
    people.put("ada", {"name": "Ada"})
    rename = {"op": "merge", "store": "people", "key": "ada", "data": {"name": "Eve"}}
    nodes = {
        "rename": {"type": "operation", "params": rename, "on_complete": "add"},
        "add": {"type": "operation", "params": rename | {"key": "bob"}},
    }
    run = direct.run_flow({"identifier": "tidy", "start_node": "rename", "nodes": nodes}).run
    people.merge("bob", {"age": 7})
    page.goto("/console/stores/people")
    page.get_by_title(f"Run {run}").click()
    expect(page.get_by_label("Steps").locator("tbody th")).to_have_text(["1. rename", "2. add"])
    expect(page.locator(".change .key")).to_have_text(["ada", "bob"])
    press("Undo this run…")
    expect(page.locator("section", has_text="1 row will be left alone")).to_contain_text("bob")
    expect(page.locator("ins")).to_have_text('"name": "Ada"')
    assert people.get("ada").data == {"name": "Eve"}
    press("Undo now")
    expect(page.get_by_role("status")).to_have_text("Put back 1 row, and skipped 1.")
    assert [row.data for row in people.scan()] == [{"name": "Ada"}, {"name": "Eve", "age": 7}]


def test_an_outside_run_links_to_its_platform(page, press, direct):
    direct.acting_as("fee sync/{run}", "81?x").store("fees").put("a", 1)
    page.goto("/console/workspace")
    page.get_by_label("Address of a run").fill("https://n8n.example/workflow/{workflow}/executions/{run}")
    press("Save")
    for path in ("/console/runs", "/console/run?id=81%3Fx", "/console/stores/fees/row?key=a"):
        page.goto(path)
        expect(page.get_by_role("link", name="Open on its platform")).to_have_attribute(
            "href", "https://n8n.example/workflow/fee%20sync%2F%7Brun%7D/executions/81%3Fx"
        )


def test_a_token_is_shown_once_works_and_is_revoked(page, press, server, direct, people):
    page.goto("/console/stores/people/snippets")
    press("make one for this store")
    page.get_by_label("Name").fill("bot")
    page.get_by_label("write").uncheck()
    press("Create token")
    made = page.get_by_role("status").locator("pre").inner_text()
    with rowkeep.open(server.url, token=made) as db:
        access = db.describe_access()
    assert (access.token, access.scopes, access.stores) == ("bot", ["read"], ["people"])
    press("Tokens")
    assert made not in page.content()
    press("Revoke", page.get_by_role("row", name="bot"))
    assert [each.name for each in direct.list_tokens()] == ["ada"]


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.last = self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status = 500
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_shows_how_its_deliveries_stand(page, press, direct, people, receiver):
    page.goto("/console/webhooks")
    page.get_by_label("URL").fill(f"http://127.0.0.1:{receiver.server_port}/hook")
    press("Create webhook")
    secret = page.get_by_role("status").locator("pre").inner_text()
    people.put("ada", {"name": "Ada"})
    card = page.locator("#webhooks")
    expect(card).to_contain_text("retrying")
    expect(card).to_contain_text("answered 500")
    expect(card).to_contain_text("1 change waiting")
    press("Try again now")
    receiver.status = 200
    expect(card).to_contain_text("up to date")
    assert "Ada" in str(Webhook(secret).verify(*receiver.last))
    press("Delete")
    assert direct.list_webhooks() == []
