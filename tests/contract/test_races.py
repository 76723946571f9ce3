"""Many threads on one handle."""

import rowkeep
from tests.support.expecting import at_once, put_expired


def test_one_of_50_clients_wins_a_new_or_just_expired_key(store):
    put_expired(store, "expired", "old")
    for key in ("new", "expired"):
        replies = at_once(50, lambda number, key=key: store.put(key, number, if_absent=True))
        (winner,) = filter(None, replies)
        assert [reply.row for reply in replies] == [winner.row] * 50


def test_1000_concurrent_increments_answer_each_number_once(store):
    replies = at_once(20, lambda _: [store.increment("k", "n").value for _ in range(50)])
    assert sorted(value for values in replies for value in values) == list(range(1, 1_001))
    assert store.get("k").data == {"n": 1_000}


def test_30_clients_can_write_one_new_key_in_one_new_store(connect):
    handles = [connect() for _ in range(3)]
    replies = at_once(30, lambda number: handles[number % 3].store("things").put("k", number))
    assert all(replies)
    assert sum(reply.created for reply in replies) == 1


def test_appends_that_race_with_deletes_are_each_seen_once(store):
    def work(number):
        if number < 10:
            assert all(store.append("k", "items", [number * 10 + each]) for each in range(10))
            return []
        return [store.delete("k") for _ in range(15)]

    taken = [reply for replies in at_once(12, work) for reply in replies] + [store.delete("k")]
    assert sorted(item for reply in taken if reply for item in reply.row.data["items"]) == list(range(100))


def test_the_cap_is_exact_and_a_refusal_takes_no_neighbour_along(db, store):
    db.create_store("things", row_cap=10)

    def work(number):
        try:
            return store.put(number, 1).applied
        except rowkeep.RowCap:
            return False

    applied = at_once(30, work)
    assert applied == [row is not None for row in store.get_many(list(range(30)))]
    assert sum(applied) == 10


def test_transactions_over_two_stores_in_opposite_orders_all_apply(db):
    def work(number):
        slugs = ("a", "b") if number % 2 else ("b", "a")
        counts = [{"op": "increment", "store": slug, "key": "k", "field": "n"} for slug in slugs]
        return [[result.value for result in db.transaction(counts).results] for _ in range(5)]

    pairs = sorted(pair for pairs in at_once(8, work) for pair in pairs)
    assert pairs == [[count, count] for count in range(1, 41)]
