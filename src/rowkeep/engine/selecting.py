"""Writes that choose their rows by a selection: `claim` and `delete_where`.

Both search without the write lock, so a slow scan holds nobody up, and check each row again under it.
"""

from collections.abc import Iterator
from itertools import batched

from rowkeep.engine import idempotency
from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.engine.expiry import STEP_BYTES
from rowkeep.engine.jobs import Job
from rowkeep.engine.leases import grant_lease
from rowkeep.engine.overlay import Overlay
from rowkeep.engine.reads import snapshot
from rowkeep.engine.search import Match, Search, refuse_sensitive, selects
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.operations.bulk import Claim, DeleteWhere, Selection
from rowkeep.model.ordering import Position
from rowkeep.model.results import ClaimedRow, Claims, Deleted
from rowkeep.model.rows import Row
from rowkeep.model.times import to_micros
from rowkeep.storage import leases

_SPARE_CANDIDATES = 3  # in case other workers take the first ones
_LATER_STEP_ROWS = 250


def _still_selected(store: Overlay, selection: Selection, keys: list[str]) -> Iterator[Row]:
    refuse_sensitive(selection, store.config)
    store.load(keys)
    return (row for key in keys if (row := store.current(key)) and selects(selection, row))


def claim(core: Core, caller: Caller, op: Claim, *, last_try: bool = True) -> Claims:
    caller.require_scope("read", "claim")
    selection, name = op.selection, (caller.workspace, op.store)
    wanted = op.limit + _SPARE_CANDIDATES
    while True:
        keys = _unleased_keys(core, name, selection, wanted)
        if not keys and op.idempotency_key is None:
            return Claims([])
        no_more = len(keys) < wanted

        def apply(batch: Batch, *_: object, keys: list[str] = keys, no_more: bool = no_more) -> Claims:
            store = batch.stores[name]
            store.load_leases(keys)
            free = [key for key in keys if not store.lease(key)]
            taken = list(_still_selected(store, selection, free))[: op.limit]
            if len(taken) < op.limit and not no_more:
                return Claims([])
            shown = [batch.show(store, row, caller) for row in taken]
            return Claims(
                [
                    ClaimedRow(visible, grant_lease(store, row.key, op.lease), store.count_attempt(row.key))
                    for row, visible in zip(taken, shown, strict=True)
                ]
            )

        reply_id = idempotency.reply_id(caller, op)
        job = Job(apply, caller, op, (name,), reply_id=reply_id, keep_failure=last_try and no_more)
        result: Claims = core.committer.commit(job)
        if result or result.replayed or no_more:
            return result
        wanted *= 4


def _unleased_keys(core: Core, name: tuple[str, str], selection: Selection, wanted: int) -> list[str]:
    with snapshot(core, *name) as (connection, store, now):
        if store is None:
            return []

        def unleased(matches: Iterator[Match]) -> Iterator[Match]:
            for chunk in batched(matches, min(wanted, 64), strict=False):
                held = leases.live(connection, store.id, [row.key for row, _ in chunk], to_micros(now))
                yield from (match for match in chunk if match[0].key not in held)

        search = Search(connection, store, core.configs.of(connection, store), selection, now)
        keys, size = [], 0
        for row, doc in search.first(wanted, sieve=unleased):
            keys.append(row.key)
            if (size := size + len(doc)) > limits.PAGE_BYTES:
                break
        return keys


def delete_where(core: Core, caller: Caller, op: DeleteWhere) -> Deleted:
    """A page's worth of rows goes in one commit. More go in small steps, so that other writers get turns."""
    selection, name = op.selection, (caller.workspace, op.store)
    reply_id = idempotency.reply_id(caller, op)
    if reply_id and (earlier := core.in_store(name, lambda batch: idempotency.replay(batch, caller, op))):
        return earlier  # type: ignore[no-any-return]
    deleted, after = 0, None
    while True:
        keys, after = _next_step(core, name, selection, after)

        def apply(batch: Batch, *_: object, keys: list[str] = keys, so_far: int = deleted) -> Deleted:
            store = batch.stores[name]
            doomed = list(_still_selected(store, selection, keys))
            for row in doomed:
                store.remove(row, "deleted", caller.writer)
                if op.purge:
                    store.purge(row.key)
            return Deleted(so_far + len(doomed))

        result: Deleted = core.committer.commit(
            Job(apply, caller, op, (name,), reply_id=None if after else reply_id)
        )
        if after is None:
            return result
        deleted = result.deleted


def _next_step(
    core: Core, name: tuple[str, str], selection: Selection, after: Position | None
) -> tuple[list[str], Position | None]:
    """Keys to delete, and where to go on if they are not the last."""
    most_rows, most_bytes = (
        (_LATER_STEP_ROWS, STEP_BYTES) if after else (limits.BATCH_ITEMS, limits.PAGE_BYTES)
    )
    keys: list[str] = []
    with snapshot(core, *name) as (connection, store, now):
        if store:
            search = Search(connection, store, core.configs.of(connection, store), selection, now)
            for row, doc in search.first(most_rows + 1, after):
                if len(keys) == most_rows or most_bytes <= 0:
                    return keys, (b"", keys[-1])
                keys.append(row.key)
                most_bytes -= len(doc)
    return keys, None
