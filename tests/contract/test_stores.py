"""Stores, their schemas, and workspaces."""

import json

import rowkeep
from tests.support.expecting import put_all, put_expired, refused

PERSON = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer", "maximum": 150},
        "pets": {"type": "array", "items": {"type": "string"}},
        "address": {"properties": {"zip": {"type": "string"}}},
    },
}


def test_a_created_store_has_the_stated_defaults(db):
    info = db.create_store("things")
    assert (info.slug, info.row_cap, info.history, info.row_count) == ("things", 100_000, "7d", 0)
    assert (info.schema, info.default_ttl, info.indexes) == (None, None, [])
    assert db.list_stores() == [db.describe_store("things")] == [info]
    with refused("conflict", "things"):
        db.create_store("things")


def test_an_unknown_store_reads_as_empty_until_a_write_creates_it(db, store):
    assert (store.get("k"), store.get_many(["k"]), store.list(count=True).total) == (None, [None], 0)
    assert not store.touch("k") and not store.delete("k")
    assert store.delete_where(all=True).deleted == 0
    for operation in (db.describe_store, db.update_store, db.delete_store):
        with refused("store_not_found", "things"):
            operation("things")
    store.put("k", 1)
    info = db.describe_store("things")
    assert (info.schema, info.row_cap, info.row_count) == (None, None, 1)


def test_a_store_is_addressed_by_slug_or_id(db, store):
    info = db.create_store("things")
    db.store(info.id).put("k", 1)
    assert store.get("k").data == 1
    assert db.describe_store(info.id).slug == "things"
    db.delete_store(info.id)
    with refused("store_not_found"):
        db.store(info.id).put("k", 1)


def test_slugs_are_case_sensitive_and_plain(db):
    slugs = ["A", "a", "a.b_c-9", "x" * 100]
    for slug in slugs:
        assert db.store(slug).put("k", slug).created
    assert [info.slug for info in db.list_stores()] == slugs
    for slug in ("", "a b", "a/b", "é", "a\n", "..", None, 5):
        with refused("invalid"):
            db.store(slug).put("k", 1)
        with refused("invalid"):
            db.create_store(slug)
    with refused("too_large", "100"):
        db.create_store("x" * 101)


def test_update_store_changes_only_what_is_given(db):
    db.create_store("things", name="Things", schema=PERSON, row_cap=5, default_ttl="1h", indexes=["age"])
    info = db.update_store("things", history="off")
    assert (info.name, info.schema, info.row_cap, info.default_ttl) == ("Things", PERSON, 5, "1h")
    info = db.update_store("things", schema=None, row_cap=None, default_ttl=None)
    assert (info.schema, info.row_cap, info.default_ttl) == (None, None, None)
    assert (info.indexes, info.history) == (["age"], "off")


def test_bad_settings_create_no_store(db):
    for settings in [
        *({"row_cap": 0}, {"row_cap": "5"}, {"default_ttl": 0}, {"history": "long"}, {"rowcap": 5}),
        *({"indexes": "n"}, {"indexes": ["a..b"]}, {"schema": "{}"}, {"schema": {"type": "text"}}),
        *({"schema": {"required": "a"}}, {"schema": {"pattern": "("}}, {"schema": {"$ref": "#/nowhere"}}),
    ]:
        with refused("invalid"):
            db.create_store("things", **settings)
    assert db.list_stores() == []


def test_a_deleted_store_leaves_nothing_to_its_successor(db, store):
    db.create_store("things", schema=PERSON, indexes=["name"])
    store.put("k", {"name": "Ada"}, tags=["t"])
    cursor = store.changes().cursor
    db.delete_store("things")
    assert store.put("other", "no person")
    assert (store.get("k"), store.list(tags=["t"]).rows, store.history("k").changes) == (None, [], [])
    with refused("cursor_expired"):
        store.changes(after=cursor)


def test_a_violation_lists_every_path(db, store):
    db.create_store("things", schema=PERSON)
    with refused("schema_violation") as caught:
        store.put("k", {"age": 1.5, "pets": ["cat", 1], "address": {"zip": 1001}})
    violations = caught.value.details["violations"]
    assert sorted(each["path"] for each in violations) == ["address.zip", "age", "name", "pets.1"]
    assert all(each["message"] for each in violations)
    assert store.get("k") is None


def test_the_schema_checks_the_row_as_it_would_be_stored(db, store):
    db.create_store("things", schema=PERSON)
    store.put("k", {"name": "Ada"})
    row = store.merge("k", {"age": 150}).row
    for write in (
        lambda: store.merge("k", {}, unset=["name"]),
        lambda: store.merge("new", {"age": 1}),
        lambda: store.increment("k", "age"),
        lambda: store.advance("k", "age", 10**30),
        lambda: store.append("k", "pets", [1]),
    ):
        with refused("schema_violation"):
            write()
    assert store.list().rows == [row]


def test_a_reference_is_never_fetched(db, tmp_path):
    (file := tmp_path / "schema.json").write_text(json.dumps({"type": "object"}))
    with refused("invalid"):
        db.create_store("things", schema={"$ref": file.as_uri()})


def test_a_schema_that_existing_rows_would_break_is_refused_and_names_them(db, store):
    put_all(db, "things", {"fine": {"name": "Ada"}, "nameless": {}, "scalar": 1})
    put_expired(store, "expired", 1)
    with refused("schema_violation", "'nameless', 'scalar'") as caught:
        db.update_store("things", schema=PERSON, row_cap=7)
    assert caught.value.details["keys"] == ["nameless", "scalar"]
    assert db.describe_store("things").row_cap is None
    store.delete_where(where={"name": {"$exists": False}})
    assert db.update_store("things", schema=PERSON).schema == PERSON


def test_a_new_schema_binds_other_handles_at_once(direct, store):
    store.put("k", {"name": "Ada"})
    direct.update_store("things", schema=PERSON)
    with refused("schema_violation"):
        store.put("k", 1)


def test_nothing_crosses_between_workspaces(db, store, shared_target, workspace):
    with rowkeep.open(shared_target, workspace=f"{workspace}-other") as other:
        other.acting_as(run="theirs").store("things").put("k", "theirs", tags=["t"])
        other.create_token("theirs", ["read"])
        assert (store.get("k"), store.list(tags=["t"]).rows, store.changes().changes) == (None, [], [])
        assert (db.list_stores(), db.list_runs().runs) == ([], [])
        with refused("store_not_found"):
            db.store(other.describe_store("things").id).get("k")
        with refused("not_found"):
            db.revoke_token("theirs")
        with refused("not_found"):
            db.undo_run("theirs")
        assert store.put("k", "ours").created
        db.delete_store("things")
        assert other.store("things").get("k").data == "theirs"
