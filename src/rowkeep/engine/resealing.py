"""Encrypts stored values again: when a schema marks other fields, and when the key is rotated."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rowkeep.engine import documents
from rowkeep.engine.batch import Batch
from rowkeep.engine.core import Core
from rowkeep.engine.overlay import Overlay
from rowkeep.engine.secret_key import generate_key, parse_keys
from rowkeep.engine.upkeep import finish_scrub, request_scrub
from rowkeep.model.errors import Invalid
from rowkeep.model.paths import parse_path
from rowkeep.storage import changes, replies, rows, stores

_STEP = 100

# Takes where the last step ended (None at first), and returns where this one did (None when done).
type Step = Callable[[Batch, Overlay, Any], Any]


def _resealed(batch: Batch, store: Overlay, doc: bytes, *, past: bool) -> bytes:
    """In the `past`, what was sealed stays sealed even if the schema no longer marks it."""
    row = documents.read_row(doc)
    paths = {*store.config.sensitive, *(map(parse_path, row.masked) if past else ())}
    if (not paths and not row.masked) or documents.is_purged(doc):
        return doc
    clear = batch.keyring.reveal(batch.connection, store.record.id, row, doc)
    return batch.keyring.seal(batch.current_key(), store.record.id, clear, sorted(paths))[
        1
    ]  # outer paths first


def _rows_step(batch: Batch, store: Overlay, last: str | None) -> str | None:
    keys = [
        key
        for key, _ in rows.walk(batch.connection, store.record.id, rows.KeyRange().beyond(last or ""), _STEP)
    ]
    records = rows.load(batch.connection, store.record.id, keys)
    rows.save(
        batch.connection, [(*each[:5], _resealed(batch, store, each[5], past=False)) for each in records]
    )
    return keys[-1] if len(keys) == _STEP else None


def _changes_step(batch: Batch, store: Overlay, last: tuple[int, int] | None) -> tuple[int, int] | None:
    # The end is fixed at the start, or a busy store would never be done.
    after, end = last or (0, store.record.revision)
    records = list(changes.after(batch.connection, store.record.id, after, _STEP))
    for each in records:
        each.doc_before = each.doc_before and _resealed(batch, store, each.doc_before, past=True)
        each.doc_after = each.doc_after and _resealed(batch, store, each.doc_after, past=True)
    changes.rewrite(batch.connection, records)
    return (records[-1].revision, end) if records and records[-1].revision < end else None


def _replies_step(batch: Batch, store: Overlay, last: replies.ReplyRow | None) -> replies.ReplyRow | None:
    found = replies.rows_after(batch.connection, store.record.id, last, _STEP)
    replies.rewrite_rows(
        batch.connection, [(*row[:4], _resealed(batch, store, row[4], past=True)) for row in found]
    )
    return found[-1] if len(found) == _STEP else None


# Rows come first, since a write copies a row's document into history.
_STEPS: tuple[Step, ...] = (_rows_step, _changes_step, _replies_step)


def reseal_store(batch: Batch, store: Overlay) -> None:
    """All in the caller's transaction."""
    for step in _STEPS:
        last = step(batch, store, None)
        while last is not None:
            last = step(batch, store, last)
    request_scrub(batch)


def rotate_key(core: Core, new_key: str | None = None) -> None:
    """Moves the database to a new secret key in one commit, then encrypts every secret afresh in steps.

    Without `new_key`, one is made, which needs a key file to keep it in.
    """
    secret_key = core.keyring.secret_key
    if new_key is None and secret_key.file is None:
        raise Invalid(f"the key comes from {secret_key.origin}, so the new one must be given too")
    new_secret = parse_keys(new_key or generate_key(), "the new key")[0]
    core.alone([], lambda batch: core.keyring.rotate(batch.connection, new_secret))
    secret_key.use(new_secret)
    for record in stores.everywhere(core.database):
        for step in _STEPS:
            name, last = (record.workspace, record.slug), None
            while (last := core.alone([name], partial(_take_step, step, last))) is not None:
                pass
    core.alone([], request_scrub)
    finish_scrub(core)


def _take_step(step: Step, last: Any, batch: Batch) -> Any:
    (store,) = batch.stores.values()
    return step(batch, store, last)
