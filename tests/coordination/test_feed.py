"""`changes` and `history`."""

import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rowkeep
from tests.coordination.support import eventually, steps, whole_feed
from tests.support.expecting import at_once, put_all


def test_a_change_has_both_rows_and_its_writer(db):
    store = db.acting_as(workflow="sync", run="r-1").store("things")
    first, second = store.put("k", {"a": 1}).row, store.put("k", {"a": True}).row
    store.delete("k")
    changes = whole_feed(store)
    assert [(each.revision, each.type, each.before, each.after) for each in changes] == [
        (1, "created", None, first),
        (2, "updated", first, second),
        (3, "deleted", second, None),
    ]
    assert (changes[1].at, changes[2].written_by) == (second.updated_at, first.written_by)
    assert store.history("k").changes == changes[::-1]


def test_writes_that_alter_nothing_leave_no_change(db, store):
    store.put("k", {"a": 1, "b": 2})
    store.put("k", {"b": 2, "a": 1})
    store.put("k", 2, if_absent=True)
    store.delete("missing")
    put = {"op": "put", "store": "things", "key": "k", "data": 3}
    assert not db.transaction([put, put | {"if_absent": True}])
    store.touch("k", tags=["new"])
    assert [(each.revision, each.type) for each in whole_feed(store)] == [(1, "created"), (2, "updated")]


def test_history_pages_through_deletions_and_shows_only_its_key(db, store):
    put = {"op": "put", "store": "things", "key": "k"}
    delete = {"op": "delete", "store": "things", "key": "k"}
    for _ in range(2):
        db.transaction([put | {"data": n, "key": key} for n in range(150) for key in ("k", "k2")] + [delete])
    page = store.history("k", limit=70)
    found = page.changes
    while page.cursor:
        page = store.history("k", limit=70, cursor=page.cursor)
        found += page.changes
    assert found == [change for change in whole_feed(store) if change.key == "k"][::-1]
    assert (len(found), store.history("never").changes) == (302, [])


def test_the_cursor_of_an_idle_or_unknown_store_stays_put(db, store):
    assert (store.changes().cursor, store.changes(wait="50ms").changes) == (0, [])
    put_all(db, "things", {"a": 1, "b": 1, "c": 1})
    assert [store.changes(after=after, limit=2).cursor for after in (0, 2, 3)] == [2, 3, 3]


def test_a_cursor_from_a_deleted_store_or_the_future_has_expired(db, store):
    put_all(db, "things", {"a": 1, "b": 1})
    with pytest.raises(rowkeep.CursorExpired):
        store.changes(after=99)
    db.delete_store("things")
    store.put("c", 1)
    with pytest.raises(rowkeep.CursorExpired):
        store.changes(after=1)
    assert steps(whole_feed(store)) == [("created", "c")]


def test_a_reader_who_missed_a_stores_deletion_is_told(db, store):
    cursor = store.put("a", 1).row.version
    db.delete_store("things")
    store.put("b", 1)
    with pytest.raises(rowkeep.CursorExpired):
        store.changes(after=cursor)


def test_a_long_poll_sees_a_write_by_another_process(store, shared_target, workspace):
    script = (
        "import rowkeep, sys; rowkeep.open(sys.argv[1], workspace=sys.argv[2]).store('things').put('k', 1)"
    )
    with subprocess.Popen([sys.executable, "-c", script, shared_target, workspace]):
        assert steps(store.changes(wait=25).changes) == [("created", "k")]


def test_history_needs_its_scope_and_shows_no_rows_without_read(connect, direct):
    direct.store("things").put("k", 1)
    plain = connect(direct.create_token("plain", ["read", "write"]).token).store("things")
    for call in (plain.changes, lambda: plain.history("k")):
        with pytest.raises(rowkeep.Forbidden):
            call()
    blind = connect(direct.create_token("blind", ["history"]).token).store("things")
    assert [(each.key, each.after) for each in whole_feed(blind) + blind.history("k").changes] == [
        ("k", None)
    ] * 2


def write_at_random(store, seed):
    pick = random.Random(seed)
    for step in range(40):
        key, brief = f"k{pick.randrange(12)}", pick.choice(["1ms", "5ms", "30ms"])
        match pick.randrange(7):
            case 0:
                store.put(key, {"by": [seed, step]}, tags=[brief])
            case 1:
                store.put(key, {"by": [seed, step]}, ttl=brief)
            case 2:
                store.merge(key, {f"f{step % 3}": [seed, step]}, field_ttl=brief)
            case 3:
                store.increment(key, "n")
            case 4:
                store.append(key, "list", [seed], ttl=brief)
            case 5:
                store.delete(key)
            case 6:
                store.touch(key, ttl=brief)


def test_replaying_the_feed_rebuilds_the_store_under_concurrent_writes_and_expiry(store, direct):
    def essence(row):
        # A write that alters nothing records its time and writer without a change.
        return row and (row.data, row.tags, row.version, row.created_at, row.expires_at, row.field_expires_at)

    replica, cursor = {}, 0

    def follow():
        nonlocal cursor
        for change in whole_feed(store, cursor):
            cursor += 1
            assert change.revision == cursor
            assert essence(change.before) == replica.pop(change.key, None)
            if change.after:
                replica[change.key] = essence(change.after)

    writers = [store, direct.store("things")]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(at_once, 8, lambda seed: write_at_random(writers[seed % 2], seed))
        while not writing.done():
            follow()
            time.sleep(0.01)
        writing.result()
    store.put("lasting", 1)
    eventually(lambda: not any(row.expires_at or row.field_expires_at for row in store.scan()))
    follow()
    assert replica == {row.key: essence(row) for row in store.scan()}
    assert {change.type for change in whole_feed(store)} == {"created", "updated", "deleted", "expired"}
