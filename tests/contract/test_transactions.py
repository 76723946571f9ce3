"""Transactions apply in order, and all or none."""

from tests.support.expecting import BRIEF, keys_of, outlive, refused


def op(name, key, store="things", **arguments):
    return {"op": name, "store": store, "key": key, **arguments}


def test_each_operation_sees_those_before_it(db, store):
    outcome = db.transaction(
        [
            op("put", "k", data={"n": 1}),
            op("increment", "k", field="n", by=2),
            op("merge", "k", data={"m": 1}),
            op("advance", "k", field="m", to=5),
            op("append", "log", store="other", field="lines", items=["x"]),
            op("touch", "k", tags=["t"]),
            op("get", "k"),
            op("get", "none"),
            op("delete", "k"),
        ]
    )
    assert (bool(outcome), outcome.failed_at) == (True, None)
    results = outcome.results
    assert (results[0].row.data, results[1].value, results[3].value) == ({"n": 1}, 3, 5)
    assert (results[6].row.data, results[6].row.tags, results[7].found) == ({"n": 3, "m": 5}, ["t"], False)
    assert (store.get("k"), store.list(tags=["t"]).rows) == (None, [])
    assert db.store("other").get("log").data == {"lines": ["x"]}


def test_a_stale_version_changes_nothing_and_names_its_operation(db, store):
    stale = store.put("b", 1).row.version
    row = store.put("b", 2).row
    outcome = db.transaction(
        [
            op("put", "a", store="other", data=1),
            op("put", "b", data=3, if_version=stale),
            op("put", "c", data=1),
        ]
    )
    assert (bool(outcome), outcome.failed_at) == (False, 1)
    assert (outcome.results[1].reason, outcome.results[1].row) == ("version", row)
    assert not outcome.results[0].applied
    assert store.list().rows == [row]
    assert [each.slug for each in db.list_stores()] == ["things"]


def test_a_failed_transaction_leaves_indexes_counts_and_the_feed_alone(db, store):
    db.create_store("things", indexes=["n"])
    store.put("a", {"n": 1}, tags=["old"])
    before = db.describe_store("things")
    moves = [op("put", "a", data={"n": 2}, tags=["new"]), op("put", "b", data={"n": 1})]
    assert db.transaction([*moves, op("increment", "a", field="n", max=2)]).failed_at == 2
    assert keys_of(store.list(where={"n": 1})) == keys_of(store.list(tags=["old"])) == ["a"]
    assert db.describe_store("things") == before
    assert len(store.changes().changes) == 1


def test_an_error_changes_nothing_and_names_its_operation(db, store):
    db.create_store("strict", schema={"type": "object"}, row_cap=1)
    db.store("strict").put("only", {"text": "x"})
    for code, member in [
        ("schema_violation", op("put", "only", store="strict", data=1)),
        ("row_cap", op("put", "more", store="strict", data={})),
        ("invalid", op("increment", "only", store="strict", field="text")),
        ("invalid", op("put", "k", data=1, ttl=0)),
        ("invalid", op("put", "k", data=1, tll=1)),
        ("invalid", op("put", "k", store="no spaces", data=1)),
        ("invalid", {"op": "list", "store": "things"}),
        ("invalid", {"store": "things", "key": "k"}),
        ("invalid", "put"),
        ("too_large", op("get", "k" * 2_001)),
    ]:
        with refused(code, r"operations\[1\]"):
            db.transaction([op("put", "first", data=1), member])
    assert store.get("first") is None


def test_a_delete_makes_room_for_a_later_put(db, store):
    db.create_store("things", row_cap=1)
    store.put("old", 1)
    assert db.transaction([op("delete", "old"), op("put", "new", data=1)])
    assert keys_of(store.list()) == ["new"]


def test_a_slug_and_an_id_name_the_same_store_in_one_transaction(db):
    store_id = db.create_store("things").id
    counts = [op("increment", "k", field="n"), op("increment", "k", store=store_id, field="n")]
    assert [result.value for result in db.transaction(counts).results] == [1, 2]


def test_an_empty_transaction_applies(db):
    outcome = db.transaction([])
    assert (outcome.applied, outcome.results) == (True, [])


def test_a_failed_transaction_shows_no_version_that_it_did_not_commit(db, store):
    store.put("lapsing", {"kept": 1})
    outlive(store.merge("lapsing", {"brief": 1}, field_ttl=BRIEF).row.field_expires_at["brief"])
    store.put("written", 1)
    for first, key in [("other", "lapsing"), ("written", "written")]:
        outcome = db.transaction([op("put", first, data=2), op("put", key, data=3, if_absent=True)])
        assert outcome.results[1].row == store.get(key)
