"""SIGKILL at a random moment: the database reopens sound, with everything that was acknowledged."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import rowkeep
from tests.server.support import eventually
from tests.support import ledger, victims
from tests.support.killing import kill_during_a_step, wait_for_last_commits
from tests.support.long_runs import LONG, report
from tests.support.servers import running_server

pytestmark = pytest.mark.timeout(3_600 if LONG else 300)

LONG_KILLS = {
    victims.Writes: 120,
    victims.Sweeps: 20,
    victims.Imports: 30,
    victims.Rotations: 40,
    victims.SchemaChanges: 40,
    victims.Backups: 25,
    victims.Restores: 25,
}
CLIENTS = 8


@pytest.mark.parametrize("kind", LONG_KILLS)
def test_a_kill_loses_nothing_that_was_acknowledged(kind, backend, target, tmp_path, capsys):
    victim, rng = kind(target, tmp_path), random.Random(0)
    kills, cut_short = LONG_KILLS[kind] if LONG else 2, 0
    for _ in range(kills):
        steps = rng.randint(0 if victim.seconds else 1, 10 if kind is victims.Writes else 1)
        cut_short += kill_during_a_step(victim, rng, let_finish=steps)
        victim.verify()
    report(capsys, "survived", kills, f"kills: {kind.__name__} on {backend}, {cut_short} of them mid-step")


def test_a_killed_server_loses_nothing_that_any_client_was_told(backend, target, capsys, monkeypatch):
    """Many clients, so that the kill meets commits that hold several writes."""
    monkeypatch.setenv("ROWKEEP_RETRY_FOR", "0")
    with rowkeep.open(target) as db:
        token = db.create_token("writer", ["write"]).token
    done, rng, kills = [0] * CLIENTS, random.Random(0), 15 if LONG else 1

    def write(remote, client):
        with pytest.raises(rowkeep.Unavailable):
            for number in itertools.count(done[client]):
                ledger.send(remote, client, number)
                done[client] += 1

    for _ in range(kills):
        enough = sum(done) + 5 * CLIENTS
        with running_server(target) as server, rowkeep.open(server.url, token=token) as remote:
            with ThreadPoolExecutor(CLIENTS) as pool:
                ends = pool.map(write, [remote] * CLIENTS, range(CLIENTS))
                try:
                    eventually(lambda enough=enough: sum(done) >= enough)
                    time.sleep(rng.uniform(0, 0.1))
                finally:
                    server.kill()
            list(ends)
        wait_for_last_commits(target)
        with rowkeep.open(target) as db:
            assert db.check().faults == []
            for client, acknowledged in enumerate(done):
                ledger.assert_holds(db, client, acknowledged)
    report(capsys, "survived", kills, f"kills: a server with {CLIENTS} clients on {backend}")


def test_a_write_that_was_acknowledged_but_not_kept_is_noticed(target, tmp_path):
    victim = victims.Writes(target, tmp_path)
    kill_during_a_step(victim, random.Random(0), let_finish=5)
    victim.done += 10
    with pytest.raises(AssertionError, match="acknowledged"):
        victim.verify()
