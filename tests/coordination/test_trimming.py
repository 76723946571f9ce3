"""What is forgotten, and when."""

import pytest

import rowkeep
from tests.coordination.support import finish_upkeep, lines_in, steps, whole_feed
from tests.support.expecting import put_all


@pytest.mark.parametrize("swept", [False, True])
def test_changes_past_their_age_are_gone_and_their_cursor_has_expired(timed, clock, swept):
    timed.create_store("things", history="1h")
    store = timed.store("things")
    put_all(timed, "things", {"a": 1, "b": 1})
    clock.advance(1800)
    store.put("a", 2)
    clock.advance(1800)
    if swept:
        finish_upkeep(timed)
    assert steps(whole_feed(store)) == steps(whole_feed(store, 2)) == [("updated", "a")]
    assert (len(store.history("a").changes), store.history("b").changes, store.get("b").data) == (1, [], 1)
    with pytest.raises(rowkeep.CursorExpired):
        store.changes(after=1)


def test_history_past_its_size_is_gone_and_its_cursor_has_expired(db, store):
    db.create_store("things", history_bytes=10_000)
    put_all(db, "things", dict.fromkeys(map(str, range(50)), "x" * 1000))
    kept = [change.revision for change in whole_feed(store)]
    assert 5 <= len(kept) <= 10
    assert kept == list(range(kept[0], 51))
    with pytest.raises(rowkeep.CursorExpired) as expired:
        store.changes(after=1)
    assert (expired.value.code, expired.value.details["oldest"]) == ("cursor_expired", kept[0])


def test_turning_history_off_forgets_it_for_good(db, store):
    store.put("k", 1)
    db.update_store("things", history="off")
    store.put("k", 2)
    assert whole_feed(store) == store.history("k").changes == []
    db.update_store("things", history="7d")
    store.put("k", 3)
    assert [change.revision for change in whole_feed(store) + store.history("k").changes] == [3, 3]
    with pytest.raises(rowkeep.CursorExpired):
        store.changes(after=1)


def test_old_changes_replies_and_leases_go_in_small_steps(timed, clock):
    store = timed.store("things")
    for round_number in range(3):
        put_all(timed, "things", dict.fromkeys(map(str, range(1000)), round_number))
    store.claim("1m", limit=1000, idempotency_key="once")
    store.acquire("lasting", "365d")
    clock.advance(8 * 86_400)
    timed.transport.engine.upkeep.step()
    assert 0 < lines_in(timed, "rk_changes") < 3000
    assert 1 < lines_in(timed, "rk_leases") < 1001
    finish_upkeep(timed)
    left = [
        lines_in(timed, f"rk_{table}") for table in ("changes", "replies", "reply_rows", "leases", "rows")
    ]
    assert left == [0, 0, 0, 1, 1000]


def test_a_purge_blanks_the_key_in_history_feed_runs_and_replies(db):
    store = db.acting_as(run="r-1").store("things")
    store.put("k", {"name": "Lovelace"}, tags=["Lovelace"])
    store.delete("k")
    store.merge("k", {"name": "Lovelace"}, idempotency_key="once")
    store.put("other", "Babbage")
    assert store.delete("k", purge=True, idempotency_key="purge").row.data == {"name": "Lovelace"}
    traces = [
        store.history("k"),
        whole_feed(store),
        db.list_run_changes("r-1"),
        store.merge("k", {"name": "Lovelace"}, idempotency_key="once"),
        store.delete("k", purge=True, idempotency_key="purge"),
    ]
    assert "Lovelace" not in repr(traces)
    assert "Babbage" in repr(traces)
    assert [change.type for change in traces[0].changes] == ["deleted", "created"] * 2


def test_a_purge_reaches_a_key_that_is_gone_already_and_spares_later_values(store):
    store.put("k", "Lovelace")
    store.delete("k")
    store.delete("k", purge=True)
    store.put("k", "Babbage")
    assert [change.after.data for change in whole_feed(store) if change.after] == [None, "Babbage"]


def test_a_bulk_delete_purges_too(db, store):
    put_all(db, "things", {"user/1": "Lovelace", "user/2": "Lovelace"})
    assert store.delete_where(prefix="user/", purge=True).deleted == 2
    assert "Lovelace" not in repr(whole_feed(store))
