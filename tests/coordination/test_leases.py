"""Leases and `lock()`."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import rowkeep
from tests.coordination.support import eventually, whole_feed
from tests.support.expecting import at_once


def test_one_of_twenty_gets_the_lease_on_a_key_without_a_row(store):
    leases = at_once(20, lambda _: store.acquire("k", "1h"))
    (won,) = filter(None, leases)
    assert won.lease_token and won.lease_expires_at.tzinfo and won.row is None
    assert all(not each.lease_token and 0 < each.retry_after <= 3600 for each in leases if not each)
    assert store.get("k") is None


def test_a_lease_is_advisory_and_changes_neither_version_nor_feed(store):
    row = store.put("k", 1).row
    lease = store.acquire("k", "1h")
    assert lease.row == row
    assert store.renew("k", lease.lease_token, "2h")
    assert (store.get("k"), len(whole_feed(store))) == (row, 1)
    assert store.put("k", 2) and store.delete("k")
    assert not store.acquire("k", "1h")
    assert store.release("k", lease.lease_token)
    assert not store.release("k", lease.lease_token)
    assert store.acquire("k", "1h")


def test_once_a_lease_has_lapsed_and_been_taken_its_old_holder_can_do_nothing(store):
    store.put("k", {"n": 1})
    old = store.acquire("k", "50ms").lease_token
    new = store.acquire("k", "1h", wait=25).lease_token
    assert new not in (old, None)
    assert not store.renew("k", old, "1h")
    assert not store.release("k", old)
    for write in (
        store.put("k", 2, lease_token=old),
        store.merge("k", {"n": 2}, lease_token=old),
        store.increment("k", "n", lease_token=old),
        store.advance("k", "n", 9, lease_token=old),
        store.append("k", "list", [1], lease_token=old),
        store.touch("k", ttl=1, lease_token=old),
        store.delete("k", lease_token=old, release=True),
    ):
        assert (write.applied, write.reason, write.row.data) == (False, "lease", {"n": 1})
    assert store.put("k", 2, lease_token=new)


def test_a_lease_token_works_only_on_its_own_key_and_store(db, store):
    token = store.acquire("k", "1h").lease_token
    assert store.put("other", 1, lease_token=token).reason == "lease"
    assert db.store("others").put("k", 1, lease_token=token).reason == "lease"


def test_a_write_releases_its_lease_only_if_it_applies(store):
    token = store.acquire("k", "1h").lease_token
    assert not store.put("k", 1, if_exists=True, lease_token=token, release=True)
    assert not store.acquire("k", "1h")
    assert store.put("k", 1, lease_token=token, release=True)
    assert store.acquire("k", "1h")


def test_a_release_with_a_delay_keeps_everyone_out(store):
    token = store.acquire("k", "1m").lease_token
    assert store.release("k", token, delay="1h")
    assert store.acquire("k", "1m").retry_after > 3000
    assert not store.renew("k", token, "1m")


@pytest.mark.parametrize("guard", [{"op": "renew", "lease": "1h"}, {"op": "release"}])
def test_a_lease_in_a_transaction_guards_other_keys(db, store, guard):
    def guarded(token):
        write = {"op": "increment", "store": "totals", "key": "t", "field": "n"}
        return db.transaction([write, guard | {"store": "things", "key": "k", "lease_token": token}])

    token = store.acquire("k", "1h").lease_token
    assert guarded("stale").failed_at == 1
    assert guarded(token)
    assert db.store("totals").get("t").data == {"n": 1}


def test_a_transaction_takes_several_leases_or_none(db, store):
    store.acquire("b", "1h")
    both = db.transaction([{"op": "acquire", "store": "things", "key": key, "lease": "1h"} for key in "ab"])
    assert (both.failed_at, both.results[0].lease_token) == (1, None)
    assert store.acquire("a", "1h")


def test_a_waiter_gets_the_lease_that_another_handle_releases(store, direct):
    token = direct.store("things").acquire("k", "1h").lease_token
    assert not store.acquire("k", "1h", wait="50ms")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(store.acquire, "k", "1h", wait=25)
        time.sleep(0.1)
        direct.store("things").release("k", token)
        assert waiting.result()


@pytest.mark.parametrize(
    "arguments", [{"lease": 0}, {"lease": "forever"}, {"lease": None}, {"lease": 1, "wait": 26}], ids=str
)
def test_a_senseless_lease_is_refused(store, arguments):
    with pytest.raises(rowkeep.Invalid):
        store.acquire("k", **arguments)


def test_a_lease_ends_exactly_at_its_deadline(timed, clock):
    store = timed.store("things")
    lease = store.acquire("k", "10s")
    assert lease.lease_expires_at == clock.now + timedelta(seconds=10)
    clock.advance(9.999)
    assert store.renew("k", lease.lease_token, "5s")
    clock.advance(4.999)
    assert store.acquire("k", "1s").retry_after == 0.001
    clock.advance(0.001)
    assert not store.renew("k", lease.lease_token, "5s")
    assert store.acquire("k", "1s")


def test_twenty_lock_holders_never_overlap(store):
    def add(_):
        with store.lock("k", "10m") as held:
            assert store.put("k", (held.row.data if held.row else 0) + 1, lease_token=held.lease_token)

    at_once(20, add)
    assert store.get("k").data == 20


def test_a_lock_is_released_when_its_block_raises(store):
    with pytest.raises(ZeroDivisionError), store.lock("k", "1h"):
        raise ZeroDivisionError
    assert store.acquire("k", "1h")


def test_a_lock_gives_up_after_its_wait(store):
    store.acquire("k", "1h")
    with pytest.raises(rowkeep.LockTimeout), store.lock("k", wait="50ms"):
        pytest.fail("the block ran without the lock")


def test_a_lock_whose_lease_was_lost_raises(store):
    with pytest.raises(rowkeep.LeaseLost), store.lock("k", "1h") as held:
        store.release("k", held.lease_token)


def test_a_lock_renews_itself_and_leaves_no_thread(timed, clock):
    store = timed.store("things")
    with store.lock("k", "300ms"):
        for _ in range(3):
            clock.advance(0.2)
            eventually(lambda: store.acquire("k", "1s").retry_after == 0.3)
    assert "rowkeep-lock" not in [thread.name for thread in threading.enumerate()]
