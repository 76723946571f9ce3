"""A transaction that holds statements back until an answer is needed: a commit takes three round trips."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import ClassVar, Self

from rowkeep.model.errors import Unavailable
from rowkeep.model.times import Clock, from_micros
from rowkeep.storage.database import Insert, Parameters, Prematch, Record
from rowkeep.storage.postgres import failures
from rowkeep.storage.postgres.link import Broken, Link, Refused
from rowkeep.storage.postgres.pool import Pool, Purpose
from rowkeep.storage.postgres.statements import SAMPLE_ROWS, ColumnTypes, Statement, inserting, sampling

CLOCK = "(extract(epoch FROM clock_timestamp()) * 1000000)::int8"

_STATUS: Statement = (f"SELECT {CLOCK}, pg_current_xact_id_if_assigned()::text", ())
_BEGIN: dict[Purpose, list[Statement]] = {
    "write": [("BEGIN ISOLATION LEVEL READ COMMITTED", ())],
    "snapshot": [
        ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", ()),
        # It blocks nobody, and a backup may be writing to a slow pipe.
        ("SET LOCAL idle_in_transaction_session_timeout = '1h'", ()),
    ],
}
_BRIEF_WAIT_MILLISECONDS = 200
_HELD_ROWS = 2_500
_FIRST_FETCH_ROWS = 16
_FETCH_ROWS = 512
_FETCH_BYTES = 4 * 2**20


class Transaction:
    for_update: ClassVar[str] = " FOR NO KEY UPDATE"

    def __init__(self, pool: Pool, purpose: Purpose, column_types: ColumnTypes, clock: Clock | None) -> None:
        self._pool, self._column_types, self._clock = pool, column_types, clock
        self._purpose: Purpose = purpose
        self._link: Link | None = None
        self._held = list(_BEGIN[purpose])
        self._held_rows = 0
        self._cursors = 0
        self._micros: int | None = None  # the server's time after the latest statement, if it came along
        self._id: str | None = None
        self._failure: Unavailable | None = None

    def _send(self, *statements: Statement, status: bool = False) -> list[Record]:
        """Sends what was held back and then `statements`. Returns the rows of the last query among them."""
        if self._failure:
            raise self._failure
        status = status or self._link is None
        batch = [*self._held, *statements, *([_STATUS] if status else ())]
        self._held, self._held_rows, self._micros = [], 0, None
        try:
            if self._link is None:
                self._link, found = self._pool.start(self._purpose, batch)
            else:
                found = self._link.exchange(batch)
        except (Broken, Refused) as error:
            self._failure = failures.before_commit(self._pool, error)
            raise self._failure from None
        if status:
            ((self._micros, self._id),) = found.pop()
        return found[-1] if found else []

    def wait_briefly(self) -> None:
        self.execute(f"SET LOCAL lock_timeout = {_BRIEF_WAIT_MILLISECONDS}")

    def take_its_time(self) -> None:
        self._send(("SET LOCAL statement_timeout = 0", ()))
        assert self._link
        self._link.patient = True

    def lock_name(self, name: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", (f"rowkeep {name}",))

    def prematch(self, hints: Prematch) -> tuple[str, list[object]]:
        # Numbers are left to the caller: a cast here raises on text that is not one.
        escaped = [re.sub(r"[\\%_]", r"\\\g<0>", needle) for needle in hints.needles]
        return " AND doc LIKE ?" * len(escaped), [f"%{each}%".encode() for each in escaped]

    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]:
        return self._send((sql, parameters), status=sql.endswith(self.for_update))

    def now(self) -> datetime:
        if self._clock:
            return self._clock()
        if self._micros is None:
            self._send(status=True)
        micros, self._micros = self._micros, None
        assert micros
        return from_micros(micros)

    def stream(self, sql: str, parameters: Parameters = ()) -> Iterator[Record]:
        # Most answers are small, and come whole from a prepared statement in one round trip.
        if sample := sampling(sql):
            found = self.query(sample, parameters)
            if len(found) <= SAMPLE_ROWS and all(record[0] is not None for record in found):
                return iter(found)
        return self._through_cursor(sql, parameters)

    def _through_cursor(self, sql: str, parameters: Parameters) -> Iterator[Record]:
        self._cursors += 1
        cursor, wanted = f"c{self._cursors}", _FIRST_FETCH_ROWS
        self.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}", parameters)
        while True:
            found = self.query(f"FETCH {wanted} FROM {cursor}")
            yield from found
            if len(found) < wanted:
                break
            size = sum([len(value) for record in found for value in record if type(value) is bytes])
            wanted = min(_FETCH_ROWS, 1 + _FETCH_BYTES * wanted // (size + 1))
        self.execute(f"CLOSE {cursor}")

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self._hold((sql, parameters), 1)

    def execute_many(self, sql: str, rows: Sequence[Parameters]) -> None:
        for row in rows:
            self._hold((sql, row), 1)

    def insert(self, statement: Insert, rows: Sequence[Parameters]) -> None:
        for number, part in enumerate(inserting(statement, rows, self._column_types)):
            if number:
                self._send()
            self._hold(part, len(rows))

    def _hold(self, statement: Statement, rows: int) -> None:
        self._held.append(statement)
        self._held_rows += rows
        if self._held_rows > _HELD_ROWS:
            self._send()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error is None and self._purpose == "write":
                self._commit()
        finally:
            if link := self._link:
                try:
                    if not link.idle:
                        with suppress(Broken, Refused):
                            link.exchange([("ROLLBACK", ())])
                finally:
                    self._pool.finish(self._purpose, link)

    def _commit(self) -> None:
        if self._id is None or self._failure:
            self._send(status=True)  # the id is what tells the outcome, should the answer get lost
        link = self._link
        assert link
        link.unconfirmed.clear()
        try:
            link.exchange([*self._held, ("COMMIT", ())])
        except Refused as error:
            raise failures.before_commit(self._pool, error) from None
        except Broken as error:
            if self._id:
                failures.settle(self._pool, self._id, link.server_life, error)
        if link.unconfirmed:
            raise failures.unknown_outcome("no synchronous standby confirmed it")
