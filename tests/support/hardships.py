"""Work under limits that the operating system enforces. They bind a whole process."""

import os
import random
import resource
from contextlib import contextmanager, suppress

import rowkeep

_NOBODY = 65_534


@contextmanager
def limited(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def files_limited_to(size):
    """No file can grow past this size, as on a disk that is full."""
    return limited(resource.RLIMIT_FSIZE, size)


def filler(number):
    return random.Random(number).randbytes(50_000).hex()


def fill(db):
    """Writes until one is refused, and returns how many were acknowledged."""
    count = 0
    with suppress(rowkeep.Unavailable):
        while db.store("rows").put(f"{count:04}", filler(count)):
            count += 1
    return count


def fill_then_free(path, room):
    with rowkeep.open(path) as db:
        with files_limited_to(room):
            count = fill(db)
            assert db.store("rows").list(count=True, limit=1).total == count > 0
        db.store("rows").put(f"{count:04}", filler(count), if_absent=True)
    return count + 1


def back_up(target, file, room):
    with rowkeep.open(target) as db, files_limited_to(room):
        db.backup(file)


def write_without_privileges(path):
    if os.geteuid() == 0:
        os.setuid(_NOBODY)
    with rowkeep.open(path) as db:
        db.store("rows").put("b", 2)
