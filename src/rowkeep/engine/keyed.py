"""Applies keyed operations, alone or as a transaction, to a batch. One that fails changes nothing."""

from collections.abc import Callable, Iterable
from typing import Any

from rowkeep.engine import leases, rules, writes
from rowkeep.engine.batch import Batch
from rowkeep.engine.overlay import Overlay
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import RowkeepError, TooLarge
from rowkeep.model.operations.bulk import Transaction
from rowkeep.model.operations.keyed import (
    Acquire,
    Delete,
    Get,
    Release,
    Renew,
)
from rowkeep.model.results import Found, Outcomes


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
        writes.fill_value(caller, op, result)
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


_APPLY: dict[type, Callable[[Batch, Overlay, Caller, Any], Any]] = {
    **dict.fromkeys(rules.RULES, writes.write),
    Get: _get,
    Delete: writes.delete,
    Acquire: leases.acquire,
    Renew: leases.renew,
    Release: leases.release,
}
KEYED = frozenset(_APPLY)
