"""`undo_run`, and the listing of what a run wrote."""

import pytest

import rowkeep
from tests.coordination.support import steps, whole_feed


@pytest.fixture
def run(db):
    return db.acting_as(workflow="sync", run="r-1")


def named(rows):
    return sorted(row.key for row in rows)


def contents(store):
    return {row.key: (row.data, row.tags, row.expires_at, row.created_at) for row in store.scan()}


def test_an_undo_puts_back_data_tags_and_expiry_as_new_changes(db, store, run):
    store.put("updated", {"n": 1}, tags=["old"], ttl="1h")
    store.put("deleted", 0)
    before = contents(store)
    run.store("things").put("updated", {"n": 2})
    run.store("things").increment("updated", "n")
    run.store("things").delete("deleted")
    run.store("others").put("created", 1)
    cursor = store.changes().cursor
    preview = db.undo_run("r-1", dry_run=True)
    assert whole_feed(store, cursor) == []
    undone = db.undo_run("r-1")
    assert undone == preview
    assert (named(undone.restored), undone.skipped) == (["created", "deleted", "updated"], [])
    assert (contents(store), contents(db.store("others"))) == (before, {})
    assert sorted(steps(whole_feed(store, cursor))) == [("created", "deleted"), ("updated", "updated")]


def test_rows_that_others_wrote_are_skipped_and_named(db, store, run):
    mine = run.store("things")
    store.put("recreated", 0)
    for key in ("since", "between", "removed", "confirmed", "alone"):
        mine.put(key, 1)
    mine.delete("recreated")
    for key in ("since", "between", "recreated"):
        store.put(key, 2)
    store.put("confirmed", 1)
    store.delete("removed")
    mine.put("between", 3)
    undone = db.undo_run("r-1")
    assert named(undone.restored) == ["alone"]
    assert named(undone.skipped) == ["between", "confirmed", "recreated", "removed", "since"]
    assert all(row.reason and row.store == "things" for row in undone.skipped)
    assert {row.key: row.data for row in store.scan()} == {
        "since": 2,
        "between": 3,
        "recreated": 2,
        "confirmed": 1,
    }


def test_a_second_undo_changes_nothing_and_an_undo_can_be_undone(db, store, run):
    store.put("k", "old")
    run.store("things").put("k", "new")
    db.acting_as(run="undo-1").undo_run("r-1")
    assert (db.undo_run("r-1").restored, store.get("k").data) == ([], "old")
    db.undo_run("undo-1")
    assert store.get("k").data == "new"


def test_a_purged_row_or_one_that_the_schema_now_refuses_is_not_put_back(db, store, run):
    store.put("purged", 1)
    store.put("text", "one")
    run.store("things").delete("purged", purge=True)
    run.store("things").put("text", 1)
    db.update_store("things", schema={"type": ["number", "null"]})
    assert named(db.undo_run("r-1").skipped) == ["purged", "text"]
    assert {row.key: row.data for row in store.scan()} == {"text": 1}


def test_a_partly_trimmed_run_is_refused_whole(timed, clock):
    timed.create_store("things", history="1h")
    run = timed.acting_as(run="r-1")
    run.store("kept").put("k", 1)
    run.store("things").put("a", 1)
    clock.advance(3600)
    run.store("things").put("b", 1)
    with pytest.raises(rowkeep.CursorExpired):
        timed.undo_run("r-1")
    assert timed.store("kept").get("k") and timed.store("things").get("b")
    assert not timed.list_run_changes("r-1").complete


def test_an_undo_does_not_revive_a_row_whose_old_deadline_has_passed(timed, clock):
    timed.store("things").put("k", "old", ttl="1m")
    timed.acting_as(run="r-1").store("things").put("k", "new")
    clock.advance(60)
    timed.undo_run("r-1")
    assert timed.store("things").get("k") is None


def test_an_unknown_run_is_not_found(db):
    with pytest.raises(rowkeep.NotFound):
        db.undo_run("never")


def test_an_undo_needs_every_store_of_the_run(connect, direct, run):
    run.store("mine").put("k", 1)
    run.store("theirs").put("k", 1)
    limited = connect(direct.create_token("team", ["admin"], stores=["mine"]).token)
    with pytest.raises(rowkeep.Forbidden):
        limited.undo_run("r-1")
    assert [change.store for change in limited.list_run_changes("r-1").changes] == ["mine"]


def test_a_runs_writes_are_listed_in_pages(db, store, run):
    for key in "ab":
        run.store("things").put(key, 1)
        store.put(key, 2)
        run.store("others").put(key, 1)
    first = db.list_run_changes("r-1", limit=3)
    last = db.list_run_changes("r-1", limit=3, cursor=first.cursor)
    listed = [(change.store, change.key) for change in first.changes + last.changes]
    assert listed == [("others", "a"), ("others", "b"), ("things", "a"), ("things", "b")]
    assert (last.cursor, last.complete) == (None, True)
    assert [(each.run, each.workflow) for each in db.list_runs().runs] == [("r-1", "sync")]
