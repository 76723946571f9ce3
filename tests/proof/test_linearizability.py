"""Histories of racing clients must look as if one operation happened at a time."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing.synchronize import Barrier

import pytest

from tests.support import histories
from tests.support.linearizability import Call, keys_without_an_order
from tests.support.long_runs import LONG, report

pytestmark = pytest.mark.timeout(3_600 if LONG else 300)

CLIENTS = 12
LONG_RUNS = {
    "sqlite": {"threads": 300_000, "processes": 240_000, "http": 60_000},
    "postgres": {"threads": 90_000, "processes": 60_000, "http": 36_000},
}


def in_processes(count, work):
    context = multiprocessing.get_context("spawn")
    start_together = {"initializer": Barrier.wait, "initargs": (context.Barrier(count),)}
    with ProcessPoolExecutor(count, context, **start_together) as pool:
        return sum(pool.map(work, range(count)), histories.History())


@pytest.mark.parametrize("clients", ["threads", "processes", "http"])
def test_racing_clients_see_one_order_of_events(
    clients, backend, shared_target, workspace, direct, request, capsys
):
    histories.open_bank(direct)
    target, options = shared_target, {"workspace": workspace}
    if clients == "http":
        target = request.getfixturevalue("server").url
        options["token"] = direct.create_token("racer", ["read", "write"]).token
    processes = {"threads": 1, "processes": 3, "http": 2}[clients]
    operations = LONG_RUNS[backend][clients] if LONG else 1_200
    work = partial(histories.record, target, options, CLIENTS // processes, operations // CLIENTS)
    history = work(0) if clients == "threads" else in_processes(processes, work)

    assert len(history) == operations
    assert keys_without_an_order(history.calls) == []
    assert [audit for audit in history.audits if not histories.is_balanced(audit)] == []
    assert histories.read_bank(direct) == histories.bank_after(history.transfers)
    report(capsys, "checked", len(history), f"operations: linearizability of {clients}, on {backend}")


def calls(*lines):
    """Each line is one client's start, end, operation, argument, whether it applied, and the row shown."""
    return [Call(client, start, end, "k", *rest) for client, (start, end, *rest) in enumerate(lines)]


FIRST = (0, 1, "put", 10, True, (1, 10))
BAD_HISTORIES = {
    "stale read": [FIRST, (2, 3, "put", 20, True, (2, 20)), (4, 5, "get", None, False, (1, 10))],
    "lost write": [FIRST, (2, 3, "get", None, False, None)],
    "read from the future": [(-2, -1, "get", None, False, (1, 10)), FIRST],
    "read that goes back": [
        *(FIRST, (2, 9, "put", 20, True, (2, 20))),
        *((3, 4, "get", None, False, (2, 20)), (5, 6, "get", None, False, (1, 10))),
    ],
    "lost increment": [FIRST, (2, 4, "increment", 1, True, (2, 11)), (3, 5, "increment", 1, True, (3, 11))],
    "two creators": [(0, 2, "put_if_absent", 1, True, (1, 1)), (1, 3, "put_if_absent", 2, True, (2, 2))],
    "two swaps of one version": [
        FIRST,
        (2, 4, "put_if_version", (1, 20), True, (2, 20)),
        (3, 5, "put_if_version", (1, 30), True, (3, 30)),
    ],
    "two takers": [FIRST, (2, 4, "delete", None, True, (1, 10)), (3, 5, "delete", None, True, (1, 10))],
    "version used again": [FIRST, (2, 3, "put", 20, True, (1, 20))],
}


@pytest.mark.parametrize("fault", BAD_HISTORIES)
def test_the_checker_rejects_a_bad_history(fault):
    assert keys_without_an_order(calls(*BAD_HISTORIES[fault])) == ["k"]


def test_the_checker_lets_overlapping_calls_take_effect_in_either_order():
    slow_put, late_put = (2, 9, "put", 20, True, (3, 20)), (5, 6, "put", 30, True, (2, 30))
    reads = (3, 4, "get", None, False, (1, 10)), (7, 8, "get", None, False, (3, 20))
    assert keys_without_an_order(calls(FIRST, slow_put, late_put, *reads)) == []


def test_the_audit_rejects_half_a_transfer():
    whole = histories.bank_after([("a", "b", 3, True)])
    assert histories.is_balanced(whole)
    assert not histories.is_balanced(whole | {("bank", "a"): histories.OPENING_BALANCE})
    assert not histories.is_balanced(whole | {("journal", "transfers"): 0})
