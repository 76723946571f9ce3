"""The SQLite dialect: a pool of connections, of which one at a time writes."""

import glob
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import cache
from itertools import batched, chain
from pathlib import Path
from typing import ClassVar

import apsw

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, Unavailable
from rowkeep.model.times import Clock, system_clock
from rowkeep.storage import tables
from rowkeep.storage.database import Connection, Database, Insert, Parameters, Prematch, Record, Rejected
from rowkeep.storage.forks import ForkAware

_APPLICATION_ID = int.from_bytes(b"RwKp")
_WAL_BYTES = 32 * 2**20
_INSERT_ROWS = 32
_PRAGMAS = (
    "synchronous = FULL",  # a commit is on disk before it returns
    "fullfsync = ON",  # on macOS too
    "secure_delete = ON",  # purged and newly encrypted values are overwritten, not just unlinked
    "cache_size = -8000",
    "wal_autocheckpoint = 2000",
    f"journal_size_limit = {_WAL_BYTES}",
)


class _Session:
    """One connection. Its user has it to itself."""

    for_update: ClassVar[str] = ""  # the whole file is locked already

    def __init__(self, path: Path, clock: Clock) -> None:
        self.raw = apsw.Connection(str(path), statementcachesize=256)
        self.now = clock
        self.patience_seconds: float = limits.LOCK_WAIT_SECONDS
        self._waiting_since = 0.0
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
        parameters: list[object] = [f"*{glob.escape(needle)}*" for needle in hints.needles]
        for label, low, high in hints.numbers:
            twice = f"*{glob.escape(label)}" * 2 + "*"  # then the first may be another field's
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

    def end(self) -> None:
        """Drops whatever a transaction left: an unfinished stream would pin its snapshot."""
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


