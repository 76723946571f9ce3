"""One locked store during a commit: its rows and leases as they stand, and what must be written."""

from collections.abc import Callable, Iterable
from copy import copy
from datetime import datetime

from rowkeep.engine import documents, purging, rules
from rowkeep.engine.config import StoreConfig
from rowkeep.model import limits
from rowkeep.model.errors import RowCap
from rowkeep.model.rows import NOBODY, ChangeType, Row, Writer
from rowkeep.model.times import to_micros
from rowkeep.model.values import encode
from rowkeep.storage import changes, entries, leases, rows, runs, stores
from rowkeep.storage.database import Connection, Parameters
from rowkeep.storage.entries import Entry
from rowkeep.storage.leases import LeaseRecord
from rowkeep.storage.rows import RowRecord

_CHANGE_OVERHEAD_BYTES = 100


class Overlay:
    """Rows are held as documents, so no two callers ever share a decoded one."""

    def __init__(
        self,
        connection: Connection,
        record: stores.StoreRecord,
        config: StoreConfig,
        now: datetime,
        micros: int,
    ) -> None:
        self.connection = connection
        self.record = record
        self.config = config
        self.now = now
        self.micros = micros
        self.has_line = True  # in `rk_stores`; a store that nothing gets written to is never created
        self.reconfigured = False
        self.touched = False
        self.handled_bytes = 0
        self._rows: dict[str, RowRecord | None] = {}
        self._written: dict[str, RowRecord | None] = {}
        self._entries: dict[str, tuple[set[Entry], set[Entry]]] = {}  # in the database, and wanted
        self._changes: list[Parameters] = []
        self._leases: dict[str, LeaseRecord | None] = {}
        self._written_leases: dict[str, LeaseRecord | None] = {}
        self._runs: dict[str, runs.RunSpan] = {}
        self.purged: dict[str, int] = {}  # up to which revision

    @property
    def exists(self) -> bool:
        return self.record.settings_id is not None

    def savepoint(self) -> Callable[[], None]:
        """Returns a function that undoes whatever is done from now on."""
        saved = {
            name: copy(value)
            for name, value in vars(self).items()
            if name[0] == "_" or name in ("record", "purged")
        }
        return lambda: vars(self).update(saved)

    def load(self, keys: Iterable[str]) -> None:
        """Reads rows ahead, in one statement."""
        wanted = dict.fromkeys([key for key in keys if key not in self._rows])
        size = 0
        for record in rows.load(self.connection, self.record.id, wanted) if self.exists else ():
            self._rows[record[1]] = record
            if (size := size + len(record[5])) > limits.PAGE_BYTES:
                return  # the others are read if their turn comes
        self._rows = wanted | self._rows

    def doc(self, key: str) -> bytes:
        record = self._rows[key]
        assert record
        return record[5]

    def current(self, key: str) -> Row | None:
        """The live row, masked. Any expiry that is due becomes a change first, so each yields exactly one."""
        if key in self._rows:
            record = self._rows[key]
        else:
            record = self._rows[key] = rows.load_one(self.connection, self.record.id, key)
        if record is None:
            return None
        self.handled_bytes += len(record[5])
        stored = documents.read_row(record[5])
        if record[2] is None or record[2] > self.micros:
            return stored
        left = rules.as_of(stored, self.now)
        if left is None:
            self.remove(stored, "expired", NOBODY)
        else:
            left.version = self.next_revision
            sealed = documents.read_sealed(record[5])
            self.save(
                stored, left, documents.write_row(left, {name: sealed[name] for name in left.masked}), NOBODY
            )
        return left

    @property
    def next_revision(self) -> int:
        return self.record.revision + 1

    def make_room(self) -> None:
        """Raises unless the cap allows one more row. Expired rows do not count, so they go now."""
        cap = self.config.settings.row_cap
        limit = 16
        while cap is not None and self.record.row_count >= cap:
            if not limit:
                raise RowCap(f"store {self.record.slug!r} is at its cap of {cap:,} rows", row_cap=cap)
            ended = rows.ended_keys(self.connection, self.record.id, self.micros, limit)
            self.load(ended)
            unflushed = [
                key for key, row in self._written.items() if row and row[3] and row[3] <= self.micros
            ]
            for key in ended + unflushed:
                self.current(key)
            limit = limit * 4 if len(ended) == limit else 0

    def save(self, before: Row | None, row: Row, doc: bytes, writer: Writer, *, fresh: bool = False) -> None:
        """Stores a row, and logs a change if its version is new. `fresh` restarts its count of claims."""
        key = row.key
        old = self._rows[key]
        due = ends = None
        if (row.expires_at or row.field_expires_at) and (first := rules.first_deadline(row)):
            due, ends = to_micros(first), to_micros(end) if (end := rules.end_of(row)) else None
        self.handled_bytes += len(doc)
        attempts = old[4] if old and not fresh else 0
        self._rows[key] = self._written[key] = (self.record.id, key, due, ends, attempts, doc)
        if self.config.indexes or row.tags or (before and before.tags):
            self._reindex(key, before, row)
        if before is None or old is None:
            self.record.row_count += 1
            self._log("created", key, None, None, doc, writer)
        elif row.version != before.version:
            self._log("updated", key, before.version, old[5], doc, writer)

    def remove(self, row: Row, kind: ChangeType, writer: Writer) -> None:
        self._log(kind, row.key, row.version, self.doc(row.key), None, writer)
        self._rows[row.key] = self._written[row.key] = None
        self.record.row_count -= 1
        if self.config.indexes or row.tags:
            self._reindex(row.key, row, None)

    def purge(self, key: str) -> None:
        if self.exists or self._changes:
            self.purged[key] = self.record.revision

    def count_attempt(self, key: str) -> int:
        record = self._rows[key]
        assert record
        attempt = record[4] + 1
        self._rows[key] = self._written[key] = (*record[:4], attempt, record[5])
        return attempt

    def _reindex(self, key: str, before: Row | None, after: Row | None) -> None:
        store = self.record.id
        stored = self._entries[key][0] if key in self._entries else self.config.entries(store, before)
        self._entries[key] = (stored, self.config.entries(store, after))

    def _log(
        self,
        kind: ChangeType,
        key: str,
        previous: int | None,
        before: bytes | None,
        after: bytes | None,
        by: Writer,
    ) -> None:
        record = self.record
        record.revision = revision = record.revision + 1
        if by.run is not None:
            span = self._runs.get(by.run)
            self._runs[by.run] = runs.RunSpan(by.workflow, span.first if span else revision, revision)
        if record.history_micros <= 0 and not record.webhooks:
            record.trimmed = revision
            return
        self._changes.append(
            (record.id, revision, previous, self.micros, record.logged_bytes, kind, key,
             by.workflow, by.run, by.token, after, before)
        )  # fmt: skip
        record.logged_bytes += len(before or b"") + len(after or b"") + _CHANGE_OVERHEAD_BYTES

    def load_leases(self, keys: Iterable[str]) -> None:
        wanted = dict.fromkeys([key for key in keys if key not in self._leases])
        if wanted:
            self._leases |= wanted | leases.live(self.connection, self.record.id, wanted, self.micros)

    def lease(self, key: str) -> LeaseRecord | None:
        """The live lease on a key, or the delay that a release left."""
        self.load_leases((key,))
        return self._leases[key]

    def set_lease(self, key: str, token: str | None, until: datetime | None) -> None:
        lease = (self.record.id, key, token, to_micros(until)) if until else None
        self._leases[key] = self._written_leases[key] = lease

    def configure(self, config: StoreConfig) -> None:
        self.config = config
        self.reconfigured = True
        self.record.history_micros = config.history_micros
        self.record.history_bytes = config.settings.history_bytes

    def flush(self) -> bool:
        """Writes what has changed, and tells whether there was anything."""
        if not (self._written or self._written_leases or self.reconfigured or self.touched):
            return False
        connection, record = self.connection, self.record
        self._flush_record()
        _flush_map(self._written, connection, record.id, rows.save, rows.remove)
        if self._entries:
            moves = self._entries.values()
            entries.remove(connection, [entry for old, new in moves for entry in old - new])
            entries.add(connection, [entry for old, new in moves for entry in new - old])
        if self._changes:
            changes.append(connection, self._changes)
        if self._written_leases:
            _flush_map(self._written_leases, connection, record.id, leases.save, leases.remove)
        if self._runs:
            runs.note_writes(connection, record.workspace, record.id, self._runs, self.micros)
        return True

    def _flush_record(self) -> None:
        record = self.record
        record.pulse += 1
        if self.exists and not self.reconfigured:
            stores.save_counters(self.connection, record)
            return
        record.settings_id = stores.new_id()
        (stores.replace if self.has_line else stores.insert)(self.connection, record)
        stores.save_settings(self.connection, record.id, encode(self.config.settings))

    def flush_purges(self) -> None:
        """Runs last, so that it reaches what this same commit wrote."""
        for key, revision in self.purged.items():
            purging.purge(self.connection, self.record.id, key, revision)


def _flush_map[T](
    written: dict[str, T | None],
    connection: Connection,
    store: int,
    save: Callable[[Connection, list[T]], None],
    remove: Callable[[Connection, int, list[str]], None],
) -> None:
    kept = list(filter(None, written.values()))
    if kept:
        save(connection, kept)
    if len(kept) < len(written):
        remove(connection, store, [key for key, record in written.items() if record is None])
