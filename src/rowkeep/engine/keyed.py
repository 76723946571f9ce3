"""Applies keyed operations, alone or as a transaction, to a batch. One that fails changes nothing."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from rowkeep.engine import rules
from rowkeep.engine.batch import Batch
from rowkeep.engine.overlay import Overlay
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Forbidden, Invalid, RowkeepError, TooLarge, no_such_store
from rowkeep.model.operations.bulk import Transaction
from rowkeep.model.operations.keyed import (
    Acquire,
    Advance,
    Delete,
    FieldOperation,
    Get,
    Increment,
    Put,
    PutRow,
    Release,
    Renew,
    RowWrite,
)
from rowkeep.model.paths import format_path, parse_path, value_at, with_value
from rowkeep.model.results import Applied, Count, FieldWrite, Found, Lease, Outcomes, Reason, Write
from rowkeep.model.rows import Row
from rowkeep.model.times import after, deadline
from rowkeep.model.values import MASK, MISSING, check_size, encode, same


def apply_keyed(batch: Batch, caller: Caller, op: Any) -> Any:
    return _APPLY[type(op)](batch, batch.stores[caller.workspace, op.store], caller, op)


def apply_transaction(batch: Batch, caller: Caller, transaction: Transaction) -> Outcomes:
    members = transaction.operations
    stores = {slug: batch.stores[caller.workspace, slug] for slug in {op.store for op in members}}
    rollbacks = [store.savepoint() for store in stores.values()]
    results: list[Any] = []
    size = 0
    try:
        for op in members:
            store = stores[op.store]
            size -= store.handled_bytes
            result = _APPLY[type(op)](batch, store, caller, op)
            if (size := size + store.handled_bytes) > limits.BATCH_BYTES:
                raise batch_too_large()
            results.append(result)
            if not result and _aborts(op, result):
                break
        else:
            return Outcomes(True, results=results)
    except RowkeepError as error:
        _call_all(rollbacks)
        raise error.in_operation(len(results)) from None
    _call_all(rollbacks)
    if getattr(result, "row", None):  # as it is now, and not as the undone members left it
        result.row = batch.show(store, store.current(op.key), caller)
        fill_value(caller, op, result)
    # What came before the failure never happened, so its results say nothing.
    undone = [op.result(False) if op.writes else Found(False, None) for op in members[: len(results) - 1]]
    return Outcomes(False, results=[*undone, result], failed_at=len(undone))


def batch_too_large() -> TooLarge:
    limit = limits.BATCH_BYTES
    return TooLarge(f"these rows come to more than {limit >> 20} MiB; use fewer at a time", limit=limit)


def _aborts(op: Any, result: Any) -> bool:
    if type(op) is Get:
        return False
    # A row that is gone already is all that a plain delete asks for.
    return not (type(op) is Delete and result.reason == "missing" and not op.if_exists and not op.if_version)


def _call_all(functions: Iterable[Callable[[], None]]) -> None:
    for function in functions:
        function()


def _get(batch: Batch, store: Overlay, caller: Caller, op: Get) -> Found:
    row = batch.show(store, store.current(str(op.key)), caller)
    return Found(row is not None, row)


def _unmet(store: Overlay, op: RowWrite[Any], current: Row | None) -> Reason | None:
    if op.lease_token and not _holds(store, str(op.key), op.lease_token):
        return "lease"
    return rules.unmet_condition(op, current)


def _write(batch: Batch, store: Overlay, caller: Caller, op: RowWrite[Any]) -> Write:
    if not caller.creates_stores and not store.exists:
        raise no_such_store(op.store)
    config = store.config
    stored = store.current(str(op.key))
    if config.sensitive:
        _guard_secrets(store, caller, op)
    if reason := _unmet(store, op, stored):
        return _refusal(batch, store, caller, op, stored, reason)
    current = batch.reveal(store, stored) if stored and stored.masked else stored
    row = rules.RULES[type(op)](op, current, store.now, config.default_ttl)
    if row is None:
        return _refusal(batch, store, caller, op, stored, "bounds")
    replaces = type(op) is Put or type(op) is PutRow
    if config.sensitive:
        _keep_masked_secrets(store, current, row)
    if config.sensitive or not replaces:  # data that is put as it came has been measured already
        check_size(row.data, _encoded(row.data), "the row's data")
    if config.schema:
        _check_schema(store, row)
    if current is None and config.settings.row_cap:
        store.make_room()
    changed = current is None or not same(current.data, row.data)
    if config.sensitive and not caller.sees_secrets:
        changed |= _sets_secret(store, op)  # or an unchanged version would confirm a guess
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


def _guard_secrets(store: Overlay, caller: Caller, op: RowWrite[Any]) -> None:
    # Bounds and comparisons would let a caller find a secret by halving.
    compares = type(op) is Advance or type(op) is Increment
    if compares and not caller.sees_secrets:
        assert isinstance(op, FieldOperation)
        if store.config.touches_secret(parse_path(op.field)):
            raise Forbidden(f"{op.op} on a sensitive field needs the 'secrets' scope", scope="secrets")


def _sets_secret(store: Overlay, op: RowWrite[Any]) -> bool:
    paths = [op.field] if isinstance(op, FieldOperation) else getattr(op, "unset", None) or ()
    data = getattr(op, "data", None)
    return any(store.config.touches_secret(parse_path(path)) for path in paths) or any(
        value_at(data, path) not in (MASK, MISSING) for path in store.config.sensitive
    )


def _keep_masked_secrets(store: Overlay, current: Row | None, row: Row) -> None:
    for path in store.config.sensitive:
        if value_at(row.data, path) == MASK:
            secret = value_at(current.data, path) if current else MISSING
            if secret is MISSING:
                raise Invalid(f"{format_path(path)!r} holds the mask, but there is no stored secret to keep")
            row.data = with_value(row.data, path, secret)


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


def _delete(batch: Batch, store: Overlay, caller: Caller, op: Delete) -> Write:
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


def _holds(store: Overlay, key: str, token: str) -> bool:
    lease = store.lease(key)
    return lease is not None and lease[2] == token


def grant_lease(store: Overlay, key: str, duration: object) -> str:
    token = os.urandom(16).hex()
    store.set_lease(key, token, after(store.now, duration))
    return token


def _acquire(batch: Batch, store: Overlay, caller: Caller, op: Acquire) -> Lease:
    key = str(op.key)
    row = batch.show(store, store.current(key), caller)
    if taken := store.lease(key):
        return Lease(False, retry_after=(taken[3] - store.micros) / 1e6, row=row)
    return Lease(True, grant_lease(store, key, op.lease), after(store.now, op.lease), row=row)


def _renew(batch: Batch, store: Overlay, caller: Caller, op: Renew) -> Applied:
    if held := _holds(store, str(op.key), op.lease_token):
        store.set_lease(str(op.key), op.lease_token, after(store.now, op.lease))
    return Applied(held)


def _release(batch: Batch, store: Overlay, caller: Caller, op: Release) -> Applied:
    if held := _holds(store, str(op.key), op.lease_token):
        store.set_lease(str(op.key), None, deadline(store.now, op.delay))
    return Applied(held)


_APPLY: dict[type, Callable[[Batch, Overlay, Caller, Any], Any]] = {
    **dict.fromkeys(rules.RULES, _write),
    Get: _get,
    Delete: _delete,
    Acquire: _acquire,
    Renew: _renew,
    Release: _release,
}
KEYED = frozenset(_APPLY)
