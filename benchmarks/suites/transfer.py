"""A million-row CSV in and out through the command line, with its progress bar, beside a bare batch write."""

import csv
import os
import pty
import subprocess
import sys
import time
from contextlib import suppress
from itertools import batched
from pathlib import Path

import rowkeep
from benchmarks.harness import sample_row
from benchmarks.loading import key_of

ROWKEEP = Path(sys.executable).with_name("rowkeep")
BARE = "bare batch write"
MEASURED = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(bool(status))
"""


def flat_row(number):
    row = sample_row(number)
    address = row.pop("address")
    return row | address


def run(bench):
    if not bench.wants("import export backup restore check memory"):
        return
    rows, source = bench.size(1_000_000), bench.path("customers.csv")
    with source.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["key", *flat_row(0)])
        writer.writerows([key_of(number), *flat_row(number).values()] for number in range(rows))
    # Half before and half after, so that a change in the machine's load hits both sides alike.
    bare, database, copy = bench.path("bare.db"), bench.path("imported.db"), bench.path("restored.db")
    bare_seconds = bare_write(bare, range(rows // 2))
    results = {"import CSV": command(database, "import", "customers", source)}
    bare_seconds += bare_write(bare, range(rows // 2, rows))
    bare.unlink()
    for name, ending in (("CSV", "csv"), ("JSON Lines", "jsonl")):
        results[f"export {name}"] = command(
            database, "export", "customers", "-o", out := bench.path(f"out.{ending}")
        )
        out.unlink()
    targets = dict.fromkeys(results, 0.5)
    results["backup"] = command(database, "backup", backup := bench.path("backup.rowkeep"))
    database.unlink()
    results["restore"] = command(copy, "restore", backup)
    results["check"] = command(copy, "check")
    for work, (seconds, megabytes) in results.items():
        work_on, theirs = f"{work}, {rows:,} rows", [rows / bare_seconds]
        bench.record(work_on, "rows/s", [rows / seconds], BARE, theirs, at_least=targets.get(work))
        bench.record(f"{work_on}: peak memory", "MB", [megabytes], at_most=300)


def bare_write(path, numbers):
    """The seconds that transactions of 1,000 puts take, not counting the making of their rows."""
    seconds = 0
    with rowkeep.open(path) as db:
        for chunk in batched(numbers, 1_000, strict=False):
            puts = [{"op": "put", "store": "customers", "key": key_of(n), "data": flat_row(n)} for n in chunk]
            start = time.perf_counter()
            db.transaction(puts)
            seconds += time.perf_counter() - start
    return seconds


def command(database, *arguments):
    """Runs `rowkeep` on a terminal. Returns its seconds, and its peak memory in MB."""
    ours, theirs = pty.openpty()
    start = time.perf_counter()
    # Through a small parent, since a child's peak counts the memory of the process that forked it.
    process = subprocess.Popen(
        [sys.executable, "-Sc", MEASURED, ROWKEEP, *arguments, "--db", database],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):  # how Linux reports the end
        while block := terminal.read(2**16):
            shown = (shown + block)[-2_000:]
    peak = process.communicate()[0].split()[-1]
    if process.returncode:
        raise RuntimeError(shown.decode(errors="replace"))
    return time.perf_counter() - start, int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6
