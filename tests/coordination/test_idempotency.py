"""Idempotency keys."""

from copy import replace

import pytest

import rowkeep
from tests.coordination.support import whole_feed
from tests.support.expecting import at_once

_PUT = {"op": "put", "store": "things", "key": "new", "data": 1, "if_absent": True}
_COUNT = {"op": "increment", "store": "things", "key": "k", "field": "n"}
CALLS = {
    "put": lambda db, store, token, **key: store.put("new", [1], if_absent=True, **key),
    "merge": lambda db, store, token, **key: store.merge("k", {"big": 2**70}, ttl="1h", **key),
    "increment": lambda db, store, token, **key: store.increment("k", "n", **key),
    "advance": lambda db, store, token, **key: store.advance("k", "n", 5, **key),
    "append": lambda db, store, token, **key: store.append("k", "list", [1], **key),
    "touch": lambda db, store, token, **key: store.touch("k", ttl="1h", **key),
    "delete": lambda db, store, token, **key: store.delete("k", **key),
    "delete_where": lambda db, store, token, **key: store.delete_where(all=True, **key),
    "acquire": lambda db, store, token, **key: store.acquire("k", "1h", wait=1, **key),
    "renew": lambda db, store, token, **key: store.renew("held", token, "1h", **key),
    "release": lambda db, store, token, **key: store.release("held", token, **key),
    "claim": lambda db, store, token, **key: store.claim("1h", wait=1, **key),
    "transaction": lambda db, store, token, **key: db.transaction([_PUT, _COUNT], **key),
    "undo_run": lambda db, store, token, **key: db.undo_run("r-1", **key),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_repeat_gets_the_first_reply_and_changes_nothing(db, store, name):
    db.acting_as(run="r-1").store("things").put("k", {"n": 1})
    token = store.acquire("held", "1h").lease_token
    first = CALLS[name](db, store, token, idempotency_key="once")
    assert first and not first.replayed
    revision = store.put("k", {"n": 100}).row.version
    assert CALLS[name](db, store, token, idempotency_key="once") == replace(first, replayed=True)
    assert whole_feed(store, revision) == []


def test_twenty_simultaneous_repeats_apply_once(connect, direct):
    token = direct.create_token("worker", ["read", "write"]).token
    stores = [connect(token).store("things") for _ in range(2)]
    counts = at_once(20, lambda number: stores[number % 2].increment("k", "n", idempotency_key="once"))
    assert [count.value for count in counts] == [1] * 20
    assert sum(not count.replayed for count in counts) == 1


def test_the_same_key_with_other_arguments_is_refused(db, store):
    store.put("k", {"a": 1, "b": 2}, idempotency_key="once")
    assert store.put("k", {"b": 2, "a": 1}, idempotency_key="once").replayed
    for other in (
        lambda: store.put("k", {"a": True, "b": 2}, idempotency_key="once"),
        lambda: store.merge("k", {"a": 1, "b": 2}, idempotency_key="once"),
        lambda: db.store("others").put("k", {"a": 1, "b": 2}, idempotency_key="once"),
    ):
        with pytest.raises(rowkeep.Invalid, match="other arguments"):
            other()
    assert len(whole_feed(store)) == 1


def test_each_token_has_its_own_keys(connect, direct):
    stores = [connect(direct.create_token(name, ["read", "write"]).token).store("things") for name in "ab"]
    assert [each.increment("k", "n", idempotency_key="once").value for each in stores] == [1, 2]


def test_an_unmet_condition_is_replayed_but_an_error_is_not(store):
    store.put("k", {"n": "text"})
    assert not store.put("k", 1, if_absent=True, idempotency_key="unmet")
    with pytest.raises(rowkeep.Invalid):
        store.increment("k", "n", idempotency_key="error")
    store.delete("k")
    again = store.put("k", 1, if_absent=True, idempotency_key="unmet")
    assert (again.replayed, again.reason, store.get("k")) == (True, "exists", None)
    assert store.increment("k", "n", idempotency_key="error").value == 1


def test_a_key_lasts_24_hours_and_outlives_the_process(timed, target, clock):
    timed.store("things").increment("k", "n", idempotency_key="once")
    with rowkeep.open(target, clock=clock) as later:
        clock.advance(86_399)
        assert later.store("things").increment("k", "n", idempotency_key="once").value == 1
        clock.advance(1)
        assert later.store("things").increment("k", "n", idempotency_key="once").value == 2
