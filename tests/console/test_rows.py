"""Browsing, editing and restoring rows, in a browser."""

import re

from playwright.sync_api import expect

from rowkeep import MASK
from rowkeep.console.visit import link

BIG = 9007199254740993


def keys_on(page):
    return page.locator("tbody th")


def fill_store(direct, count):
    direct.transaction(
        [
            {"op": "put", "store": "items", "key": f"item-{n:03}", "data": {"n": n, "zip": f"{n % 3}"}}
            | {"tags": ["even"] * (n % 2 == 0)}
            for n in range(count)
        ]
    )


def test_rows_are_paged_sorted_searched_and_filtered(page, press, direct):
    fill_store(direct, 120)
    page.goto("/console/stores/items")
    press("Next")
    press("Next")
    expect(keys_on(page)).to_have_text([f"item-{n}" for n in range(100, 120)])
    press("Previous")
    expect(keys_on(page).first).to_have_text("item-050")
    press("n")
    press("n")
    expect(keys_on(page).first).to_have_text("item-119")

    page.get_by_label("Tags").fill("even")
    press("Filter")
    press("count all matches")
    expect(page.locator("#rows footer")).to_contain_text("50 of 60 that match")
    page.get_by_label("Field").fill("n")
    page.get_by_label("Test").select_option("lt")
    page.get_by_label("Value").fill("13")
    press("Filter")
    page.get_by_label("Field").fill("zip")
    page.get_by_label("Value").fill("0")  # stored as text
    press("Filter")
    expect(keys_on(page)).to_have_text(["item-012", "item-006", "item-000"])
    page.get_by_role("link", name="tagged even").click()
    expect(keys_on(page)).to_have_count(5)

    press("Clear filters")
    page.get_by_label("Key starts with").fill("item-11")
    press("Filter")
    expect(keys_on(page)).to_have_count(10)
    page.get_by_label("Key starts with").fill("77")
    press("Filter")
    press("Look anywhere in the keys")
    expect(keys_on(page)).to_have_text(["item-077"])


def test_the_browser_follows_writes_and_expiry_and_counts_down(page, people):
    people.put("ada", {"name": "Ada", "age": BIG, "api_key": "hush"}, ttl="50m")
    page.goto("/console/stores/people")
    expect(page.locator("tbody td").filter(has_text=re.compile(f"{BIG}|{MASK}"))).to_have_count(2)
    left = page.locator("[data-left]")
    expect(left).to_have_text(re.compile(r"4\dm \d+s"))
    expect(left).not_to_have_text(left.inner_text())
    page.get_by_role("link", name="ada").focus()
    people.put("abe", {"name": "Abe"})
    expect(keys_on(page)).to_have_text(["abe", "ada"])
    expect(page.locator("#fill")).to_contain_text("2 of 100,000")
    expect(page.get_by_role("link", name="ada")).to_be_focused()
    people.touch("abe", ttl="100ms")
    expect(keys_on(page)).to_have_text(["ada"])


def test_a_row_is_added_and_a_refusal_keeps_what_was_typed(page, press, people):
    page.goto("/console/stores/people")
    press("add one here")
    page.get_by_label("Key", exact=True).fill("01001")
    page.get_by_label("Value of name").fill("007")
    page.get_by_label("Value of age").fill("-1")
    page.get_by_role("button", name="Add field").click()
    page.keyboard.type("langs")
    page.get_by_label("Type of the new field").select_option("json")
    page.get_by_label("Value of the new field").fill('["en"]')
    page.get_by_label("Tags").fill('vip, "a, b"')
    page.get_by_label("Time to live").fill("2h")
    press("Add row")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("age: .* minimum"))
    page.get_by_label("Value of age").fill("36")
    press("Add row")
    row = people.get("01001")
    assert (row.data, row.tags) == ({"name": "007", "age": 36, "langs": ["en"]}, ["a, b", "vip"])
    assert (row.expires_at - row.created_at).total_seconds() == 7200
    assert (row.written_by.workflow, row.written_by.token) == ("console", "ada")


