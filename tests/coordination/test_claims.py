"""`claim`: a work queue."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rowkeep
from tests.support.expecting import at_once, put_all


def keys(answer):
    return [claim.row.key for claim in answer.claims]


def test_twenty_workers_get_each_row_once(db, store):
    put_all(db, "things", {f"{number:03}": number for number in range(100)})

    def work(number):
        done = []
        while claims := store.claim("1h", limit=1 + number % 3).claims:
            for claim in claims:
                assert store.delete(claim.row.key, lease_token=claim.lease_token, release=True)
                done.append(claim.row.data)
        return done

    assert sorted(job for done in at_once(20, work) for job in done) == list(range(100))


@pytest.mark.parametrize("indexes", [[], ["status", "priority"]], ids=["scanned", "indexed"])
def test_a_claim_follows_its_selection_and_skips_leased_rows(db, store, indexes):
    db.create_store("things", indexes=indexes)
    for priority in range(5):
        store.put(f"job/{priority}", {"status": "new", "priority": priority}, tags=["eu"])
    store.put("job/done", {"status": "done", "priority": 9}, tags=["eu"])
    store.put("job/untagged", {"status": "new", "priority": 9})
    store.put("other", {"status": "new", "priority": 9}, tags=["eu"])
    store.acquire("job/3", "1h")
    wanted = {"prefix": "job/", "tags": ["eu"], "where": {"status": "new"}, "sort": "-priority", "limit": 3}
    assert [keys(store.claim("1h", **wanted)) for _ in range(3)] == [
        ["job/4", "job/2", "job/1"],
        ["job/0"],
        [],
    ]


def test_a_free_row_is_found_behind_hundreds_of_leased_ones(db, store):
    put_all(db, "things", {f"{number:03}": number for number in range(301)})
    assert len(store.claim("1h", limit=300).claims) == 300
    assert keys(store.claim("1h", limit=5)) == ["300"]


def test_attempts_count_claims_since_the_row_was_last_put(store):
    def attempt():
        (claim,) = store.claim("1h").claims
        store.release("k", claim.lease_token)
        return claim.attempt

    version = store.put("k", {"n": 1}).row.version
    assert [attempt(), attempt(), store.get("k").version] == [1, 2, version]
    store.merge("k", {"error": "timeout"})
    assert attempt() == 3
    store.put("k", {"n": 1, "error": "timeout"})
    assert attempt() == 1


def test_a_dead_workers_row_goes_to_a_waiting_one(store):
    store.put("k", 1)
    store.claim("100ms")
    assert [claim.attempt for claim in store.claim("1h", wait=25).claims] == [2]


def test_a_worker_waiting_on_an_unknown_store_gets_its_first_row(store, direct):
    assert not store.claim("1h", wait="50ms")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(store.claim, "1h", wait=25)
        time.sleep(0.1)
        direct.store("things").put("k", 1)
        assert keys(waiting.result()) == ["k"]


def test_delayed_and_expired_rows_are_not_claimed(timed, clock):
    store = timed.store("things")
    store.put("delayed", 1)
    store.release("delayed", store.claim("1h").claims[0].lease_token, delay="10s")
    store.put("expired", 1, ttl="5s")
    clock.advance(9.999)
    assert not store.claim("1h")
    clock.advance(0.001)
    assert keys(store.claim("1h", limit=2)) == ["delayed"]


def test_a_token_that_cannot_read_claims_nothing(connect, direct):
    direct.store("things").put("k", 1)
    with pytest.raises(rowkeep.Forbidden):
        connect(direct.create_token("blind", ["write"]).token).store("things").claim("1h")
    assert direct.store("things").claim("1h")
