"""What callers are told when the network fails around a commit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rowkeep
from rowkeep import storage
from rowkeep.engine.upkeep import Upkeep
from rowkeep.model import limits
from rowkeep.model.errors import Unavailable
from rowkeep.storage.postgres import settings
from tests.postgres.relay import relayed
from tests.support.postgres import running_cluster, sql

COMMIT = b'"n":2'  # the new row, which travels with the commit


@pytest.fixture(autouse=True)
def _no_chores(monkeypatch):
    monkeypatch.setattr(Upkeep, "is_due", lambda self: False)


@pytest.fixture
def relay(postgres, url):
    with relayed(postgres, url) as relay:
        yield relay


@pytest.fixture
def counters(relay):
    with rowkeep.open(relay.url) as db:
        db.store("counters").put("hits", {"n": 1})
        yield db.store("counters")


def test_a_write_takes_three_round_trips_and_a_read_one(relay, counters):
    counters.put("hits", {"n": 5})
    relay.round_trips = 0
    counters.increment("hits", "n")
    assert relay.round_trips == 3
    counters.get("hits")
    assert relay.round_trips == 4


def test_a_write_of_many_rows_takes_three_round_trips_too(relay):
    with rowkeep.open(relay.url) as db:
        for n in range(3):  # the first creates the store, and the second reads its settings
            relay.round_trips = 0
            db.transaction(
                [{"op": "put", "store": "many", "key": key, "data": {"n": n}} for key in range(200)]
            )
    assert relay.round_trips == 3


@pytest.mark.parametrize("how", ["drop request", "drop answer"])
def test_a_write_whose_connection_breaks_at_the_commit_is_applied_once(relay, counters, how):
    relay.fail(how, COMMIT)
    assert counters.increment("hits", "n").value == 2
    assert relay.fault is None
    assert [change.after.data for change in counters.changes().changes] == [{"n": 1}, {"n": 2}]


def test_a_read_whose_connection_breaks_is_tried_again(relay, counters):
    relay.fail("drop request", b"hits")
    assert counters.get("hits").data == {"n": 1}
    assert relay.fault is None


def test_a_commit_that_cannot_be_traced_is_reported_as_unknown_and_its_key_settles_it():
    with (
        running_cluster() as cluster,
        relayed(cluster, cluster.url()) as relay,
        rowkeep.open(relay.url) as db,
    ):
        counters = db.store("counters")
        counters.put("hits", {"n": 1})
        relay.fail("drop answer", COMMIT, meanwhile=cluster.stop)
        with pytest.raises(Unavailable) as caught:
            counters.increment("hits", "n", idempotency_key="once")
        assert caught.value.details == {"outcome": "unknown"}
        cluster.start()
        again = counters.increment("hits", "n", idempotency_key="once")
        assert (again.value, again.replayed) == (2, True)


def test_a_commit_that_no_standby_confirmed_is_not_acknowledged():
    cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    with running_cluster() as cluster, rowkeep.open(cluster.url()) as db, ThreadPoolExecutor() as threads:
        cluster.stop("fast")
        cluster.configure(synchronous_standby_names="absent")
        cluster.start()

        def write_until_it_waits():  # PostgreSQL takes a moment to apply the setting
            for _ in range(10_000):
                db.store("counters").increment("hits", "n")

        writing = threads.submit(write_until_it_waits)
        while not writing.done():
            sql(cluster.url(), cancel)
        assert writing.exception().details == {"outcome": "unknown"}


def test_a_silent_database_gives_unavailable_and_then_service_resumes(relay, counters, monkeypatch):
    with monkeypatch.context() as patch:
        relay.fail("stay silent", b"hits")
        patch.setattr(settings, "SILENCE_SECONDS", 0.2)
        with pytest.raises(Unavailable, match="no answer") as caught:
            counters.get("hits")
    assert "outcome" not in caught.value.details
    assert counters.get("hits").data == {"n": 1}


def test_a_writer_that_froze_halfway_through_sending_loses_its_lock(relay, counters, url, monkeypatch):
    monkeypatch.setattr(limits, "LOCK_WAIT_SECONDS", 150)
    frozen = threading.Event()
    relay.fail("stall request", COMMIT, frozen.set)
    with ThreadPoolExecutor() as threads, rowkeep.open(url) as other:
        thawed = threads.submit(counters.increment, "hits", "n")
        frozen.wait()
        try:
            assert other.store("counters").increment("hits", "n").value == 2
        finally:
            relay.closing.set()
        assert isinstance(thawed.exception(), Unavailable)
        assert other.store("counters").get("hits").data == {"n": 2}


def test_only_a_transaction_that_takes_its_time_outlasts_the_time_limits(url, monkeypatch):
    database = storage.connect(url)
    monkeypatch.setattr(settings, "SILENCE_SECONDS", 2)
    with database.writing() as connection:
        connection.take_its_time()
        assert connection.query("SELECT current_setting('statement_timeout') FROM pg_sleep(2.2)") == [("0",)]
    with pytest.raises(Unavailable, match="no answer"):
        database.query("SELECT 1 FROM pg_sleep(20)")
    database.close()