def test_editing_one_field_keeps_the_expiry_the_secrets_and_a_big_integer(page, press, people):
    odd = {
        "crlf": "a\r\nb",
        "lf": "\n x\n",
        "nul": "\0",
        "blank": "",
        "none": None,
        "one": 1.0,
        "deep": [BIG],
    }
    people.put(
        "ada", {"id": BIG, "name": "Ada", "api_key": "hush"} | odd, ttl="1h", tags=[" x", "a,b", "c\nd"]
    )
    before = people.merge("ada", {"code": "1"}, field_ttl="30m").row
    page.goto(link("stores", "people", "row", key="ada"))
    page.get_by_label("Value of name").fill("Ada L.")
    press("Edit as JSON")
    press("Edit as fields")
    press("Save")
    after = people.get("ada")
    assert repr(after.data) == repr(before.data | {"name": "Ada L."})
    for part in ("expires_at", "field_expires_at", "tags", "created_at"):
        assert getattr(after, part) == getattr(before, part)

    page.get_by_label("Value of api_key").focus()
    page.keyboard.type("newer")
    page.get_by_role("button", name="Remove deep").click()
    page.get_by_label("Time to live").fill("forever")
    press("Save")
    last = people.get("ada")
    assert (last.data["api_key"], "deep" in last.data, last.expires_at) == ("newer", False, None)


def test_a_row_that_is_not_an_object_is_edited_as_json(page, press, direct):
    direct.store("cursors").put("mail", [1])
    page.goto("/console/stores/cursors")
    page.get_by_role("cell", name="[1]").click()
    page.get_by_label("Data as JSON").fill(f"[{BIG}]")
    press("Save")
    assert direct.store("cursors").get("mail").data == [BIG]


def test_an_edit_over_a_newer_write_is_caught_and_nothing_typed_is_lost(page, press, people):
    people.put("ada", {"name": "Ada", "age": 36})
    page.goto(link("stores", "people", "row", key="ada"))
    page.get_by_label("Value of name").fill("Mine")
    people.merge("ada", {"age": 37})
    press("Edit as JSON")  # a round trip must not make the form look up to date
    press("Save")
    expect(page.get_by_role("alert")).to_contain_text("Somebody else has changed this row")
    expect(page.locator("del").filter(has_text='"age": 37')).to_be_visible()
    assert people.get("ada").data == {"name": "Ada", "age": 37}
    people.delete("ada")
    press("Save mine over theirs")
    assert people.get("ada") is None
    press("Save mine over theirs")
    assert people.get("ada").data == {"name": "Mine", "age": 36}


def test_history_shows_diffs_and_restores_an_old_secret_too(page, press, people):
    people.put("ada", {"name": "Ada", "api_key": "first"}, tags=["old"])
    ends = people.put("ada", {"name": "Eve", "api_key": "second"}, ttl="1h").row.expires_at
    page.goto(link("stores", "people", "row", key="ada"))
    expect(page.locator(".change").first.locator("del, ins")).to_have_text(
        ['"name": "Ada",', '"name": "Eve",']
    )
    people.merge("ada", {"age": 1})
    press("Restore")
    expect(page.get_by_role("alert")).to_contain_text("nothing was restored")
    press("Restore", page.locator(".change").last)
    row = people.get("ada")
    assert (row.data, row.tags, row.expires_at) == ({"name": "Ada", "api_key": "first"}, ["old"], ends)


def test_a_deleted_row_is_found_in_the_activity_and_brought_back(page, press, people):
    people.put("ada", {"name": "Ada", "api_key": "hush"})
    page.goto(link("stores", "people", "row", key="ada"))
    press("Delete row")
    assert people.get("ada") is None
    press("Activity")
    expect(page.get_by_role("img", name="2 changes in the last 24 hours")).to_be_visible()
    press("ada", page.locator(".change").first)
    press("Restore")
    assert people.get("ada").data == {"name": "Ada", "api_key": "hush"}


def test_ticked_rows_are_deleted_unless_one_has_changed(page, press, direct):
    fill_store(direct, 3)
    items = direct.store("items")
    page.goto("/console/stores/items")
    page.get_by_label("Tick every row").check()
    items.merge("item-001", {"n": 9})
    press("Delete ticked rows")
    expect(page.get_by_role("alert")).to_contain_text("item-001")
    page.get_by_label("Tick item-000").check()
    page.get_by_label("Tick item-002").check()
    press("Delete ticked rows")
    assert [row.key for row in items.scan()] == ["item-001"]


def test_awkward_keys_each_reach_their_own_row(page, press, direct):
    store = direct.store("keys")
    keys = sorted(["a/b", "a%2Fb", "..", "a+b@x.com", "https://x.com/?q=1#x", "客户/😀", "a\r\nb", " a "])
    for key in keys:
        store.put(key, {"seen": "no"})
    for place in range(len(keys)):
        page.goto("/console/stores/keys")
        keys_on(page).nth(place).get_by_role("link").click()
        page.get_by_label("Value of seen").fill(str(place))
        press("Save")
    assert [(row.key, row.data["seen"]) for row in store.scan()] == [(k, str(n)) for n, k in enumerate(keys)]
