"""Writes and deletes one row in a batch: conditions, the rule, the store's checks, and the result."""

from typing import Any

from rowkeep.engine import leases, masking, rules
from rowkeep.engine.batch import Batch
from rowkeep.engine.overlay import Overlay
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid, no_such_store
from rowkeep.model.operations.keyed import (
    Delete,
    Increment,
    Put,
    PutRow,
    RowWrite,
)
from rowkeep.model.paths import parse_path, value_at
from rowkeep.model.results import Count, FieldWrite, Reason, Write
from rowkeep.model.rows import Row
from rowkeep.model.values import MISSING, check_size, encode, same


def write(batch: Batch, store: Overlay, caller: Caller, op: RowWrite[Any]) -> Write:
    if not caller.creates_stores and not store.exists:
        raise no_such_store(op.store)
    config = store.config
    stored = store.current(str(op.key))
    if config.sensitive:
        masking.refuse_comparisons(store, caller, op)
    if reason := _unmet(store, op, stored):
        return _refusal(batch, store, caller, op, stored, reason)
    current = batch.reveal(store, stored) if stored and stored.masked else stored
    row = rules.RULES[type(op)](op, current, store.now, config.default_ttl)
    if row is None:
        return _refusal(batch, store, caller, op, stored, "bounds")
    replaces = type(op) is Put or type(op) is PutRow
    if config.sensitive:
        masking.keep_masked_secrets(store, current, row)
    if config.sensitive or not replaces:  # data that is put as it came has been measured already
        check_size(row.data, _encoded(row.data), "the row's data")
    if config.schema:
        _check_schema(store, row)
    if current is None and config.settings.row_cap:
        store.make_room()
    changed = current is None or not same(current.data, row.data)
    if config.sensitive and not caller.sees_secrets:
        changed |= masking.sets_secret(store, op)  # or an unchanged version would confirm a guess
    row.version = (
        current.version if current and not changed and _same_marks(current, row) else store.next_revision
    )
    row.written_by = caller.writer
    masked, doc = batch.seal(store, row)
    store.save(stored, masked, doc, caller.writer, fresh=replaces)
    if op.release:
        store.set_lease(row.key, None, None)
    shown = (row if masked is row or caller.sees_secrets else masked) if "read" in caller.scopes else None
    result: Write = op.result(True, created=current is None, changed=changed, row=shown)
    if op.result is not Write:
        fill_value(caller, op, result)
    return result


def delete(batch: Batch, store: Overlay, caller: Caller, op: Delete) -> Write:
    key = str(op.key)
    stored = store.current(key)
    if reason := _unmet(store, op, stored):
        return _refusal(batch, store, caller, op, stored, reason)
    shown = batch.show(store, stored, caller)
    if stored:
        store.remove(stored, "deleted", caller.writer)
    if op.purge:
        store.purge(key)
    if op.release:
        store.set_lease(key, None, None)
    return Write(True, changed=True, row=shown) if stored else Write(False, reason="missing")


def _unmet(store: Overlay, op: RowWrite[Any], current: Row | None) -> Reason | None:
    if op.lease_token and not leases.holds(store, str(op.key), op.lease_token):
        return "lease"
    return rules.unmet_condition(op, current)


def _refusal(
    batch: Batch, store: Overlay, caller: Caller, op: RowWrite[Any], row: Row | None, why: Reason
) -> Write:
    result: Write = op.result(False, reason=why, row=batch.show(store, row, caller))
    fill_value(caller, op, result)
    if isinstance(result, Count) and isinstance(op, Increment) and row and why == "bounds":
        deadlines = (row.expires_at, row.field_expires_at.get(parse_path(op.field)[0]))
        if end := min(filter(None, deadlines), default=None):
            result.retry_after = (end - store.now).total_seconds()
    return result


def fill_value(caller: Caller, op: Any, result: Any) -> None:
    """Takes `value` from the row as shown, so that it is masked and withheld just as the row is."""
    if isinstance(result, FieldWrite):
        value = value_at(result.row.data, parse_path(op.field)) if result.row else MISSING
        uncounted = type(op) is Increment and result.reason == "bounds" and "read" in caller.scopes
        result.value = (0 if uncounted else None) if value is MISSING else value


def _encoded(data: Any) -> bytes:
    try:
        return encode(data)
    except ValueError:
        raise Invalid("the result has more digits than a number may have") from None


def _same_marks(old: Row, new: Row) -> bool:
    """Whether all that a row has besides its data is as it was."""
    return (
        old.tags == new.tags
        and old.expires_at == new.expires_at
        and old.field_expires_at == new.field_expires_at
        and old.created_at == new.created_at
    )


def _check_schema(store: Overlay, row: Row) -> None:
    schema = store.config.schema
    assert schema
    schema.check(row.data)
    if row.field_expires_at and (needed := schema.required_among(row.data, row.field_expires_at)):
        raise Invalid(f"the schema requires {min(needed)!r}, so that field cannot have a deadline of its own")
