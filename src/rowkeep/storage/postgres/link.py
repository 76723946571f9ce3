"""One connection, which sends any number of statements in a single round trip and never waits for ever."""

import selectors
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer

from rowkeep.storage.database import Record
from rowkeep.storage.postgres import settings
from rowkeep.storage.postgres.statements import Statement, bound, numbered

_PREPARED_STATEMENTS = 500
_READ_ONLY = "25006"
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # Windows has no poll

# Changes when the server restarts, recovers from a crash (which resets statistics), or is another one.
SERVER_LIFE = (
    "concat(extract(epoch FROM pg_postmaster_start_time()),"
    " extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))"
)


class Broken(Exception):
    """The connection is gone. Whatever was sent last may or may not have run."""


class Silent(Broken):
    """The server stopped answering."""


class Refused(Exception):
    """The server refused a statement, and skipped those after it."""

    def __init__(self, result: pq.abc.PGresult) -> None:
        # The message alone: the detail quotes rows.
        message = result.error_field(pq.DiagnosticField.MESSAGE_PRIMARY) or b""
        super().__init__(message.decode(errors="replace"))
        self.code = (result.error_field(pq.DiagnosticField.SQLSTATE) or b"").decode()


class _Connection(psycopg.Connection[Any]):
    def __del__(self, *_: object) -> None:
        """Warns of nothing: libpq closes what this process opened, and must leave a parent's alone."""


def _note_cancelled_wait(notes: list[bool], notice: pq.abc.PGresult) -> None:
    # Such a commit succeeds with only this warning, whose text depends on the server's language.
    if notice.error_field(pq.DiagnosticField.SOURCE_FUNCTION) == b"SyncRepWaitForLSN":
        notes.append(True)


class Link:
    def __init__(self, options: dict[str, Any]) -> None:
        self._connection = _Connection.connect(**options)
        self._raw = raw = self._connection.pgconn
        self._loader = Transformer()
        self._prepared: dict[str, bytes] = {}
        self._names = 0
        self._planned_at = time.monotonic()
        self.patient = False  # waits for as long as the host is alive
        self.unconfirmed: list[bool] = []  # filled if the wait for a synchronous standby is cancelled
        raw.notice_handler = partial(_note_cancelled_wait, self.unconfirmed)
        raw.enter_pipeline_mode()
        self.socket = raw.socket
        self._selector = _Selector()
        self._selector.register(self.socket, selectors.EVENT_READ)
        # A pooler makes up the process id, and may give each transaction another session. There,
        # nothing is prepared, and settings last for one transaction.
        self._own_session = False
        ((process, self.server_life),) = self._run([(f"SELECT pg_backend_pid(), {SERVER_LIFE}", ())])[0]
        if process == raw.backend_pid:
            self._run([settings.FOR_SESSION])
            self._own_session = True

    @property
    def idle(self) -> bool:
        return self._raw.transaction_status == pq.TransactionStatus.IDLE

    def exchange(self, statements: Sequence[Statement]) -> list[list[Record]]:
        """Runs the statements, and returns the rows of each that is a query."""
        if not self._own_session and self.idle:
            begin = int(statements[0][0].startswith("BEGIN"))
            return self._run([*statements[:begin], settings.FOR_TRANSACTION, *statements[begin:]])[1:]
        if self._own_session and time.monotonic() > self._planned_at + settings.PLAN_SECONDS:
            self._planned_at = time.monotonic()
            statements = [*statements, ("DISCARD PLANS", ())]
        return self._run(statements)

    def _run(self, statements: Sequence[Statement]) -> list[list[Record]]:
        known = len(self._prepared)
        try:
            for sql, parameters in statements:
                self._send(sql, *bound(parameters))
            self._raw.pipeline_sync()
            results = self._receive()
        except BaseException as error:
            self.close()  # halfway through an exchange, it is of no use to anybody
            if isinstance(error, psycopg.OperationalError):
                raise Broken(str(error).partition("\n")[0]) from None
            raise
        found = []
        for result in results:
            if result.status == pq.ExecStatus.TUPLES_OK:
                self._loader.set_pgresult(result)
                found.append(self._loader.load_rows(0, result.ntuples, tuple))
                self._loader.set_pgresult(None)
            elif result.status == pq.ExecStatus.FATAL_ERROR:
                while len(self._prepared) > known:  # these may have been skipped
                    self._prepared.popitem()
                refusal = Refused(result)
                if refusal.code == _READ_ONLY:  # no longer the primary, so the next try must look for it
                    self.close()
                raise refusal
        return found

    def _send(self, sql: str, values: list[bytes | None], formats: list[int]) -> None:
        name = self._prepared.get(sql)
        if name is None:
            # A prepared FETCH would keep the columns of the first cursor that had its name.
            if not self._own_session or self._names >= _PREPARED_STATEMENTS or sql.startswith("FETCH"):
                self._raw.send_query_params(numbered(sql), values, None, formats, pq.Format.BINARY)
                return
            self._names += 1
            name = self._prepared[sql] = b"s%d" % self._names
            self._raw.send_prepare(name, numbered(sql))
        self._raw.send_query_prepared(name, values, formats, pq.Format.BINARY)

    def _receive(self) -> list[pq.abc.PGresult]:
        raw = self._raw
        results: list[pq.abc.PGresult] = []
        if raw.flush():
            self._selector.modify(self.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            while raw.flush():
                self._wait()
            self._selector.modify(self.socket, selectors.EVENT_READ)
        while True:
            while raw.is_busy():
                self._wait()
            if (result := raw.get_result()) is None:
                if raw.status == pq.ConnStatus.BAD:
                    raise Broken("the connection was lost")
            elif result.status == pq.ExecStatus.PIPELINE_SYNC:
                return results
            elif result.error_field(pq.DiagnosticField.SEVERITY_NONLOCALIZED) in (b"FATAL", b"PANIC"):
                raise Broken(str(Refused(result)))
            else:
                results.append(result)

    def _wait(self) -> None:
        if not self._selector.select(None if self.patient else settings.SILENCE_SECONDS):
            raise Silent(f"no answer for {settings.SILENCE_SECONDS} seconds")
        self._raw.consume_input()

    def close(self) -> None:
        self._connection.close()
