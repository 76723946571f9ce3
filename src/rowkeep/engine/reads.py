"""Reading rows: by key, and by selection. A `glance` raises `TooSlow` rather than hold up an event loop."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

from rowkeep.engine import rules
from rowkeep.engine.core import Core
from rowkeep.engine.documents import read_row
from rowkeep.engine.expiry import sweep_keys
from rowkeep.engine.jobs import job_for
from rowkeep.engine.keyed import batch_too_large
from rowkeep.engine.search import Search
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.names import check_key
from rowkeep.model.operations.base import Key
from rowkeep.model.operations.bulk import GetMany, List
from rowkeep.model.operations.keyed import Get
from rowkeep.model.ordering import read_cursor, write_cursor
from rowkeep.model.results import Found, FoundMany, Page
from rowkeep.model.rows import Row
from rowkeep.model.times import to_micros
from rowkeep.storage import rows, stores
from rowkeep.storage.database import Connection, TooSlow

_SWEEP_KEYS = 256
_UNSWEPT = "lapsed fields must be swept first"

type Snapshot = tuple[Connection, stores.StoreRecord | None, datetime]


def row_at(core: Core, caller: Caller, slug: str, key: Key, glance: bool = False) -> Row | None:
    database = core.database
    found = database.one(rows.SELECT_DOC, (caller.workspace, slug, check_key(key)))
    if not found:
        return None
    doc, store = found
    row = read_row(doc)
    if (row.expires_at or row.field_expires_at) and (left := rules.as_of(row, database.now())) is not row:
        if left is None:
            return None
        if glance:
            raise TooSlow(_UNSWEPT)
        # A field's expiry gives the row a new version, which only a commit can hand out.
        swept: Found = core.committer.commit(job_for(caller, Get(slug, key)))
        return swept.row
    return core.show(database, caller, store, doc, row) if row.masked else row


def get(core: Core, caller: Caller, op: Get, glance: bool = False) -> Found:
    row = row_at(core, caller, op.store, op.key, glance)
    return Found(row is not None, row)


@contextmanager
def snapshot(core: Core, workspace: str, slug: str, glance: bool = False) -> Iterator[Snapshot]:
    """A store at one moment, with no field that has lapsed by then left unswept."""
    now = None
    while True:
        with core.database.glancing() if glance else core.database.reading() as connection:
            store = stores.find(connection, workspace, slug)
            now = now or connection.now()
            lapsed = store and rows.keys_with_lapsed_fields(connection, store.id, to_micros(now), _SWEEP_KEYS)
            if not lapsed:
                yield connection, store, now
                return
        if glance:
            raise TooSlow(_UNSWEPT)
        if not sweep_keys(core, (workspace, slug), lapsed):
            now = None  # the clock may have been set back


def get_many(core: Core, caller: Caller, op: GetMany, glance: bool = False) -> FoundMany:
    keys = list(map(str, op.keys))
    with snapshot(core, caller.workspace, op.store, glance) as (connection, store, now):
        live: dict[str, tuple[int, bytes]] = {}
        asked, micros, size = Counter(keys), to_micros(now), 0
        for owner, key, _, ends, _, doc in rows.load(connection, store.id, asked) if store else ():
            if ends is None or ends > micros:
                live[key] = owner, doc
                if (size := size + asked[key] * len(doc)) > limits.BATCH_BYTES:
                    raise batch_too_large()
        return FoundMany(
            [
                Found(True, core.show(connection, caller, *live[key])) if key in live else Found(False, None)
                for key in keys
            ]
        )


def list_rows(core: Core, caller: Caller, op: List, glance: bool = False) -> Page:
    sort = op.sort or "$key"
    after = read_cursor(sort, op.cursor) if op.cursor else None
    with snapshot(core, caller.workspace, op.store, glance) as (connection, store, now):
        if store is None:
            return Page([], None, 0 if op.count else None)
        search = Search(connection, store, core.configs.of(connection, store), op.selection, now)
        page, size = Page([]), 0
        for row, doc in islice(search.first(op.offset + op.limit + 1, after), op.offset, None):
            if len(page.rows) == op.limit or size >= limits.PAGE_BYTES:
                page.cursor = write_cursor(sort, search.position(page.rows[-1]))
                break
            page.rows.append(core.show(connection, caller, store.id, doc, row) if row.masked else row)
            size += len(doc)
        if op.count:
            page.total = search.count()
        return page
