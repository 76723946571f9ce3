"""Timers, webhooks, claims and locks."""

import itertools
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import rowkeep
from benchmarks.harness import per_second, percentile, sample_row, seconds_each
from tests.coordination.receiver import Receiver
from tests.coordination.support import eventually, together
from tests.support.servers import running_server

_TIMERS_PER_SECOND = 200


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

        return per_second(lambda: together(clients, take_turns), clients * turns)

    if bench.wants(work.format("embedded")):
        with rowkeep.open(bench.path("locks.db")) as db:
            bench.measure(work.format("embedded"), "per second", lambda: rate(db.store("locks")))
    if bench.wants(work.format("HTTP")):
        with _served(bench) as (_, server, *_), rowkeep.open(server.url, token=server.token) as db:
            bench.measure(work.format("HTTP"), "per second", lambda: rate(db.store("locks")))


@contextmanager
def _queue(bench, finished, waiting):
    """A store whose finished jobs come before the waiting ones, by key and by age."""
    with rowkeep.open(bench.path("queue.db")) as db:
        db.create_store("jobs", row_cap=None, indexes=["status", "$created_at"], history="off")
        statuses = enumerate(["done"] * finished + ["new"] * waiting)
        _put_all(
            db, "jobs", ({"key": f"{n:08}", "data": {"status": status, "n": n}} for n, status in statuses)
        )
        yield db.store("jobs")


def _claims(bench):
    many, few, waiting = bench.size(1_000_000), 1_000, 5_000
    orders = {
        f"Indexed claim {name}, {many:,} finished rows": sort
        for name, sort in (("in key order", None), ("oldest first", "$created_at"))
    }
    if not any(map(bench.wants, orders)):
        return

    def microseconds(jobs, sort):
        def claim():
            (claimed,) = jobs.claim("1h", where={"status": "new"}, sort=sort).claims
            taken.append(claimed)

        taken, spent = [], []
        while sum(spent) < 0.2:
            spent.append(seconds_each(claim))
            jobs.release(taken[-1].row.key, taken[-1].lease_token)
        return percentile(spent, 0.5) * 1e6

    with _queue(bench, many, waiting) as large, _queue(bench, few, waiting) as small:
        for work, sort in orders.items():
            bench.measure(
                work,
                "µs",
                lambda sort=sort: microseconds(large, sort),
                f"{few:,} finished rows",
                lambda sort=sort: microseconds(small, sort),
                at_most=2,
            )