class SqliteDatabase(Database, ForkAware):
    path: Path
    _idle: list[_Session]  # the last one used comes first, since its page cache is warm

    def __init__(self, path: Path, clock: Clock | None = None) -> None:
        self.path = path.expanduser().resolve()
        self._clock = clock or system_clock
        self._closed = False
        self.after_fork_in_child()
        self.watch_forks()
        try:
            self._prepare_file()
        except BaseException:
            self.close()
            raise

    def _prepare_file(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Only a new file is touched: closing any handle on an open one would drop SQLite's locks.
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise Unavailable(f"cannot create {self.path}: {error.strerror}") from None
        if self.path.stat().st_size == 1:  # SQLite would take it for empty, and write over it
            raise self._failure(apsw.NotADBError())
        with self.reading() as connection:
            if self._format(connection) == tables.FORMAT:
                return
        self._switch_to_wal()
        with self.writing() as connection:
            found = self._format(connection)
            tables.migrate(connection, found, text="TEXT", blob="BLOB", clustered="WITHOUT ROWID")
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")

    def _format(self, connection: Connection) -> int:
        if connection.query("PRAGMA application_id")[0][0] == _APPLICATION_ID:
            found = tables.read_meta(connection, "format")
            tables.check_format(found)
            return found
        if connection.query("SELECT 1 FROM sqlite_schema LIMIT 1"):
            raise Invalid(f"{self.path} is not a Rowkeep database: it holds another program's tables")
        return 0

    def _switch_to_wal(self) -> None:
        give_up = time.monotonic() + limits.LOCK_WAIT_SECONDS
        with self._writer() as session:
            # Of two processes that switch at once, one is refused without its busy handler being asked.
            while time.monotonic() < give_up:
                with suppress(apsw.BusyError):
                    session.query("PRAGMA journal_mode = WAL")
                    return
                time.sleep(random.uniform(0.001, 0.01))
            raise apsw.BusyError

    def _failure(self, error: apsw.Error) -> Exception:
        match error:
            case apsw.NotADBError():
                return Invalid(f"{self.path} is not a Rowkeep database")
            case apsw.BusyError():
                return Unavailable(f"{self.path} stayed locked for {limits.LOCK_WAIT_SECONDS} seconds")
            case apsw.CorruptError():
                return Unavailable(f"{self.path} is damaged ({error}); restore it from a backup")
            case apsw.FullError() | apsw.ConstraintError() | apsw.TooBigError():
                return Rejected(f"cannot write to {self.path}: {error}")
        return Unavailable(f"cannot use {self.path}: {error}")

    def _open(self) -> tuple[_Session, list[_Session]]:
        """A new connection, and the pool to which it must go back."""
        with self._gate:
            if self._closed:
                raise Unavailable("this database handle is closed")
            self._sessions.append(session := _Session(self.path, self._clock))
            return session, self._idle

    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]:
        try:
            try:
                session = (pool := self._idle).pop()
            except IndexError:
                session, pool = self._open()
            try:
                return session.cursor.execute(sql, parameters).fetchall()
            finally:
                pool.append(session)
        except apsw.Error as error:
            raise self._failure(error) from None

    def now(self) -> datetime:
        return self._clock()

    def reading(self) -> AbstractContextManager[Connection]:
        return _Loan(self, writer=False, begin="BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        return _Loan(self, writer=True, begin="BEGIN IMMEDIATE")

    def _writer(self) -> AbstractContextManager[_Session]:
        return _Loan(self, writer=True, begin="")

    @contextmanager
    def _impatient_writer(self) -> Iterator[_Session]:
        with self._writer() as session:
            session.patience_seconds = 0.02
            try:
                yield session
            finally:
                session.patience_seconds = limits.LOCK_WAIT_SECONDS

    def tidy(self) -> None:
        # Overlapping readers can keep the log from ever starting over, unless a checkpoint waits for them.
        with suppress(FileNotFoundError):
            if Path(f"{self.path}-wal").stat().st_size > _WAL_BYTES:
                with self._impatient_writer() as session:
                    session.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub(self) -> None:
        with self._writer() as session:
            session.execute("VACUUM")  # moving rows between pages leaves copies that secure_delete misses
            if session.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
                raise apsw.BusyError

    def _close_sessions(self) -> None:
        """Closes each connection as it comes back. The caller holds the gate, so none is opened."""
        pool, self._idle = self._idle, []
        give_up = time.monotonic() + 3 * limits.LOCK_WAIT_SECONDS
        while self._sessions and time.monotonic() < give_up:
            try:
                self._sessions.remove(session := pool.pop())
                session.raw.close(force=True)
            except IndexError:
                time.sleep(0.001)

    def close(self) -> None:
        with self._gate:
            self._closed = True
            self._close_sessions()

    def before_fork(self) -> None:
        # A connection that a child inherits makes it lose commits, even if it never uses that one.
        self._gate.acquire()
        self._close_sessions()

    def after_fork_in_parent(self) -> None:
        self._gate.release()

    def after_fork_in_child(self) -> None:
        self._gate = threading.Lock()
        self._write_lock = threading.Lock()
        self._sessions: list[_Session] = []
        self._idle = []


class _Loan:
    """A connection for the length of a block, in a transaction if `begin` starts one."""

    __slots__ = ("_begin", "_database", "_pool", "_session", "_writer")

    def __init__(self, database: SqliteDatabase, *, writer: bool, begin: str) -> None:
        self._database, self._writer, self._begin = database, writer, begin
        self._session: _Session | None = None

    def __enter__(self) -> _Session:
        database = self._database
        if self._writer and not database._write_lock.acquire(timeout=limits.LOCK_WAIT_SECONDS):
            raise database._failure(apsw.BusyError())
        try:
            self._pool = database._idle
            try:
                self._session = self._pool.pop()
            except IndexError:
                self._session, self._pool = database._open()
            self._session.cursor.execute(self._begin)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self._session

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        session = self._session
        try:
            if session and error is None and self._writer and self._begin:
                session.cursor.execute("COMMIT")
        except apsw.IOError as failure:  # a commit whose sync failed may still have reached the disk
            error = Unavailable(f"cannot commit to {self._database.path}: {failure}", outcome="unknown")
            raise error from None
        except apsw.Error as failure:
            error = failure
        finally:
            if session:
                session.end()
                self._pool.append(session)
            if self._writer:
                self._database._write_lock.release()
        if isinstance(error, apsw.Error):
            raise self._database._failure(error) from None
