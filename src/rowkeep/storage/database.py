"""What a dialect provides. Shared SQL marks parameters with `?` and names its tables `rk_…`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import batched
from pathlib import Path
from typing import Any, ClassVar, Protocol

from msgspec import Struct

from rowkeep.model.errors import Unavailable

type Record = tuple[Any, ...]
type Parameters = Sequence[Any]


class Rejected(Unavailable):
    """The database refused a transaction and rolled it back. It may pass alone, or on a second try."""


class Locked(Unavailable):
    """Another transaction held a lock for longer than this one would wait."""


class TooSlow(Unavailable):
    """A read on the event loop must start again on a thread."""


class Insert(Struct, frozen=True, cache_hash=True):
    """A bulk insert, which each dialect sends in its fastest way."""

    table: str
    columns: tuple[str, ...]
    on_conflict: str = ""

    @classmethod
    def into(cls, table: str, columns: str, *, on: str = "", update: str = "") -> Insert:
        """Where `on` (a unique key) is taken, overwrites the columns in `update`, or else does nothing."""
        assignments = ", ".join(f"{name} = excluded.{name}" for name in update.split())
        action = f"UPDATE SET {assignments}" if update else "NOTHING"
        conflict = f"ON CONFLICT ({', '.join(on.split())}) DO {action}" if on else ""
        return cls(table, tuple(columns.split()), conflict)


class Prematch(Struct, frozen=True):
    """What the text of a document must hold for its row to be worth decoding."""

    needles: Sequence[str] = ()
    numbers: Sequence[tuple[str, float, float]] = ()  # a label, and bounds of a number that follows it


class Source(Protocol):
    """Something to read from: a database, or a transaction on it."""

    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]: ...

    def now(self) -> datetime: ...


class Connection(Source, Protocol):
    """A transaction. A dialect may hold back writes until the next query or the commit."""

    for_update: ClassVar[str]  # ends a SELECT whose rows must stay locked until the commit

    def wait_briefly(self) -> None:
        """Where stores are locked singly: from now on, raises `Locked` instead of waiting long."""

    def take_its_time(self) -> None:
        """Lifts the limit on how long one statement may take."""

    def lock_name(self, name: str) -> None:
        """Locks what has no row to lock yet, until the commit."""

    def prematch(self, hints: Prematch) -> tuple[str, list[object]]:
        """Conditions on `doc` to append, and their parameters. They may pass too much, never too little."""

    def stream(self, sql: str, parameters: Parameters = ()) -> Iterator[Record]:
        """Like `query`, but holds as few rows at once as it can. Other reads may run meanwhile."""

    def execute(self, sql: str, parameters: Parameters = ()) -> None: ...

    def execute_many(self, sql: str, rows: Sequence[Parameters]) -> None: ...

    def insert(self, statement: Insert, rows: Sequence[Parameters]) -> None: ...


class Database(ABC):
    """A database that is safe across threads and forks, and fails only with `Unavailable`."""

    # One file on this machine: point reads are too quick to need a thread, and there is one write lock.
    path: Path | None = None

    @abstractmethod
    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]:
        """One statement, outside any transaction."""

    def one(self, sql: str, parameters: Parameters) -> Record | None:
        """Like `query`, for a statement that gives at most one row, of several columns."""
        return next(iter(self.query(sql, parameters)), None)

    @abstractmethod
    def now(self) -> datetime:
        """The time that every process using this database agrees on."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """A snapshot."""

    def glancing(self) -> AbstractContextManager[Connection]:
        """A snapshot that an event loop may use: it raises `TooSlow` instead of holding the loop up."""
        raise TooSlow("the database is a network away")

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once the block has ended, and rolled back if it raises."""

    @abstractmethod
    def tidy(self) -> None:
        """Routine care of the files, called about once a second while there are writes."""

    @abstractmethod
    def scrub(self) -> None:
        """Removes every trace of overwritten values from the files, where the database allows it."""

    @abstractmethod
    def close(self) -> None: ...


def not_in(column: str, values: Sequence[object]) -> str:
    """A condition to append, for a few values that follow as parameters."""
    return f" AND {column} NOT IN ({', '.join('?' * len(values))})" if values else ""


def in_lists[T](values: Iterable[T]) -> Iterator[tuple[str, tuple[T, ...]]]:
    """Marks and values for `IN (…)`, padded to a few fixed lengths so that statements stay prepared."""
    for chunk in batched(values, 256, strict=False):
        size = 1 << (len(chunk) - 1).bit_length()
        yield "?" + ",?" * (size - 1), chunk + chunk[-1:] * (size - len(chunk))
