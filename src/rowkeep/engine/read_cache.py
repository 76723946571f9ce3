"""Documents kept in memory for `get(cached=True)`.

A copy is served only while its store was checked a moment ago, and this process has not written to it
since. A check reads the change log, and drops just the keys that any server has written.
"""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Collection
from datetime import datetime, timedelta

from rowkeep.engine.batch import StoreName
from rowkeep.model.times import EPOCH
from rowkeep.storage import changes, rows, stores
from rowkeep.storage.database import Database
from rowkeep.storage.forks import ForkAware

CACHE_BYTES = 64 * 2**20
FRESH_SECONDS = 0.1
_ENTRY_OVERHEAD_BYTES = 400
_MOST_STORES = 10_000
_MOST_CHANGES = 2_000  # after more than these, dropping all of a store's copies is cheaper

type Copy = tuple[bytes, int] | None  # a document and its store's id, or that there is no such row
type _Place = tuple[object, str]  # a store's era, and a key


class _Store:
    """What was true of a store at its last check."""

    def __init__(self) -> None:
        self.checking = threading.Lock()
        self.record: stores.StoreRecord | None = None
        self.era = object()  # a new one orphans every copy
        self.checked_at = -math.inf
        self.database_time = EPOCH
        self.writes = self.checked_writes = 0  # by this process

    def is_fresh(self) -> bool:
        return self.writes == self.checked_writes and time.monotonic() - self.checked_at < FRESH_SECONDS

    def latest_time(self) -> datetime:
        """Never behind the database's clock, which was read after `checked_at`."""
        return self.database_time + timedelta(seconds=time.monotonic() - self.checked_at)


def _size(place: _Place, copy: Copy) -> int:
    return _ENTRY_OVERHEAD_BYTES + place[1].__sizeof__() + (len(copy[0]) if copy else 0)


class ReadCache(ForkAware):
    """Copies come with a time by which to judge their deadlines."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        self._stores: dict[StoreName, _Store] = {}
        self._copies: OrderedDict[_Place, Copy] = OrderedDict()  # least recently used first
        self._bytes = 0

    def note_writes(self, names: list[StoreName]) -> None:
        for name in names:
            if store := self._stores.get(name):
                with self._mutex:
                    store.writes += 1

    def peek(self, name: StoreName, key: str) -> tuple[Copy, datetime] | None:
        """From memory alone, so it never blocks."""
        with self._mutex:
            store = self._stores.get(name)
            if store and store.is_fresh() and (found := self._recall(store, (key,))):
                return found[key], store.latest_time()
        return None

    def load(self, name: StoreName, keys: Collection[str]) -> tuple[dict[str, Copy], datetime] | None:
        """Reads and keeps what is missing. Gives None while another thread is checking the store."""
        with self._mutex:
            if name not in self._stores and len(self._stores) >= _MOST_STORES:
                self._stores.clear()
            store = self._stores.get(name) or self._stores.setdefault(name, _Store())
        if not store.is_fresh():
            if not store.checking.acquire(blocking=False):
                return None
            try:
                self._check(name, store)
            finally:
                store.checking.release()
        with self._mutex:
            found, record = self._recall(store, keys), store.record
        missing = [key for key in keys if key not in found]
        read = rows.docs(self._database, *name, missing)
        with self._mutex:
            for key in missing:
                found[key] = read.get(key)
                # A check that came in between may have passed a newer change to this key already.
                if store.record == record:
                    self._keep((store.era, key), found[key])
            return found, store.latest_time()

    def _check(self, name: StoreName, store: _Store) -> None:
        asked_at, writes, old = time.monotonic(), store.writes, store.record
        with self._database.reading() as connection:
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

    def _recall(self, store: _Store, keys: Collection[str]) -> dict[str, Copy]:
        found = {}
        for key in keys:
            if (place := (store.era, key)) in self._copies:
                self._copies.move_to_end(place)
                found[key] = self._copies[place]
        return found

    def _keep(self, place: _Place, copy: Copy) -> None:
        self._drop(place)
        self._copies[place] = copy
        self._bytes += _size(place, copy)
        while self._bytes > CACHE_BYTES:
            self._drop(next(iter(self._copies)))

    def _drop(self, place: _Place) -> None:
        if place in self._copies:
            self._bytes -= _size(place, self._copies.pop(place))
