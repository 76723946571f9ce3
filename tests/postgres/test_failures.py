"""Three servers under load, while one thing after another fails."""

import os
import signal
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx2
import pytest

import rowkeep
from tests.support.postgres import running_cluster, sql
from tests.support.servers import running_server

LONGEST_WAIT_SECONDS = 70  # past every time limit in docs/deployment.md


class Load:
    """Callers that put new keys and count them in one transaction, and a follower of the feed."""

    def __init__(self, servers):
        self.servers = servers
        self.acknowledged = {}  # key to version
        self.refused, self.in_doubt = set(), set()
        self.successes = [0] * len(servers)
        self.followed = []
        self.stopping = threading.Event()
        self.workers = []

    def _client(self, number):
        headers = {"Authorization": f"Bearer {self.servers[number].token}"}
        return httpx2.Client(base_url=self.servers[number].url, headers=headers, timeout=LONGEST_WAIT_SECONDS)

    def write(self, number):
        with self._client(number) as client:
            while not self.stopping.wait(0.005):
                key = uuid.uuid4().hex
                operations = [
                    {"op": "put", "store": "log", "key": key, "data": {}},
                    {"op": "increment", "store": "totals", "key": "log", "field": "n"},
                ]
                try:
                    response = client.post("/v1/transaction", json={"operations": operations})
                except httpx2.NetworkError, httpx2.RemoteProtocolError:
                    self.in_doubt.add(key)
                    assert self.servers[number].process.wait(60) == -signal.SIGKILL
                    return
                if response.is_success:
                    self.acknowledged[key] = response.json()["results"][0]["row"]["version"]
                    self.successes[number] += 1
                else:
                    assert (response.status_code, response.json()["code"]) == (503, "unavailable")
                    (self.in_doubt if '"unknown"' in response.text else self.refused).add(key)

    def follow(self):
        with self._client(-1) as client:
            while not self.stopping.wait(0.02):
                after = self.followed[-1][0] if self.followed else 0
                response = client.post("/v1/stores/log/changes", json={"after": after, "limit": 1000})
                assert response.status_code in (200, 503)
                if response.is_success:
                    self.followed += [(each["revision"], each["key"]) for each in response.json()["changes"]]

    def wait_until(self, condition):
        while not condition():
            for worker in self.workers:
                if worker.done():
                    worker.result()
            time.sleep(0.02)

    def wait_for_writes(self, *numbers):
        """Until each of these servers has acknowledged some more."""
        wanted = {number: self.successes[number] + 20 for number in numbers}
        self.wait_until(lambda: all(self.successes[number] >= wanted[number] for number in numbers))

    def check(self, url):
        with rowkeep.open(url) as db:
            versions = {row.key: row.version for row in db.store("log").scan()}
            assert self.acknowledged.items() <= versions.items()
            assert versions.keys() <= self.acknowledged.keys() | self.in_doubt
            assert db.store("totals").get("log").data == {"n": len(versions)}
        assert [revision for revision, _ in self.followed] == list(range(1, len(self.followed) + 1))
        assert all(versions[key] == revision for revision, key in self.followed)


@contextmanager
def under_load(url):
    with ExitStack() as stack:
        servers = [stack.enter_context(running_server(url)) for _ in range(3)]
        threads = stack.enter_context(ThreadPoolExecutor(10))
        load = Load(servers)
        load.workers = [threads.submit(load.write, n % 3) for n in range(9)] + [threads.submit(load.follow)]
        try:
            load.wait_for_writes(0, 1, 2)
            yield load
            newest = max(load.acknowledged.copy().values())
            load.wait_until(lambda: len(load.followed) >= newest)
        finally:
            load.stopping.set()
        for worker in load.workers:
            worker.result()
        load.check(url)


def freeze_holding_the_lock(server, url):
    holders = (
        "SELECT pid, xact_start FROM pg_stat_activity WHERE datname = current_database()"
        " AND state = 'idle in transaction' AND backend_xid IS NOT NULL"
        " AND state_change < clock_timestamp() - interval '0.3 s'"
    )
    while True:
        os.killpg(server.process.pid, signal.SIGSTOP)
        time.sleep(0.4)
        if sql(url, holders):
            return
        os.killpg(server.process.pid, signal.SIGCONT)
        time.sleep(0.05)


def test_killing_a_server_loses_nothing(url):
    with under_load(url) as load:
        freeze_holding_the_lock(load.servers[0], url)
        load.servers[0].kill()
        load.wait_for_writes(1, 2)


def test_a_frozen_server_loses_its_lock_and_does_no_harm_when_it_thaws(url):
    with under_load(url) as load:
        try:
            freeze_holding_the_lock(load.servers[0], url)
            load.wait_for_writes(1, 2)
        finally:
            os.killpg(load.servers[0].process.pid, signal.SIGCONT)
        load.wait_for_writes(0, 1, 2)


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_restarting_postgresql_loses_nothing_even_if_its_default_is_not_durable(mode):
    with running_cluster(synchronous_commit="off") as cluster, under_load(cluster.url()) as load:
        cluster.stop(mode)
        load.wait_until(lambda: len(load.refused) > 20)
        cluster.start()
        load.wait_for_writes(0, 1, 2)


def test_promoting_a_synchronous_standby_loses_nothing():
    with running_cluster() as primary, running_cluster(standby_of=primary) as standby:
        primary.configure(synchronous_standby_names="*")
        primary.run("pg_ctl", "reload", "-D", primary.data)
        while not sql(primary.url(), "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"):
            time.sleep(0.02)
        url = primary.url().replace("@", f"@127.0.0.1:{standby.port},")
        with under_load(url) as load:
            primary.stop()
            load.wait_until(lambda: len(load.refused) > 20)
            standby.promote()
            load.wait_for_writes(0, 1, 2)
