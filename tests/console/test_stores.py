"""Creating and setting up stores, snippets, and data in and out, in a browser."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import rowkeep


def test_a_store_is_created_with_the_field_editor(page, press, direct):
    page.goto("/console")
    press("Create one")
    page.get_by_label("Name", exact=True).fill("County fees")
    page.get_by_label("Field name").fill("cents")
    page.get_by_label("Type").select_option("integer")
    page.get_by_label("Required").check()
    page.get_by_role("button", name="Add field").click()
    page.keyboard.type("login ")
    page.get_by_label("Sensitive").last.check()
    page.get_by_label("Row cap").fill("10")
    press("Edit as JSON Schema")
    press("Edit as fields")
    press("Create store")
    info = direct.describe_store("county-fees")
    assert (info.name, info.row_cap) == ("County fees", 10)
    assert info.schema == {
        "type": "object",
        "properties": {"cents": {"type": "integer"}, "login": {"type": "string", "sensitive": True}},
        "required": ["cents"],
    }
    direct.store("county-fees").put("41051", {"cents": 1})
    page.goto("/console")
    expect(page.locator(".tiles")).to_contain_text("1 of 10 rows")
    expect(page.get_by_alt_text("Changes in the last 24 hours")).not_to_have_js_property("naturalWidth", 0)


def test_a_raw_schema_is_never_flattened_and_rows_that_break_it_are_named(page, press, direct):
    direct.store("things").put("small", {"n": 1})
    page.goto("/console/stores/things/settings")
    press("Edit as JSON Schema")
    page.get_by_label("JSON Schema").fill('{"properties": {"n": {"minimum": 5}}}')
    press("Edit as fields")
    expect(page.get_by_role("alert")).to_contain_text("stays JSON")
    press("Save schema")
    expect(page.get_by_role("alert")).to_contain_text("Row small, n:")
    direct.store("things").delete("small")
    press("Save schema")
    assert direct.describe_store("things").schema == {"properties": {"n": {"minimum": 5}}}


def test_taking_the_mark_off_a_secret_needs_a_second_yes(page, press, direct):
    direct.create_store("logins", schema={"properties": {"pin": {"sensitive": True}}})
    page.goto("/console/stores/logins/settings")
    page.get_by_label("Field name").fill("code")
    press("Save schema")
    assert direct.describe_store("logins").sensitive == ["pin"]
    page.get_by_label("Decrypt pin").check()
    press("Save schema")
    assert direct.describe_store("logins").sensitive == ["code"]
    direct.update_store("logins", schema={"required": ["code"]})
    press("Save schema")
    expect(page.get_by_role("alert")).to_contain_text("Somebody else has changed the schema")


def test_settings_are_changed_and_a_store_is_deleted_only_by_name(page, press, direct, people):
    page.goto("/console/stores/people/settings")
    for label, text in {
        "Row cap": "",
        "Default time": "24h",
        "Indexes": "age, name",
        "Keep history": "off",
    }.items():
        page.get_by_label(label).fill(text)
    press("Save settings")
    info = direct.describe_store("people")
    assert (info.row_cap, info.default_ttl, info.indexes, info.history) == (
        None,
        "24h",
        ["age", "name"],
        "off",
    )
    assert info.sensitive == ["api_key"]
    page.get_by_label("to confirm").fill("yes")
    press("Delete store")
    assert direct.list_stores()
    page.get_by_label("to confirm").fill("people")
    press("Delete store")
    assert direct.list_stores() == []


@pytest.mark.parametrize(
    ("title", "command"),
    [
        ("curl", ["sh", "-ec"]),
        ("Python", [sys.executable, "-c"]),
        ("JavaScript", ["node", "--input-type=module", "-e"]),
        ("Command line", ["sh", "-ec"]),
    ],
)
def test_a_copied_snippet_runs(new_page, token, direct, title, command):
    if not shutil.which("curl" if title == "curl" else command[0]):
        pytest.skip(f"nothing here runs {title}")
    name = 'it\'s $(exit 1) `x` "n"'
    direct.create_store("-odd", schema={"properties": {name: {"type": "boolean"}}, "required": [name]})
    page = new_page(token, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/console/stores/-odd/snippets")
    page.get_by_role("region", name=title).get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    code = page.evaluate("navigator.clipboard.readText()")
    subprocess.run([*command, code], check=True, env={"PATH": path, "ROWKEEP_TOKEN": token})
    assert direct.store("-odd").get("example").data == {name: True}


def choose(page, content, name="people.csv"):
    page.get_by_label("File", exact=True).set_input_files({"name": name, "mimeType": "", "buffer": content})


def test_a_file_is_refused_by_line_then_previewed_and_imported(page, people):
    page.goto("/console/stores/people/transfer")
    choose(page, b"Code,name,age\n01001,Ada,36\n01002,Bob,-1\n")
    page.get_by_label("Key column").fill("code")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("alert")).to_contain_text("Line 3")
    choose(page, "Code;name;age\r\n01001;Zoë;36\r\n01002;007;1\r\n".encode("utf-16"))
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#outcome")).to_contain_text("2 new")
    assert people.list().rows == []
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#outcome")).to_contain_text("Imported 2 rows")
    assert [(row.key, row.data["name"]) for row in people.scan()] == [("01001", "Zoë"), ("01002", "007")]


def download(page, name):
    with page.expect_download() as pending:
        page.get_by_text(name).click()
    return pending.value


@pytest.mark.parametrize("kind", ["JSON Lines", "CSV"])
def test_an_export_is_masked_and_imports_again_without_harm(page, people, kind):
    data = {"name": "=1+1", "age": 36, "api_key": "hush"}
    people.put("ada", data)
    page.goto("/console/stores/people/transfer")
    file = download(page, f"Download {kind}")
    assert b"hush" not in file.path().read_bytes()
    people.merge("ada", {"age": 99})
    choose(page, file.path().read_bytes(), file.suggested_filename)
    page.get_by_role("button", name="Import").click()
    expect(page.locator("#outcome")).to_contain_text("1 updated")
    assert people.get("ada").data == data


def test_the_matches_of_a_filter_can_be_downloaded(page, people):
    people.put("ada", {"name": "Ada", "age": 36})
    people.put("bob", {"name": "Bob", "age": 7})
    page.goto("/console/stores/people?field=age&test=gt&value=18")
    text = download(page, "Download the matches").path().read_text()
    assert ("Ada" in text, "Bob" in text) == (True, False)


def test_the_workspace_is_checked_and_its_backup_restores(
    page, press, people, workspace, secret_key, tmp_path
):
    people.put("ada", {"name": "Ada", "api_key": "hush"})
    page.goto("/console/workspace")
    press("Run the check")
    expect(page.get_by_role("status")).to_contain_text("All is well. It read 1 store, 1 row")
    rowkeep.restore(download(page, "Download a backup").path(), str(tmp_path / "copy.db"))
    with rowkeep.open(str(tmp_path / "copy.db"), workspace=workspace, secret_key=secret_key) as copy:
        assert copy.store("people").get("ada").data["api_key"] == "hush"
