"""Expiry as a durable event."""

import rowkeep
from tests.coordination.support import finish_upkeep, steps, whole_feed
from tests.support.expecting import at_once, put_all


def test_a_long_poll_gets_an_expiry_with_its_row(store):
    row = store.put("k", {"ticket": 7}, ttl="200ms").row
    (change,) = store.changes(after=row.version, wait=25).changes
    assert (change.type, change.before, change.after) == ("expired", row, None)
    assert change.at >= row.expires_at


def test_a_key_overwritten_before_any_sweep_still_yields_its_expiry(timed, clock):
    store = timed.store("things")
    store.put("k", "old", ttl="1s")
    clock.advance(1)
    assert store.put("k", "new").created
    changes = whole_feed(store)
    assert [change.type for change in changes] == ["created", "expired", "created"]
    assert changes[1].before.data == "old"


def test_a_row_deleted_or_extended_in_time_yields_no_expiry(timed, clock):
    store = timed.store("things")
    put_all(timed, "things", dict.fromkeys(("deleted", "extended", "replaced", "due"), 1), ttl="10s")
    clock.advance(9.999)
    store.delete("deleted")
    store.touch("extended", ttl="1h")
    cursor = store.put("replaced", 2).row.version
    clock.advance(60)
    assert steps(whole_feed(store, cursor)) == [("expired", "due")]


def test_a_failed_transaction_neither_loses_nor_doubles_an_expiry(timed, clock):
    timed.store("things").put("k", 1, ttl="1s")
    clock.advance(1)
    put = {"op": "put", "store": "things", "key": "k", "data": 2}
    assert not timed.transaction([put, put | {"if_absent": True}])
    assert steps(whole_feed(timed.store("things"))) == [("created", "k"), ("expired", "k")]


def test_a_fields_expiry_is_an_update_until_the_last_one_goes(timed, clock):
    store = timed.store("things")
    store.merge("k", {"a": 1}, field_ttl="1s")
    store.merge("k", {"b": 2}, field_ttl="2s")
    clock.advance(1)
    (first,) = whole_feed(store, 2)
    clock.advance(1)
    (last,) = whole_feed(store, 3)
    assert (first.type, first.after.data, last.type, last.before.data) == (
        "updated",
        {"b": 2},
        "expired",
        {"b": 2},
    )


def test_racing_sweepers_readers_and_writers_yield_one_expiry_each(timed, target, clock):
    put_all(timed, "things", dict.fromkeys(map(str, range(600)), 1), ttl="1s")
    clock.advance(1)

    def race(number):
        with rowkeep.open(target, clock=clock) as db:
            finish_upkeep(db) if number % 2 else db.store("things").delete(number)
            db.store("things").changes()

    at_once(6, race)
    assert sorted(steps(whole_feed(timed.store("things"), 600))) == sorted(
        ("expired", str(n)) for n in range(600)
    )


def test_a_debounce_ends_at_its_longest_however_many_messages_come(timed, clock):
    store = timed.store("things")
    for number in range(4):
        store.append("chat", "messages", [number], ttl="5s", max_ttl="10s")
        clock.advance(4)
    clock.advance(1)
    bursts = [change.before.data["messages"] for change in whole_feed(store) if change.type == "expired"]
    assert bursts == [[0, 1, 2], [3]]
