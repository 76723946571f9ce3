import asyncio

import pytest

import rowkeep
from rowkeep.engine import read_cache
from rowkeep.model.errors import Unavailable
from rowkeep.model.values import MASK
from tests.support.blocking import blocking
from tests.support.postgres import sql


class Stopwatch:
    """Stands in for the `time` module, so that the cache's time passes only when a test says so."""

    seconds = 1000.0

    def monotonic(self):
        return self.seconds


@pytest.fixture(autouse=True)
def stopwatch(monkeypatch):
    monkeypatch.setattr(read_cache, "time", stopwatch := Stopwatch())
    return stopwatch


@pytest.fixture(params=["sync", "async"])
def here(request, url, secret_key):
    if request.param == "sync":
        opened = rowkeep.open(url, secret_key=secret_key)
    else:
        opened = blocking(rowkeep.open_async(url, secret_key=secret_key))
    with opened as db:
        yield db


@pytest.fixture
def elsewhere(url, secret_key):
    with rowkeep.open(url, secret_key=secret_key) as db:
        yield db


def cached(db, key):
    row = db.store("users").get(key, cached=True)
    return row and row.data


def remove_rows_unnoticed(url):
    """After this, whatever a cached read finds came from memory."""
    sql(url, "DELETE FROM rowkeep.rk_rows")


def test_only_cached_reads_come_from_memory(here, url):
    here.store("users").put("ann", {"n": 1})
    cached(here, "ann")["n"] = "changed by the caller"
    remove_rows_unnoticed(url)
    assert cached(here, "ann") == {"n": 1}
    assert here.store("users").get("ann") is None


def test_a_write_clears_its_own_servers_copy_at_once(here):
    assert cached(here, "ann") is None
    for n in range(3):
        here.store("users").put("ann", {"n": n})
        assert cached(here, "ann") == {"n": n}
    here.delete_store("users")
    assert cached(here, "ann") is None


@pytest.mark.parametrize("history", ["7d", "off"])
def test_a_write_clears_other_servers_copies_in_a_moment(here, elsewhere, stopwatch, history):
    elsewhere.create_store("users", history=history)
    users = elsewhere.store("users")
    assert cached(here, "ann") is None
    for write, data in [
        (lambda: users.put("ann", {"n": 1}), {"n": 1}),
        (lambda: users.increment("ann", "n"), {"n": 2}),
        (lambda: (elsewhere.delete_store("users"), users.put("ann", {"n": 3})), {"n": 3}),
        (lambda: users.delete("ann"), None),
    ]:
        write()
        stopwatch.seconds += 0.11
        assert cached(here, "ann") == data


def test_a_write_leaves_the_copies_of_other_keys(here, elsewhere, url, stopwatch):
    elsewhere.store("users").put("ann", {"n": 1})
    cached(here, "ann")
    remove_rows_unnoticed(url)
    elsewhere.store("users").put("bob", {})
    stopwatch.seconds += 60
    assert cached(here, "ann") == {"n": 1}


def test_a_copy_is_not_served_past_its_deadline_by_the_databases_clock(here, url, stopwatch, monkeypatch):
    monkeypatch.setattr(read_cache, "FRESH_SECONDS", 7200)
    here.store("users").put("ann", {"n": 1}, ttl="1h")
    cached(here, "ann")
    remove_rows_unnoticed(url)
    stopwatch.seconds += 3000
    assert cached(here, "ann") == {"n": 1}
    stopwatch.seconds += 600
    assert cached(here, "ann") is None


def test_a_lapsed_field_is_never_served(url, clock):
    with rowkeep.open(url, clock=clock) as db:
        db.store("users").put("ann", {"name": "Ann"})
        db.store("users").merge("ann", {"code": 7}, field_ttl="1m")
        assert cached(db, "ann") == {"name": "Ann", "code": 7}
        clock.advance(60)
        assert cached(db, "ann") == {"name": "Ann"}


def test_a_cache_that_cannot_hear_from_the_database_is_not_used(here, url, postgres, stopwatch):
    here.store("users").put("ann", {"n": 1})
    cached(here, "ann")
    name = url.rpartition("/")[2]
    sql(postgres.url(), f"DROP DATABASE {name} (FORCE)")
    stopwatch.seconds += 1
    with pytest.raises(Unavailable):
        cached(here, "ann")


def test_a_copy_is_masked_for_each_caller_and_follows_the_schema(here, elsewhere, stopwatch):
    here.store("users").put("ann", {"pin": "1234"})
    assert cached(here.masked(), "ann") == {"pin": "1234"}
    elsewhere.update_store("users", schema={"properties": {"pin": {"type": "string", "sensitive": True}}})
    stopwatch.seconds += 0.11
    assert cached(here, "ann") == {"pin": "1234"}
    assert cached(here.masked(), "ann")["pin"] != "1234"
    assert cached(here, "ann") == {"pin": "1234"}


def test_the_least_recently_used_copies_go_when_the_cache_is_full(url, monkeypatch):
    monkeypatch.setattr(read_cache, "CACHE_BYTES", 35_000)
    with rowkeep.open(url) as db:
        for key in "abcd":
            db.store("users").put(key, {"text": "x" * 10_000})
        for key in "abcad":
            cached(db, key)
        remove_rows_unnoticed(url)
        assert [key for key in "acdb" if cached(db, key)] == ["a", "c", "d"]


def test_reads_that_share_a_query_each_get_their_own_answer(url, clock, secret_key):
    with rowkeep.open(url, clock=clock, secret_key=secret_key) as db:
        db.create_store("users", schema={"properties": {"pin": {"sensitive": True}}})
        for n in range(0, 300, 2):
            db.store("users").put(n, {"pin": n}, ttl="1s" if n % 3 == 0 else "1h")
    clock.advance(2)

    async def read_all():
        async with rowkeep.open_async(url, clock=clock, secret_key=secret_key) as db:
            handles = [db.store("users"), db.masked().store("users")]
            asks = [(handle, n, cached) for n in range(300) for handle in handles for cached in (False, True)]
            found = await asyncio.gather(*(handle.get(n, cached=cached) for handle, n, cached in asks))
        return [row and row.data["pin"] for row in found]

    pins = [[n, n, MASK, MASK] if n % 2 == 0 and n % 3 else [None] * 4 for n in range(300)]
    assert asyncio.run(read_all()) == [pin for four in pins for pin in four]
