"""Takes, renews and ends leases in a batch."""

import os

from rowkeep.engine.batch import Batch
from rowkeep.engine.overlay import Overlay
from rowkeep.model.callers import Caller
from rowkeep.model.operations.keyed import (
    Acquire,
    Release,
    Renew,
)
from rowkeep.model.results import Applied, Lease
from rowkeep.model.times import after, deadline


def holds(store: Overlay, key: str, token: str) -> bool:
    lease = store.lease(key)
    return lease is not None and lease[2] == token


def grant_lease(store: Overlay, key: str, duration: object) -> str:
    token = os.urandom(16).hex()
    store.set_lease(key, token, after(store.now, duration))
    return token


def acquire(batch: Batch, store: Overlay, caller: Caller, op: Acquire) -> Lease:
    key = str(op.key)
    row = batch.show(store, store.current(key), caller)
    if taken := store.lease(key):
        return Lease(False, retry_after=(taken[3] - store.micros) / 1e6, row=row)
    return Lease(True, grant_lease(store, key, op.lease), after(store.now, op.lease), row=row)


def renew(batch: Batch, store: Overlay, caller: Caller, op: Renew) -> Applied:
    if held := holds(store, str(op.key), op.lease_token):
        store.set_lease(str(op.key), op.lease_token, after(store.now, op.lease))
    return Applied(held)


def release(batch: Batch, store: Overlay, caller: Caller, op: Release) -> Applied:
    if held := holds(store, str(op.key), op.lease_token):
        store.set_lease(str(op.key), None, deadline(store.now, op.delay))
    return Applied(held)
