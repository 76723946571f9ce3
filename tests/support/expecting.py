"""Small things that tests of the contract keep needing."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

import rowkeep

BRIEF = "20ms"


@contextmanager
def refused(code, naming=None):
    """The block must raise the Rowkeep error with this code, and `naming` must match its message."""
    with pytest.raises(rowkeep.RowkeepError, match=naming) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message


def outlive(deadline):
    """Waits until the real clock has passed a deadline."""
    while (left := (deadline - datetime.now(UTC)).total_seconds()) >= 0:
        time.sleep(left + 0.001)


def put_expired(store, key, data, **options):
    row = store.put(key, data, ttl=BRIEF, **options).row
    outlive(row.expires_at)
    return row


def lifetime(row):
    """Seconds from a row's last write to its deadline."""
    return (row.expires_at - row.updated_at).total_seconds()


def at_once(count, work):
    """The results of `work(0)` to `work(count - 1)`, on threads that start together."""
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def put_all(db, slug, rows, **options):
    """Writes a mapping of keys to data, a transaction at a time."""
    puts = [{"op": "put", "store": slug, "key": key, "data": data, **options} for key, data in rows.items()]
    for start in range(0, len(puts), 1_000):
        assert db.transaction(puts[start : start + 1_000])


def keys_of(rows):
    return [row.key for row in getattr(rows, "rows", rows)]


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value
