"""The SQLite dialect: a pool of connections, of which one at a time writes."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import apsw

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, Unavailable
from rowkeep.model.times import Clock, system_clock
from rowkeep.storage import tables
from rowkeep.storage.database import Connection, Database, Parameters, Record, Rejected, TooSlow
from rowkeep.storage.forks import ForkAware
from rowkeep.storage.sqlite_session import WAL_BYTES, Session

_GLANCE_SECONDS = 0.002
_APPLICATION_ID = int.from_bytes(b"RwKp")


class SqliteDatabase(Database, ForkAware):
    path: Path
    _idle: list[Session]  # the last one used comes first, since its page cache is warm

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
            case apsw.InterruptError():
                return TooSlow("the read takes more than a glance")
            case apsw.BusyError():
                return Unavailable(f"{self.path} stayed locked for {limits.LOCK_WAIT_SECONDS} seconds")
            case apsw.CorruptError():
                return Unavailable(f"{self.path} is damaged ({error}); restore it from a backup")
            case apsw.FullError() | apsw.ConstraintError() | apsw.TooBigError():
                return Rejected(f"cannot write to {self.path}: {error}")
        return Unavailable(f"cannot use {self.path}: {error}")

    def _open(self) -> tuple[Session, list[Session]]:
        """A new connection, and the pool to which it must go back."""
        with self._gate:
            if self._closed:
                raise Unavailable("this database handle is closed")
            self._sessions.append(session := Session(self.path, self._clock))
            return session, self._idle

    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]:
        with _Loan(self, writer=False, begin="") as session:
            return session.query(sql, parameters)

    def one(self, sql: str, parameters: Parameters) -> Record | None:
        try:  # without a `_Loan`, which would add a quarter to a `get`
            try:
                session = (pool := self._idle).pop()
            except IndexError:
                session, pool = self._open()
            try:
                return session.cursor.execute(sql, parameters).get  # type: ignore[no-any-return]
            finally:
                pool.append(session)
        except apsw.Error as error:
            raise self._failure(error) from None

    def now(self) -> datetime:
        return self._clock()

    def reading(self) -> AbstractContextManager[Connection]:
        return _Loan(self, writer=False, begin="BEGIN")

    def glancing(self) -> AbstractContextManager[Connection]:
        return _Glance(self, writer=False, begin="BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        return _Loan(self, writer=True, begin="BEGIN IMMEDIATE")

    def _writer(self) -> AbstractContextManager[Session]:
        return _Loan(self, writer=True, begin="")

    @contextmanager
    def _impatient_writer(self) -> Iterator[Session]:
        with self._writer() as session:
            session.patience_seconds = 0.02
            try:
                yield session
            finally:
                session.patience_seconds = limits.LOCK_WAIT_SECONDS

    def tidy(self) -> None:
        # Overlapping readers can keep the log from ever starting over, unless a checkpoint waits for them.
        with suppress(FileNotFoundError):
            if Path(f"{self.path}-wal").stat().st_size > WAL_BYTES:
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
        self._sessions: list[Session] = []
        self._idle = []


class _Loan:
    """A connection for the length of a block, in a transaction if `begin` starts one."""

    __slots__ = ("_begin", "_database", "_pool", "_session", "_writer")

    def __init__(self, database: SqliteDatabase, *, writer: bool, begin: str) -> None:
        self._database, self._writer, self._begin = database, writer, begin
        self._session: Session | None = None

    def __enter__(self) -> Session:
        database = self._database
        if self._writer and not database._write_lock.acquire(True, limits.LOCK_WAIT_SECONDS):
            raise database._failure(apsw.BusyError())
        try:
            self._pool = database._idle
            try:
                self._session = self._pool.pop()
            except IndexError:
                self._session, self._pool = database._open()
            if self._begin:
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


class _Glance(_Loan):
    def __enter__(self) -> Session:
        session = super().__enter__()
        session.hurry(_GLANCE_SECONDS)
        return session
