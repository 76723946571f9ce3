"""Timers, webhooks, claims and locks."""

import itertools
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import rowkeep
from benchmarks.harness import per_second, percentile, sample_row
from tests.coordination.receiver import Receiver
from tests.coordination.support import eventually
from tests.support.expecting import at_once
from tests.support.servers import running_server

_TIMERS_PER_SECOND = 200
_CLAIMS = {
    "by status": {"where": {"status": "new"}},
    "by due time": {"where": {"due": {"$exists": True}}, "sort": "due"},
    "by status, sorted by age": {"where": {"status": "new"}, "sort": "$created_at"},
}


def run(bench):
    _timers(bench)
    _webhooks(bench)
    _locks(bench)
    _claims(bench)


def _put_all(db, slug, rows):
    for chunk in itertools.batched(rows, 1000, strict=False):
        db.transaction([{"op": "put", "store": slug} | row for row in chunk])


@contextmanager
def _served(bench):
    """A direct handle on a new file, a server on that file, and a receiver that notes when changes arrive."""
    path, arrivals = str(bench.path("served.db")), []

    def answer(request, delivery):
        arrivals.append(time.time())
        request.reply(204)

    with rowkeep.open(path) as db, Receiver() as receiver, running_server(path) as server:
        receiver.answer = answer
        yield db, server, receiver.start(), arrivals


def _timers(bench):
    pending, due = bench.size(100_000), bench.size(2_000)
    work = f"Timer lateness at a receiver, p99 ({pending:,} pending, {_TIMERS_PER_SECOND} due a second)"
    if not bench.wants(work):
        return
    with _served(bench) as (db, _, receiver, arrivals):
        _put_all(db, "timers", ({"key": n, "data": sample_row(n), "ttl": 3600 + n} for n in range(pending)))
        db.create_webhook("timers", receiver.url, types=["expired"])
        start = datetime.now(UTC) + timedelta(seconds=2)
        deadlines = {f"due/{n}": start + timedelta(seconds=n / _TIMERS_PER_SECOND) for n in range(due)}
        _put_all(
            db,
            "timers",
            ({"key": key, "data": sample_row(0), "expires_at": at} for key, at in deadlines.items()),
        )
        eventually(lambda: len(arrivals) >= due)
    delays = [at - deadlines[key].timestamp() for key, at in zip(receiver.keys(), arrivals, strict=True)]
    bench.record(work, "ms", [percentile(delays, 0.99) * 1000], at_most=250)


def _webhooks(bench):
    work, count = "Webhook deliveries to one receiver, in order", bench.size(2_000)
    if not bench.wants(work):
        return
    with _served(bench) as (db, _, receiver, arrivals):
        db.create_webhook("things", receiver.url)
        numbers = itertools.count()

        def trial():
            arrivals.clear()
            _put_all(
                db, "things", ({"key": n, "data": sample_row(n)} for n in itertools.islice(numbers, count))
            )
            eventually(lambda: len(arrivals) >= count)
            return (count - 1) / (arrivals[-1] - arrivals[0])

        bench.measure(work, "per second", trial)


def _locks(bench):
    work, clients, turns = "Lock hand-overs among 8 threads, {}", 8, bench.size(50)

    def rate(store):
        def take_turns(_):
            for _ in range(turns):
                with store.lock("k"):
                    pass

        return per_second(lambda: at_once(clients, take_turns), clients * turns)

    if bench.wants(work.format("embedded")):
        with rowkeep.open(bench.path("locks.db")) as db:
            bench.measure(work.format("embedded"), "per second", lambda: rate(db.store("locks")))
    if bench.wants(work.format("HTTP")):
        with _served(bench) as (_, server, *_), rowkeep.open(server.url, token=server.token) as db:
            bench.measure(work.format("HTTP"), "per second", lambda: rate(db.store("locks")))


@contextmanager
def _queue(bench, finished, waiting):
    """A store whose finished jobs come before the waiting ones, in every order."""

    def job(number):
        state = {"status": "done"} if number < finished else {"status": "new", "due": number}
        return {"key": f"{number:08}", "data": state}

    with rowkeep.open(bench.path("queue.db")) as db:
        db.create_store("jobs", row_cap=None, indexes=["status", "due", "$created_at"], history="off")
        _put_all(db, "jobs", map(job, range(finished + waiting)))
        yield db.store("jobs")


def _microseconds_per_claim(jobs, selection):
    spent = []
    while sum(spent) < 0.2:
        start = time.perf_counter()
        (claim,) = jobs.claim("1h", **selection).claims
        spent.append(time.perf_counter() - start)
        jobs.release(claim.row.key, claim.lease_token)
    return percentile(spent, 0.5) * 1e6


def _claims(bench):
    many, few, waiting = bench.size(1_000_000), 1_000, 5_000
    selections = {f"Indexed claim {how}, {many:,} finished rows": each for how, each in _CLAIMS.items()}
    if not any(map(bench.wants, selections)):
        return
    with _queue(bench, many, waiting) as large, _queue(bench, few, waiting) as small:
        for work, selection in selections.items():
            ours, theirs = (partial(_microseconds_per_claim, jobs, selection) for jobs in (large, small))
            bench.measure(work, "µs", ours, f"{few:,} finished rows", theirs, at_most=2)
