"""What every operation works with: the database, the keys, and the ways to commit."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rowkeep.engine import documents
from rowkeep.engine.batch import Batch, StoreName
from rowkeep.engine.committer import Committer
from rowkeep.engine.config import Configs
from rowkeep.engine.jobs import Job, run_group
from rowkeep.engine.keyring import Keyring
from rowkeep.engine.secret_key import SecretKey
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Unavailable
from rowkeep.model.rows import Row
from rowkeep.storage import stores
from rowkeep.storage.database import Database, Locked, Rejected, Source

_TRIES = 3
_PASSED_OVER_SECONDS = 1.0


class Core:
    def __init__(self, database: Database, secret_key: str | None) -> None:
        self.database = database
        self.configs = Configs()
        self.keyring = Keyring(SecretKey(secret_key, database.path))
        self.committer = Committer(self._commit_group, one_lock=database.path is not None)
        # Each is told, on the committing thread, which stores a commit of this process changed.
        self.listeners: list[Callable[[list[StoreName]], None]] = []
        self._passed_over: dict[int, float] = {}  # stores that a chore found locked, and until when

    def _commit_group(self, jobs: Sequence[Job]) -> None:
        names = jobs[0].stores if len(jobs) == 1 else {name for job in jobs for name in job.stores}
        self._transact(names, run_group, jobs)

    def _transact[*A, R](
        self, names: Iterable[StoreName], work: Callable[[Batch, *A], R], *arguments: *A
    ) -> R:
        """Waits for locks in short spells. In between, others get its connection and the stores it had."""
        give_up = time.monotonic() + limits.LOCK_WAIT_SECONDS
        while True:
            try:
                return self._try(names, work, *arguments)
            except Locked:
                if time.monotonic() >= give_up:
                    raise Unavailable(
                        f"a store stayed locked for {limits.LOCK_WAIT_SECONDS} seconds"
                    ) from None

    def _try[*A, R](self, names: Iterable[StoreName], work: Callable[[Batch, *A], R], *arguments: *A) -> R:
        with self.database.writing() as connection:
            connection.wait_briefly()
            batch = Batch(connection, self.configs, self.keyring, names)
            result = work(batch, *arguments)
            changed = batch.flush()
        self.announce(changed)
        return result

    def announce(self, changed: list[StoreName]) -> None:
        for listener in self.listeners:
            listener(changed)

    def alone[R](self, names: Sequence[StoreName], work: Callable[[Batch], R]) -> R:
        """Runs `work` in a transaction of its own, where it may use SQL directly and raise at any point."""
        for _ in range(_TRIES):
            try:
                return self._transact(names, work)
            except Rejected as error:
                failure = Unavailable(error.message, **error.details)
        raise failure

    def chore(self, name: StoreName, work: Callable[[Batch], bool]) -> bool:
        """Like `alone`, but gives False if the store is locked, and lists it in `passed_over` for a while."""
        try:
            return self._try([name], work)
        except Locked:
            if record := stores.find(self.database, *name):
                self._passed_over = self._passed_over | {record.id: time.monotonic() + _PASSED_OVER_SECONDS}
            return False

    def passed_over(self) -> list[int]:
        """The stores that chores should leave out for now, so that they get round to the others."""
        self._passed_over = {
            store: until for store, until in self._passed_over.items() if until > time.monotonic()
        }
        return list(self._passed_over)

    def in_store(self, name: StoreName, work: Callable[[Batch], Any]) -> Any:
        """Commits `work` along with other writes. It may use only the store's overlay."""
        return self.committer.commit(Job(lambda batch, *_: work(batch), Caller(name[0]), None, (name,)))

    def show(self, source: Source, caller: Caller, store: int, doc: bytes, row: Row | None = None) -> Row:
        """The row in a document, with its secrets if the caller may see them."""
        row = row or documents.read_row(doc)
        if row.masked and caller.sees_secrets:
            return self.keyring.reveal(source, store, row, doc)
        return row
