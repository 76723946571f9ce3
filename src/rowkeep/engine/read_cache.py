"""Rows kept in memory for `get(cached=True)`, where the database is a network away.

A copy is served only while its store was checked a moment ago, and this process has not written to it
since. A check reads the change log, and drops just the keys that any server has written.
"""

import threading
import time
from collections import OrderedDict
from datetime import timedelta

from rowkeep.engine import reads, rules
from rowkeep.engine.batch import StoreName
from rowkeep.engine.core import Core
from rowkeep.engine.documents import read_row
from rowkeep.model.callers import Caller
from rowkeep.model.operations.keyed import Get
from rowkeep.model.results import Found
from rowkeep.model.times import EPOCH, Clock
from rowkeep.storage import changes, rows, stores
from rowkeep.storage.database import Record
from rowkeep.storage.forks import ForkAware

CACHE_BYTES = 64 * 2**20
_CHECK_SECONDS = 0.1
_TRUSTED_SECONDS = 1.0  # while another thread's check is under way
_ENTRY_OVERHEAD_BYTES = 400
_MOST_STORES = 10_000
_MOST_CHANGES = 2_000  # after more than these, dropping all of a store's copies is cheaper

type _Place = tuple[object, str]  # a store's era, and a key


class _Store:
    """What was true of a store at its last check."""

    def __init__(self) -> None:
        self.checking = threading.Lock()
        self.record: stores.StoreRecord | None = None
        self.era = object()  # a new one orphans every copy
        self.checked_at = -_TRUSTED_SECONDS
        self.database_time = EPOCH
        self.writes = self.checked_writes = 0  # by this process

    def checked_within(self, seconds: float) -> bool:
        return self.writes == self.checked_writes and time.monotonic() - self.checked_at < seconds


def _size(place: _Place, found: list[Record]) -> int:
    return _ENTRY_OVERHEAD_BYTES + place[1].__sizeof__() + (len(found[0][0]) if found else 0)


class ReadCache(ForkAware):
    def __init__(self, core: Core, clock: Clock | None) -> None:
        self._core, self._clock = core, clock
        self.after_fork_in_child()
        self.watch_forks()
        core.listeners.append(self._note_writes)

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        self._stores: dict[StoreName, _Store] = {}
        self._copies: OrderedDict[_Place, list[Record]] = OrderedDict()  # least recently used first
        self._bytes = 0

    def _note_writes(self, names: list[StoreName]) -> None:
        for name in names:
            if store := self._stores.get(name):
                with self._mutex:
                    store.writes += 1

    def peek(self, caller: Caller, op: Get) -> Found | None:
        """Answers from memory alone, or gives None. Never blocks."""
        store = self._stores.get((caller.workspace, op.store))
        if store is None or not store.checked_within(_CHECK_SECONDS):
            return None
        found = self._recall(store, op.key)
        return None if found is None else self._answer(caller, store, found, may_block=False)

    def get(self, caller: Caller, op: Get) -> Found:
        name = (caller.workspace, op.store)
        if name not in self._stores and len(self._stores) >= _MOST_STORES:
            self._stores.clear()
        store = self._stores.get(name) or self._stores.setdefault(name, _Store())
        if not store.checked_within(_CHECK_SECONDS) and store.checking.acquire(blocking=False):
            try:
                self._check(name, store)
            finally:
                store.checking.release()
        answer = None
        if store.checked_within(_TRUSTED_SECONDS):
            found = self._recall(store, op.key)
            found = self._fetch(name, store, op.key) if found is None else found
            answer = self._answer(caller, store, found, may_block=True)
        return reads.get(self._core, caller, op) if answer is None else answer

    def _answer(self, caller: Caller, store: _Store, found: list[Record], *, may_block: bool) -> Found | None:
        if not found:
            return Found(False, None)
        doc, store_id = found[0]
        row = read_row(doc)
        if row.expires_at or row.field_expires_at:
            # Never behind the database's clock, which was read after `checked_at`.
            with self._mutex:
                latest = store.database_time + timedelta(seconds=time.monotonic() - store.checked_at)
            if rules.as_of(row, self._clock() if self._clock else latest) is not row:
                return None
        if row.masked and caller.sees_secrets and not may_block:
            return None  # its key may have to be read
        return Found(True, self._core.show(self._core.database, caller, store_id, doc, row))

    def _check(self, name: StoreName, store: _Store) -> None:
        asked_at, writes, old = time.monotonic(), store.writes, store.record
        with self._core.database.reading() as connection:
            new, now = stores.find(connection, *name), connection.now()
            written: list[str] | None = [] if old == new else None
            if old and new and old.settings_id == new.settings_id and written is None:
                missed = new.revision - old.revision
                if 0 <= missed <= _MOST_CHANGES:
                    logged = changes.keys_after(connection, new.id, old.revision, missed)
                    written = logged if len(logged) == missed else None  # history may be off, or trimmed
        with self._mutex:
            if written is None:
                store.era = object()
            for key in written or ():
                self._drop((store.era, key))
            store.record, store.database_time = new, now
            store.checked_at, store.checked_writes = asked_at, writes

    def _recall(self, store: _Store, key: str | int) -> list[Record] | None:
        with self._mutex:
            place = (store.era, str(key))
            if (found := self._copies.get(place)) is not None:
                self._copies.move_to_end(place)
            return found

    def _fetch(self, name: StoreName, store: _Store, key: str | int) -> list[Record]:
        record = store.record
        found = self._core.database.query(rows.SELECT_DOC, (*name, key))
        with self._mutex:
            # A check that came in between may have passed a newer change to this key already.
            if store.record == record:
                self._drop(place := (store.era, str(key)))
                self._copies[place] = found
                self._bytes += _size(place, found)
                while self._bytes > CACHE_BYTES:
                    self._drop(next(iter(self._copies)))
        return found

    def _drop(self, place: _Place) -> None:
        if (found := self._copies.pop(place, None)) is not None:
            self._bytes -= _size(place, found)
