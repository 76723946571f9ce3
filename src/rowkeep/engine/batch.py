"""One write transaction: the stores that it has locked, and the replies that it will keep."""

from collections.abc import Iterable

from rowkeep.engine import documents
from rowkeep.engine.config import Configs, StoreConfig
from rowkeep.engine.keyring import Keyring
from rowkeep.engine.overlay import Overlay
from rowkeep.model.callers import Caller
from rowkeep.model.catalogue import StoreSettings
from rowkeep.model.rows import Row
from rowkeep.model.times import to_micros
from rowkeep.storage import replies, stores, tables
from rowkeep.storage.database import Connection

type StoreName = tuple[str, str]  # workspace and slug


class Batch:
    def __init__(
        self, connection: Connection, configs: Configs, keyring: Keyring, names: Iterable[StoreName]
    ) -> None:
        self.connection = connection
        self.keyring = keyring
        # In one order, so that two transactions never wait for each other. The clock is read after.
        locked = [(name, stores.lock(connection, *name)) for name in sorted(names)]
        self.now = connection.now()
        self.micros = to_micros(self.now)
        self.stores: dict[StoreName, Overlay] = {}
        for name, record in locked:
            if record is None or record.settings_id is None:
                self.stores[name] = self._new_store(name, record)
            else:
                self.stores[name] = Overlay(
                    connection, record, configs.of(connection, record), self.now, self.micros
                )
        self.replies: dict[bytes, replies.ReplyRecord | None] = {}
        self.new_replies: list[replies.ReplyRecord] = []
        self._key_id = 0

    def _new_store(self, name: StoreName, deleted: stores.StoreRecord | None) -> Overlay:
        """A store that comes to exist if something is written to it."""
        config = StoreConfig(StoreSettings(name=name[1]))
        revision = max(
            deleted.revision if deleted else 0, tables.read_meta(self.connection, "revision_floor")
        )
        record = stores.StoreRecord(
            *name,
            id=stores.new_id(),
            settings_id=None,
            revision=revision,
            row_count=0,
            logged_bytes=0,
            trimmed=revision,
            pulse=deleted.pulse if deleted else 0,
            webhooks=0,
            history_micros=config.history_micros,
            history_bytes=config.settings.history_bytes,
            created_at=self.micros,
        )
        store = Overlay(self.connection, record, config, self.now, self.micros)
        store.has_line = deleted is not None
        return store

    def current_key(self) -> int:
        self._key_id = self._key_id or self.keyring.current_key(self.connection)
        return self._key_id

    def seal(self, store: Overlay, row: Row) -> tuple[Row, bytes]:
        """A clear row's masked form, and its document."""
        if not store.config.sensitive:
            return row, documents.write_row(row)
        return self.keyring.seal(self.current_key(), store.record.id, row, store.config.sensitive)

    def reveal(self, store: Overlay, row: Row) -> Row:
        """The store's current row, in clear."""
        if not row.masked:
            return row
        return self.keyring.reveal(self.connection, store.record.id, row, store.doc(row.key))

    def show(self, store: Overlay, row: Row | None, caller: Caller) -> Row | None:
        """The store's current row, as far as the caller may see it."""
        if row is None or "read" not in caller.scopes:
            return None
        return self.reveal(store, row) if caller.sees_secrets else row

    def flush(self) -> list[StoreName]:
        """Writes everything, and returns the stores that changed."""
        changed = [name for name, store in self.stores.items() if store.flush()]
        if self.new_replies:
            replies.add(self.connection, self.new_replies)
        for store in self.stores.values():
            if store.purged:
                store.flush_purges()
        return changed
