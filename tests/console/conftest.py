"""Chromium, and a plain HTTP client, each signed in to the test's own workspace on a real server."""

import re
import shutil
from contextlib import ExitStack

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 60_000  # for a loaded machine


# Playwright keeps an event loop running on this thread, which would get in other modules' way.
@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=FLAGS) as it,
    ):
        yield it


@pytest.fixture
def token(direct):
    return direct.create_token("ada", ["admin"]).token


@pytest.fixture
def new_page(chromium, server):
    """Opens a browser with no cookies. A script error, or a breach of the content policy, fails the test."""
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def confirm(dialog):
        if dialog.type != "confirm":
            faults.append(f"a script ran: {dialog.message}")
        dialog.accept()

    with ExitStack() as stack:

        def open_page(token=None, **options):
            context = stack.enter_context(chromium.new_context(base_url=server.url, **options))
            context.set_default_timeout(PATIENCE_MS)
            if token:
                context.request.post("/console/sign-in", form=sign_in_form(context.request, token))
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", note)
            page.on("dialog", confirm)
            return page

        yield open_page
    assert faults == []


def csrf_in(html):
    return re.search(r'name="csrf" value="(\w+)"', html)[1]


def sign_in_form(requests, token):
    return {"csrf": csrf_in(requests.get("/console/sign-in").text()), "do": "sign_in", "token": token}


@pytest.fixture
def page(new_page, token):
    return new_page(token)


@pytest.fixture
def press(page):
    """Clicks a button or link that leads to another page, and waits until that page's scripts have run."""

    def press_on(name, within=page):
        button = within.get_by_role("button", name=name, exact=True)
        with page.expect_navigation():
            button.or_(within.get_by_role("link", name=name, exact=True)).first.click()

    return press_on


class Client(httpx2.Client):
    def submit(self, path, do, **fields):
        """Sends a form as the console's own pages would."""
        csrf = csrf_in(self.get("/console/sign-in").text)
        return self.post(path, data={"csrf": csrf, "do": do} | fields)


@pytest.fixture
def new_client(server):
    with ExitStack() as stack:

        def open_client(token=None, url=server.url):
            client = stack.enter_context(Client(base_url=url, timeout=PATIENCE_MS / 1000, trust_env=False))
            if token:
                assert client.submit("/console/sign-in", "sign_in", token=token).status_code == 303
            return client

        yield open_client


@pytest.fixture
def client(new_client, token):
    return new_client(token)


@pytest.fixture
def people(direct):
    """A store with a schema and a sensitive field."""
    properties = {
        "name": {"type": "string"},
        "age": {"type": "integer", "minimum": 0},
        "api_key": {"type": "string", "sensitive": True},
    }
    direct.create_store("people", schema={"type": "object", "properties": properties, "required": ["name"]})
    return direct.store("people")
