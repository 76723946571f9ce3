"""Puts one row back as its history shows it. Only the console asks for this.

A masked reader cannot do it with a plain write: the mask would keep today's secret, not bring back the old.
"""

from copy import replace

from rowkeep.engine import documents, rules
from rowkeep.engine.batch import Batch
from rowkeep.engine.catalogue import existing_store
from rowkeep.engine.core import Core
from rowkeep.engine.keyed import apply_keyed
from rowkeep.engine.overlay import Overlay
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Conflict, CursorExpired
from rowkeep.model.operations.base import Natural, Operation, Positive
from rowkeep.model.operations.keyed import PutRow
from rowkeep.model.results import Write
from rowkeep.model.rows import Row
from rowkeep.model.times import deadline
from rowkeep.storage import changes


class RevertRow(Operation[Write]):
    """Bring back the data and tags that a change left, or that it removed."""

    scope = "write"
    writes = True

    store: str
    revision: Positive
    seen_version: Natural  # of the row as the caller saw it; 0 for no row


def revert_row(core: Core, caller: Caller, op: RevertRow) -> Write:
    caller.require_scope("history", "restoring a row")

    def revert(batch: Batch) -> Write:
        store = existing_store(batch)
        old = _kept_row(batch, store, op.revision)
        current = store.current(old.key)
        if op.seen_version != (current.version if current else 0):
            raise Conflict("somebody else has changed this row since you opened it; nothing was restored")
        if current:
            old = replace(old, created_at=current.created_at)
        elif rules.as_of(old, batch.now) is None:  # or it would be gone again at once
            old = replace(old, expires_at=deadline(batch.now, store.config.default_ttl))
        timed = current or old
        deadlines = {
            name: at
            for name, at in timed.field_expires_at.items()
            if at > batch.now and type(old.data) is dict and name in old.data
        }
        put = PutRow(op.store, old.key, old.data, old.tags, timed.expires_at, deadlines, old.created_at)
        result: Write = apply_keyed(batch, caller, put)
        return result

    return core.alone([(caller.workspace, op.store)], revert)


def _kept_row(batch: Batch, store: Overlay, revision: int) -> Row:
    found = list(changes.load(batch.connection, store.record.id, [revision]))
    if not found or revision <= changes.horizon(batch.connection, store.record, batch.micros):
        raise CursorExpired(f"version {revision} is no longer in the store's history")
    doc = found[0].doc_after or found[0].doc_before
    assert doc
    if documents.is_purged(doc):
        raise Conflict(f"version {revision} was purged, so its values are gone")
    return batch.keyring.reveal(batch.connection, store.record.id, documents.read_row(doc), doc)
