"""One SQLite connection."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched, chain
from pathlib import Path
from typing import ClassVar

import apsw

from rowkeep.model import limits
from rowkeep.model.times import Clock
from rowkeep.storage.database import Insert, Parameters, Prematch, Record

WAL_BYTES = 32 * 2**20
_INSERT_ROWS = 32
_STEPS_PER_LOOK = 500  # of SQLite's machine, between looks at the clock
_GLOB_ESCAPES = str.maketrans({each: f"[{each}]" for each in "*?["})
_PRAGMAS = (
    "synchronous = FULL",  # a commit is on disk before it returns
    "fullfsync = ON",  # on macOS too
    "secure_delete = ON",  # purged and newly encrypted values are overwritten, not just unlinked
    "cache_size = -16000",
    "wal_autocheckpoint = 4000",
    f"journal_size_limit = {WAL_BYTES}",
)


class Session:
    """One connection. Its user has it to itself."""

    for_update: ClassVar[str] = ""  # the whole file is locked already

    def __init__(self, path: Path, clock: Clock) -> None:
        self.raw = apsw.Connection(str(path), statementcachesize=256)
        self.now = clock
        self.patience_seconds: float = limits.LOCK_WAIT_SECONDS
        self._waiting_since = 0.0
        self._hurried = False
        self._streams: list[apsw.Cursor] = []
        self.raw.set_busy_handler(self._keep_waiting)
        self.cursor = self.raw.cursor()
        for pragma in _PRAGMAS:
            self.query(f"PRAGMA {pragma}")

    def _keep_waiting(self, tries: int) -> bool:
        # SQLite's own handler backs off for so long that a busy writer starves the others.
        if tries == 0:
            self._waiting_since = time.monotonic()
        time.sleep(random.uniform(0.0001, 0.002))
        return time.monotonic() - self._waiting_since < self.patience_seconds

    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]:
        return self.cursor.execute(sql, parameters).fetchall()

    def wait_briefly(self) -> None:
        """There is nothing left to wait for."""

    def take_its_time(self) -> None:
        """There is no limit to lift."""

    def lock_name(self, name: str) -> None:
        """The whole file is locked already."""

    def prematch(self, hints: Prematch) -> tuple[str, list[object]]:
        # GLOB and a cast take half the time of instr() and the JSON functions.
        holds = "CAST(doc AS TEXT) GLOB ?"
        number = "CAST(substr(doc, instr(doc, ?) + ?, 400) AS REAL) BETWEEN ? AND ?"
        sql = f" AND {holds}" * len(hints.needles) + f" AND ({number} OR {holds})" * len(hints.numbers)
        parameters: list[object] = [f"*{needle.translate(_GLOB_ESCAPES)}*" for needle in hints.needles]
        for label, low, high in hints.numbers:
            twice = f"*{label.translate(_GLOB_ESCAPES)}" * 2 + "*"  # then the first may be another field's
            parameters += [label.encode(), len(label.encode()), low, high, twice]
        return sql, parameters

    def stream(self, sql: str, parameters: Parameters = ()) -> Iterator[Record]:
        cursor = self.raw.execute(sql, parameters)
        self._streams.append(cursor)
        return cursor

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self.cursor.execute(sql, parameters)

    def execute_many(self, sql: str, rows: Sequence[Parameters]) -> None:
        if rows:
            self.cursor.executemany(sql, rows)

    def insert(self, statement: Insert, rows: Sequence[Parameters]) -> None:
        # Many rows a statement, since each statement gives up the interpreter and must wait to get it back.
        if len(rows) == 1:
            self.cursor.execute(_insert_sql(statement, 1), rows[0])
            return
        for chunk in batched(rows, _INSERT_ROWS, strict=False):
            self.cursor.execute(_insert_sql(statement, len(chunk)), tuple(chain.from_iterable(chunk)))

    def hurry(self, seconds: float) -> None:
        """Interrupts whatever statement is running once that long has passed."""
        give_up = time.monotonic() + seconds
        self.raw.set_progress_handler(lambda: time.monotonic() > give_up, _STEPS_PER_LOOK)
        self._hurried = True

    def end(self) -> None:
        """Drops whatever a transaction left: an unfinished stream would pin its snapshot."""
        if self._hurried:
            self.raw.set_progress_handler(None)
            self._hurried = False
        while self._streams:
            self._streams.pop().close(force=True)
        if self.raw.in_transaction:
            with suppress(apsw.Error):  # the failure that led here is the one to report
                self.cursor.execute("ROLLBACK")


@cache
def _insert_sql(statement: Insert, rows: int) -> str:
    columns, marks = ", ".join(statement.columns), ", ".join("?" * len(statement.columns))
    values = ", ".join([f"({marks})"] * rows)
    # OR FAIL needs no journal for the statement, and any failure rolls the transaction back.
    return f"INSERT OR FAIL INTO {statement.table} ({columns}) VALUES {values} {statement.on_conflict}"
