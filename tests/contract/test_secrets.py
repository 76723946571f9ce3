"""Sensitive fields, as each kind of caller meets them."""

import pytest

from rowkeep import MASK
from tests.support.expecting import BRIEF, outlive, refused

MARK = {"sensitive": True}
SCHEMA = {
    "properties": {
        "pin": MARK | {"maxLength": 12},
        "card": {"properties": {"number": MARK}},
        "codes": MARK | {"type": "array", "items": {"type": "string"}},
    }
}
CLEAR = {"name": "Ada", "pin": "hush-1", "card": {"number": 2**70, "bank": "B"}, "codes": ["hush-2"]}
MASKED = {"name": "Ada", "pin": MASK, "card": {"number": MASK, "bank": "B"}, "codes": MASK}


@pytest.fixture(autouse=True)
def _marked(direct):
    direct.create_store("things", schema=SCHEMA)
    direct.store("things").put("k", CLEAR)


@pytest.fixture
def outsider(connect, direct):
    """A handle with every scope but `secrets`."""
    return connect(direct.create_token("outsider", ["read", "write", "history"]).token)


def test_the_secrets_scope_reads_in_clear(connect, direct):
    row = connect(direct.create_token("insider", ["read", "secrets"]).token).store("things").get("k")
    assert (repr(row.data), row.masked) == (repr(CLEAR), [])


def test_all_others_get_the_mask_in_every_reply(outsider, db):
    assert MASK == "••••••••"
    store = outsider.store("things")
    for row in (
        db.masked().store("things").get("k"),
        store.get("k"),
        store.get_many(["k"])[0],
        store.list().rows[0],
        store.history("k").changes[0].after,
        store.put("k", {}, if_absent=True).row,
        outsider.transaction([{"op": "get", "store": "things", "key": "k"}]).results[0].row,
        store.put("new", CLEAR).row,
        store.touch("k").row,
        store.delete("k").row,
    ):
        assert (row.data, sorted(row.masked)) == (MASKED, ["card.number", "codes", "pin"])


def test_a_secret_may_be_of_any_type(store):
    for value in (None, False, 0, "", {"a": [1]}, "\0"):
        store.put("k", {"pin": value})
        assert repr(store.get("k").data) == repr({"pin": value})


def test_writing_the_mask_back_keeps_the_secret(outsider, store):
    theirs = outsider.store("things")
    version = theirs.get("k").version
    unchanged = theirs.put("k", MASKED)
    assert (unchanged.changed, unchanged.row.version) == (False, version)
    theirs.put("k", MASKED | {"name": "Bea"})
    theirs.merge("k", {"pin": MASK, "card": {"bank": "C"}})
    theirs.append("k", "codes", ["more"])
    changes = {"name": "Bea", "card": {"number": 2**70, "bank": "C"}, "codes": ["hush-2", "more"]}
    assert store.get("k").data == CLEAR | changes


def test_the_mask_is_invalid_where_there_is_no_secret(store):
    store.put("bare", {})
    for key in ("bare", "new"):
        with refused("invalid", "pin"):
            store.merge(key, {"pin": MASK})
    assert store.merge("bare", {"name": MASK}).row.data == {"name": MASK}


def test_a_secret_cannot_be_filtered_sorted_or_indexed(db, store):
    for path in ("pin", "card.number", "card", "pin.inside"):
        for attempt in (
            lambda path: store.list(where={path: "hush-1"}),
            lambda path: store.list(where={"$or": [{"$not": {path: {"$prefix": "h"}}}]}),
            lambda path: store.list(sort=f"-{path}"),
            lambda path: store.delete_where(where={path: "hush-1"}),
            lambda path: db.update_store("things", indexes=[path]),
        ):
            with refused("invalid", "sensitive"):
                attempt(path)
    assert len(store.list(where={"card.bank": "B"}).rows) == 1


def test_a_secret_cannot_be_found_by_comparing(outsider):
    store = outsider.store("things")
    with refused("forbidden"):
        store.increment("k", "card.number", 0, max=2**69)
    with refused("forbidden"):
        store.advance("k", "card.number", 2**69)
    row = {"store": "things", "key": "k"}
    still_the_same = {"op": "touch", **row, "if_version": store.get("k").version}
    wrong, right = (
        outsider.transaction([{"op": "merge", **row, "data": {"pin": guess}}, still_the_same])
        for guess in ("hush-0", "hush-1")
    )
    assert wrong.applied == right.applied


def test_errors_do_not_quote_secrets(db, store):
    for attempt in (
        lambda: store.merge("k", {"pin": "hush-much-too-long", "codes": [{"hush-3": 1}]}),
        lambda: db.update_store("things", schema=SCHEMA | {"anyOf": [{"type": "array"}]}),
        lambda: db.update_store("things", schema={"properties": {"pin": {"type": "integer"}}}),
    ):
        with refused("schema_violation") as caught:
            attempt()
        assert "hush" not in repr((caught.value.message, caught.value.details))


def test_the_mark_is_refused_outside_plain_properties(db):
    inner = {"properties": {"a": MARK}}
    for schema in [
        *(MARK, {"items": MARK}, {"additionalProperties": MARK}, {"patternProperties": {"a": MARK}}),
        *({"allOf": [inner]}, {"$defs": {"x": inner}}, {"properties": {"list": {"items": inner}}}),
        {"properties": {"a": {"sensitive": "true"}}},
        {"properties": {"a": MARK, "b": {"$ref": "#/properties/a"}}},
        {"properties": {"a": MARK, "child": {"$ref": "#"}}},
    ]:
        with refused("invalid", "sensitive"):
            db.create_store("other", schema=schema)


def test_a_property_may_be_named_sensitive_or_hold_dots(db):
    db.create_store("other", schema={"properties": {"sensitive": {"type": "boolean"}, "a.b": MARK}})
    db.store("other").put("k", {"sensitive": True, "a.b": 1, "a": {"b": 2}})
    assert db.masked().store("other").get("k").data == {"sensitive": True, "a.b": MASK, "a": {"b": 2}}


def test_a_secret_expires_with_its_field(store):
    outlive(store.merge("k", {"pin": "brief"}, field_ttl=BRIEF).row.field_expires_at["pin"])
    assert store.get("k").data == {name: value for name, value in CLEAR.items() if name != "pin"}
