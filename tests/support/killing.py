"""Runs work in a process of its own, to its end or until it is killed at a random moment."""

import multiprocessing
import signal
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress

from tests.server.support import eventually
from tests.support.postgres import sql

# A fork of a process that has everything imported costs far less than a fresh start.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        "__main__",
        "cryptography.hazmat.primitives.ciphers.aead",
        "rowkeep.client.transfer_ways",
        "rowkeep.engine.schemas",
        "rowkeep.storage.postgres.database",
        "tests.support.victims",
    ]
)


def in_a_process(work, *arguments):
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(work, *arguments).result()


def _work_until_killed(victim, pipe):
    """Sends None as a step's work begins, and its duration once it is acknowledged."""

    @contextmanager
    def step():
        pipe.send(None)
        start = time.monotonic()
        yield
        pipe.send(time.monotonic() - start)

    victim.work(step)


def kill_during_a_step(victim, rng, *, let_finish):
    """Adds the acknowledged steps to `victim.done`, and returns whether the kill cut one short."""
    receiving, sending = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=_work_until_killed, args=(victim, sending), daemon=True)
    with receiving:
        with sending:
            process.start()
        try:
            messages = [receiving.recv() for _ in range(2 * let_finish + 1)]
            victim.seconds = messages[-2] if let_finish else victim.seconds
            time.sleep(rng.uniform(0, victim.seconds))
        finally:
            process.kill()
            process.join()
        with suppress(EOFError):
            while True:
                messages.append(receiving.recv())
    assert process.exitcode == -signal.SIGKILL
    victim.done += len(messages) // 2
    wait_for_last_commits(victim.target)
    return messages[-1] is None


def wait_for_last_commits(target):
    """PostgreSQL may still be carrying out a commit that the dead process had sent."""
    others = "FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
    if target.startswith("postgresql:"):
        eventually(lambda: sql(target, f"SELECT count(*) {others}") == [(1,)])
