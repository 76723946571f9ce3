"""Reading the change log: a store's feed, and one key's history."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile

from rowkeep.engine.core import Core
from rowkeep.engine.documents import read_row
from rowkeep.engine.expiry import sweep_keys
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import CursorExpired
from rowkeep.model.operations.bulk import Changes, History
from rowkeep.model.results import Feed, HistoryPage
from rowkeep.model.rows import Change, Row, Writer
from rowkeep.model.times import from_micros, to_micros
from rowkeep.storage import changes, rows, stores
from rowkeep.storage.changes import ChangeRecord
from rowkeep.storage.database import Connection, Source


def show_change(core: Core, source: Source, caller: Caller, record: ChangeRecord) -> Change:
    def show(doc: bytes | None) -> Row | None:
        return core.show(source, caller, record.store, doc) if doc and "read" in caller.scopes else None

    writer = Writer(record.workflow, record.run, record.token)
    before, after = show(record.doc_before), show(record.doc_after)
    return Change(record.revision, record.type, record.key, before, after, from_micros(record.at), writer)


def within_page(records: Iterable[ChangeRecord]) -> Iterator[ChangeRecord]:
    size = 0
    for record in records:
        yield record
        size += len(record.doc_before or b"") + len(record.doc_after or b"")
        if size >= limits.PAGE_BYTES:
            return


def read_changes(core: Core, caller: Caller, op: Changes) -> Feed:
    _sweep_store(core, caller.workspace, op.store)
    with core.database.reading() as connection:
        store = stores.find(connection, caller.workspace, op.store)
        if store is None:
            if op.after:
                raise CursorExpired(f"there is no store {op.store!r} any more; start again from 0")
            return Feed([], 0)
        if op.after == store.revision:
            return Feed([], op.after)
        horizon = changes.horizon(connection, store, to_micros(connection.now()))
        if op.after and not _can_resume(connection, store, op.after, horizon):
            raise CursorExpired(
                f"the changes after revision {op.after} are not all kept; list the rows and start again",
                oldest=horizon + 1,
            )
        records = within_page(changes.after(connection, store.id, op.after or horizon, op.limit))
        found = [show_change(core, connection, caller, record) for record in records]
        return Feed(found, found[-1].revision if found else store.revision)


def _sweep_store(core: Core, workspace: str, slug: str) -> None:
    """Lets a reader without a server see expiries too."""
    if keys := rows.overdue_keys(
        core.database, workspace, slug, to_micros(core.database.now()), limits.BATCH_ITEMS
    ):
        sweep_keys(core, (workspace, slug), keys)


def _can_resume(connection: Connection, store: stores.StoreRecord, after: int, horizon: int) -> bool:
    """A restore skips revisions, so a cursor from a lost future lies in a gap, next to no change."""
    if after <= horizon:
        return after == horizon
    return changes.exists(connection, store.id, after + 1) or changes.exists(connection, store.id, after)


def newest_revision(source: Source, store: stores.StoreRecord, key: str) -> int | None:
    """The revision of the key's last change, unless that was a removal which has been trimmed."""
    found = rows.load_one(source, store.id, key)
    return (
        read_row(found[5]).version
        if found
        else changes.last_removal(source, store.id, key, store.revision + 1)
    )


def read_history(core: Core, caller: Caller, op: History) -> HistoryPage:
    key = str(op.key)
    if rows.is_overdue(core.database, caller.workspace, op.store, key, to_micros(core.database.now())):
        sweep_keys(core, (caller.workspace, op.store), [key])
    with core.database.reading() as connection:
        store = stores.find(connection, caller.workspace, op.store)
        if store is None:
            return HistoryPage([])
        horizon = changes.horizon(connection, store, to_micros(connection.now()))
        chain = changes.of_key(
            connection, store.id, key, op.cursor or newest_revision(connection, store, key)
        )
        revisions = list(islice(takewhile(horizon.__lt__, chain), op.limit + 1))
        records = within_page(changes.load(connection, store.id, revisions[: op.limit]))
        found = [show_change(core, connection, caller, record) for record in records]
        return HistoryPage(found, revisions[len(found)] if len(revisions) > len(found) else None)
