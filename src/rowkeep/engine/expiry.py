"""Turns passed deadlines into changes. Reads never depend on it; the feed and the disk do."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from rowkeep.engine.batch import Batch, StoreName
from rowkeep.engine.core import Core
from rowkeep.model.times import to_micros
from rowkeep.storage import rows

# Small enough that other writers hardly notice a step.
STEP_ROWS = 250
STEP_BYTES = 2 * 2**20


def _sweep(name: StoreName, keys: Sequence[str], batch: Batch) -> bool:
    store = batch.stores[name]
    revision = store.record.revision
    store.load(keys)
    for key in keys:
        store.current(key)
    return store.record.revision != revision


def sweep_keys(core: Core, name: StoreName, keys: Sequence[str]) -> bool:
    """Returns whether any of them had a deadline to act on."""
    return bool(core.in_store(name, partial(_sweep, name, keys)))


def sweep_step(core: Core) -> bool:
    """Sweeps the earliest overdue rows of all stores, and returns whether there may be more."""
    overdue = rows.overdue(core.database, to_micros(core.database.now()), STEP_ROWS, core.passed_over())
    by_store: defaultdict[StoreName, list[str]] = defaultdict(list)
    size = 0
    for workspace, slug, key, row_bytes in overdue:
        by_store[workspace, slug].append(key)
        if (size := size + row_bytes) > STEP_BYTES:
            break
    for name, keys in by_store.items():
        core.chore(name, partial(_sweep, name, keys))
    return len(overdue) == STEP_ROWS or size > STEP_BYTES
