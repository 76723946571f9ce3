"""A store's recent changes, newest first and by the hour. Only the console asks for these."""

from datetime import datetime, timedelta

from rowkeep.engine.core import Core
from rowkeep.engine.feed import show_change, within_page
from rowkeep.model.callers import Caller
from rowkeep.model.errors import no_such_store
from rowkeep.model.operations.base import Limit, Operation, Positive
from rowkeep.model.results import HistoryPage
from rowkeep.model.times import to_micros
from rowkeep.storage import activity, changes, stores
from rowkeep.storage.database import Connection

type HourlyCounts = dict[datetime, int]  # by the start of the hour, oldest first

_HOURS = 24
_HOUR_MICROS = 3_600 * 10**6


class LatestChanges(Operation[HistoryPage]):
    """List the store's changes, newest first."""

    scope = "history"

    store: str
    limit: Limit = 100
    cursor: Positive | None = None


class CountChanges(Operation[HourlyCounts]):
    """Count the changes of each of the last 24 hours, as far as the store's history keeps them."""

    scope = "history"

    store: str


def _kept(connection: Connection, caller: Caller, slug: str) -> tuple[int, int, int]:
    """The store's id, and the first and last revision of its history."""
    store = stores.find(connection, caller.workspace, slug)
    if store is None:
        raise no_such_store(slug)
    return store.id, changes.horizon(connection, store, to_micros(connection.now())) + 1, store.revision


def latest_changes(core: Core, caller: Caller, op: LatestChanges) -> HistoryPage:
    with core.database.reading() as connection:
        store, first, last = _kept(connection, caller, op.store)
        revisions = activity.newest_revisions(connection, store, first, op.cursor or last, op.limit + 1)
        records = within_page(changes.load(connection, store, revisions[: op.limit]))
        found = [show_change(core, connection, caller, record) for record in records]
        return HistoryPage(found, revisions[len(found)] if len(revisions) > len(found) else None)


def count_changes(core: Core, caller: Caller, op: CountChanges) -> HourlyCounts:
    counts = [0] * _HOURS
    with core.database.reading() as connection:
        kept = _kept(connection, caller, op.store)
        start = connection.now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=_HOURS - 1)
        for hour, count in activity.count_by_period(connection, *kept, to_micros(start), _HOUR_MICROS):
            counts[min(hour, _HOURS - 1)] += count  # the clock may have been set back
    return {start + timedelta(hours=hour): count for hour, count in enumerate(counts)}
