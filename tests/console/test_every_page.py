"""What must hold on every page: users' text stays text, and it suits keyboards, phones and the dark."""

import pytest
from playwright.sync_api import expect

from rowkeep.console.visit import link

MARKUP = "\"'></textarea></title><x-evil onclick=alert(1)>{{7*7}}"
TABS = ("activity", "snippets", "transfer", "settings", "new-row")
UNNAMED_CONTROLS = """[...document.querySelectorAll("input:not([type=hidden]), select, textarea, button, a")]
    .filter((it) => !(it.ariaLabel || it.labels?.length || it.ariaHidden))
    .filter((it) => !(it.matches("a, button") && it.textContent.trim()))
    .map((it) => it.outerHTML)"""


@pytest.fixture
def pages_with_markup(direct):
    """Every page, with markup wherever a user's text can go."""
    direct.create_store("s", name=MARKUP, schema={"properties": {MARKUP: {"type": "string"}}})
    direct.create_token(MARKUP, ["read"])
    direct.update_workspace(f"https://example.com/{MARKUP}/{{run}}")
    store = direct.acting_as(MARKUP, MARKUP).store("s")
    store.put(MARKUP, {MARKUP: "x" * 300}, ttl="1h")
    store.put(MARKUP, {MARKUP: MARKUP, "more" + MARKUP: [MARKUP]}, tags=[MARKUP])
    return [
        link(),
        link("stores", "s"),
        link("stores", "s", prefix=MARKUP, tag=MARKUP, field=MARKUP, test="is", value=MARKUP, sort=MARKUP),
        link("stores", "s", "row", key=MARKUP),
        link("stores", "s", "row", key="no" + MARKUP),
        *(link("stores", "s", tab) for tab in TABS),
        link("run", id=MARKUP),
        link("run", "undo", id=MARKUP),
        *map(link, ("runs", "tokens", "webhooks", "workspace", "new-store")),
        link("sign-in", next=MARKUP),
    ]


def test_markup_stays_text_and_every_page_fits_a_phone(new_page, token, pages_with_markup):
    page = new_page(token, viewport={"width": 360, "height": 740})
    for address in pages_with_markup:
        assert page.goto(address).status in (200, 404), address
        assert page.locator("x-evil, [onclick]").count() == 0, address
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.evaluate(UNNAMED_CONTROLS) == [], address
    page.goto(link("stores", "s"))
    expect(page.locator("h1, tbody th, td.text")).to_have_text([MARKUP] * 3)
    page.goto(link("stores", "s", "row", key=MARKUP))
    expect(page.locator("textarea").first).to_have_value(MARKUP)


def test_markup_stays_text_when_it_arrives_live(page, direct):
    direct.create_store("s")
    page.goto(link("stores", "s"))
    direct.store("s").put(MARKUP, {MARKUP: MARKUP})
    expect(page.locator("tbody th, td.text")).to_have_text([MARKUP] * 2)
    assert page.locator("x-evil").count() == 0


def test_empty_pages_say_what_to_do_next(page, direct):
    for address, advice in {"": "rowkeep put", "/runs": "Run a flow", "/webhooks": "Create a store"}.items():
        page.goto(f"/console{address}")
        expect(page.locator(".empty")).to_contain_text(advice)
    direct.create_store("s")
    for address, advice in {"": "Copy a snippet", "/activity": "Write a row"}.items():
        page.goto(f"/console/stores/s{address}")
        expect(page.locator(".empty")).to_contain_text(advice)


def test_the_colours_follow_the_system(page):
    page.goto(link())
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(246, 247, 249)")
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", "rgb(17, 20, 24)")


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            return
    pytest.fail(f"the keyboard cannot reach {target}")


def test_a_row_is_found_and_edited_by_keyboard_alone(page, people):
    def enter(keys="Enter"):
        with page.expect_navigation():
            page.keyboard.press(keys)

    people.put("ada", {"name": "Ada"})
    people.put("bob", {"name": "Bob"})
    page.goto(link())
    tab_to(page, page.get_by_role("main").get_by_role("link", name="people"))
    enter()
    page.keyboard.type("/b")
    enter()
    tab_to(page, page.locator("tbody th a"))
    enter()
    tab_to(page, page.get_by_label("Value of age"))
    page.keyboard.type("7")
    enter("Control+Enter")
    tab_to(page, page.get_by_label("Tags"))
    page.keyboard.type("vip")
    enter()
    assert (people.get("bob").data, people.get("bob").tags) == ({"name": "Bob", "age": 7}, ["vip"])


def test_a_row_can_be_added_without_any_script(new_page, token, people):
    page = new_page(token, java_script_enabled=False)
    page.goto(link("stores", "people", "new-row"))
    page.get_by_label("Key", exact=True).fill("ada")
    page.get_by_label("Value of name").fill("Ada")
    page.get_by_role("button", name="Add row").click()
    expect(page.get_by_role("status")).to_have_text("Row added.")
    assert people.get("ada").data == {"name": "Ada"}
