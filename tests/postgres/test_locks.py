"""Several servers, each with its own locks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest

import rowkeep
from rowkeep import storage
from rowkeep.engine.engine import Engine
from rowkeep.engine.expiry import STEP_ROWS, sweep_step
from rowkeep.model import limits
from rowkeep.model.errors import Conflict, Unavailable
from rowkeep.storage import stores
from rowkeep.storage.database import Locked
from tests.support.postgres import sql


@contextmanager
def locked(url, slug):
    with psycopg.connect(url) as connection:
        connection.execute("SELECT 1 FROM rowkeep.rk_stores WHERE slug = %s FOR UPDATE", [slug])
        yield


def wait_for_a_waiter(url):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    while not sql(url, waiting):
        pass


def test_waiting_for_one_store_holds_up_no_other_even_with_one_connection(url, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 150)
    with rowkeep.open(f"{url}?pool_size=3") as db, ThreadPoolExecutor() as threads:
        for slug in ("free", "stuck"):
            db.store(slug).put("k", {"n": 0})
        both = [{"op": "increment", "store": slug, "key": "k", "field": "n"} for slug in ("free", "stuck")]
        with locked(url, "stuck"):
            waiting = threads.submit(db.transaction, both)
            wait_for_a_waiter(url)
            assert db.store("free").increment("k", "n").value == 1
            assert db.store("stuck").get("k").data == {"n": 0}
            assert not waiting.done()
        assert [each.value for each in waiting.result().results] == [2, 1]


def test_a_store_that_stays_locked_gives_unavailable(url, monkeypatch):
    with rowkeep.open(url) as db:
        db.store("stuck").put("k", {"n": 0})
        monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 0.5)
        with locked(url, "stuck"), pytest.raises(Unavailable, match="stayed locked") as caught:
            db.store("stuck").increment("k", "n")
        assert not caught.value.details
        assert db.store("stuck").get("k").data == {"n": 0}


def fill_with_expiring_rows(db, slug, count, ttl):
    db.transaction([{"op": "put", "store": slug, "key": n, "data": {}, "ttl": ttl} for n in range(count)])


def test_the_sweep_passes_over_a_locked_store(url, clock):
    with rowkeep.open(url, clock=clock) as db, Engine(url, clock=clock) as engine:
        fill_with_expiring_rows(db, "stuck", STEP_ROWS + 1, "1s")
        fill_with_expiring_rows(db, "free", 3, "2s")
        clock.advance(5)
        with locked(url, "stuck"):
            while sweep_step(engine.core):
                pass
        assert sql(url, "SELECT count(*) FROM rowkeep.rk_rows") == [(STEP_ROWS + 1,)]


def test_servers_that_sweep_together_log_each_expiry_once(url, clock):
    def sweep(_):
        with Engine(url, clock=clock) as engine:
            while sql(url, "SELECT 1 FROM rowkeep.rk_rows LIMIT 1"):
                engine.upkeep.step()

    with rowkeep.open(url, clock=clock) as db, ThreadPoolExecutor() as threads:
        fill_with_expiring_rows(db, "things", 900, "1s")
        clock.advance(5)
        list(threads.map(sweep, range(3)))
        expired = db.store("things").changes(after=900, limit=1000).changes
        assert sorted(int(change.key) for change in expired) == list(range(900))


def test_a_store_that_a_transaction_found_missing_stays_missing(url):
    database = storage.connect(url)
    with database.writing() as first:
        assert stores.lock(first, "default", "new") is None
        with pytest.raises(Locked), database.writing() as second:
            second.wait_briefly()
            stores.lock(second, "default", "new")
    database.close()


def test_of_servers_that_create_the_same_thing_together_one_succeeds(url):
    together, made = threading.Barrier(4), []

    def create(_):
        with rowkeep.open(url) as db:
            for name in ("a", "b", "c"):
                for make in (
                    db.create_workspace,
                    db.create_store,
                    lambda name: db.create_token(name, ["read"]),
                ):
                    together.wait(60)
                    with suppress(Conflict):
                        made.append(make(name))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(create, range(4)))
    assert len(made) == 9
