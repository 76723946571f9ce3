"""Puts back what a run changed, in one commit, as new changes."""

from msgspec import Struct

from rowkeep.engine import documents, idempotency, rules
from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.engine.keyed import apply_keyed
from rowkeep.engine.overlay import Overlay
from rowkeep.engine.runs import find_run, kept_spans
from rowkeep.model.callers import Caller
from rowkeep.model.errors import CursorExpired, Invalid, RowCap, SchemaViolation
from rowkeep.model.operations.keyed import Delete, PutRow
from rowkeep.model.operations.runs import UndoRun
from rowkeep.model.runs import RestoredRow, SkippedRow, Undone
from rowkeep.storage import changes, runs
from rowkeep.storage.database import Rejected

_WRITTEN_SINCE = "written by others since"


class _Edit(Struct):
    """All that a run did to one key."""

    before: bytes | None
    last_revision: int = 0
    left_a_row: bool = False
    interleaved: bool = False  # somebody else wrote between two of the run's changes


def undo_run(core: Core, caller: Caller, op: UndoRun) -> Undone:
    caller.require_scope("history", "undo_run")
    find_run(core.database, caller, op.run)
    slugs = [slug for slug, _, _ in runs.spans(core.database, caller.workspace, op.run)]
    for slug in slugs:
        caller.require_store(slug)

    def undo(batch: Batch) -> Undone:
        if op.idempotency_key is None:
            return _undo(batch, caller, op)
        result: Undone = idempotency.once(
            batch, caller, op, lambda: _undo(batch, caller, op), keep_failure=True
        )
        return result

    return core.alone([(caller.workspace, slug) for slug in slugs], undo)


def _undo(batch: Batch, caller: Caller, op: UndoRun) -> Undone:
    result = Undone([], [])
    for record, first, last, whole in list(kept_spans(batch.connection, caller.workspace, op.run)):
        store = batch.stores.get((caller.workspace, record.slug))
        if store is None:
            raise Rejected(f"run {op.run!r} is still writing")
        if not whole:
            raise CursorExpired(
                f"run {op.run!r} cannot be undone: its changes to {record.slug!r} are not all kept"
            )
        rollback = store.savepoint()
        edits = _edits(store, op.run, first, last)
        store.load(edits)
        # Deletions go first, to make room under the cap.
        for key, edit in sorted(edits.items(), key=lambda item: item[1].before is not None):
            if reason := _obstacle(store, op.run, key, edit) or _put_back(batch, store, caller, key, edit):
                result.skipped.append(SkippedRow(record.slug, key, reason))
            else:
                result.restored.append(RestoredRow(record.slug, key))
        if op.dry_run:
            rollback()
    return result


def _edits(store: Overlay, run: str, first: int, last: int) -> dict[str, _Edit]:
    edits: dict[str, _Edit] = {}
    for change in changes.of_run(store.connection, store.record.id, run, first, last):
        if edit := edits.get(change.key):
            previous = change.previous or _last_removal(store, change.key, change.revision)
            edit.interleaved |= previous != edit.last_revision
        else:
            edit = edits[change.key] = _Edit(change.doc_before)
        edit.last_revision, edit.left_a_row = change.revision, change.doc_after is not None
    return edits


def _last_removal(store: Overlay, key: str, before: int) -> int | None:
    return changes.last_removal(store.connection, store.record.id, key, before)


def _obstacle(store: Overlay, run: str, key: str, edit: _Edit) -> str | None:
    revision = store.next_revision
    row = store.current(key)
    if edit.interleaved:
        return "written by others during the run"
    if row is None:
        if edit.left_a_row:
            return "deleted or expired since"
        expired_just_now = store.next_revision != revision
        if expired_just_now or _last_removal(store, key, revision) != edit.last_revision:
            return _WRITTEN_SINCE
    elif row.version != edit.last_revision or row.written_by.run != run:
        return _WRITTEN_SINCE
    return "purged" if edit.before and documents.is_purged(edit.before) else None


def _put_back(batch: Batch, store: Overlay, caller: Caller, key: str, edit: _Edit) -> str | None:
    """Returns why not, if the store no longer accepts the old row."""
    row = None
    if edit.before:
        old = batch.keyring.reveal(
            batch.connection, store.record.id, documents.read_row(edit.before), edit.before
        )
        row = rules.as_of(old, batch.now)
    slug = store.record.slug
    try:
        if row is None:
            apply_keyed(batch, caller, Delete(slug, key))
        else:
            fields = (row.data, row.tags, row.expires_at, row.field_expires_at, row.created_at)
            apply_keyed(batch, caller, PutRow(slug, key, *fields))
    except (SchemaViolation, RowCap, Invalid) as error:
        return error.message
    return None
