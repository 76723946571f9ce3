"""Keeps the first reply to an idempotency key, in the commit that caused it, and gives it to repeats."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from hashlib import sha256
from typing import Any

from rowkeep.engine import documents
from rowkeep.engine.batch import Batch
from rowkeep.engine.writes import fill_value
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid
from rowkeep.model.operations.base import RETRY_KEY_PREFIX, Repeatable
from rowkeep.model.operations.bulk import Transaction
from rowkeep.model.results import Claims, FieldWrite, Outcomes
from rowkeep.model.values import decode, encode, encode_sorted
from rowkeep.storage import replies


def reply_id(caller: Caller, op: Repeatable[Any]) -> bytes | None:
    if op.idempotency_key is None:
        return None
    return sha256(encode((caller.workspace, caller.token_id, op.idempotency_key))).digest()[:20]


def load_replies(batch: Batch, ids: Iterable[bytes]) -> None:
    wanted = dict.fromkeys([each for each in ids if each not in batch.replies])
    batch.replies |= wanted
    for record in replies.load(batch.connection, wanted):
        if record.expires_at > batch.micros:
            batch.replies[record.id] = record
        else:
            replies.remove_lapsed(batch.connection, [record.id], batch.micros)


def once(
    batch: Batch, caller: Caller, op: Repeatable[Any], apply: Callable[[], Any], *, keep_failure: bool
) -> Any:
    """Applies `op` unless its key has a reply. Without `keep_failure`, a falsy result is not the reply."""
    if (earlier := replay(batch, caller, op)) is not None:
        return earlier
    # Before applying, so that a wrong secret key fails while nothing has changed.
    fingerprint = _fingerprint(batch, op, keyed=_has_secrets(batch, caller, op))
    result = apply()
    if result or keep_failure:
        _keep(batch, caller, op, fingerprint, result)
    return result


def replay(batch: Batch, caller: Caller, op: Repeatable[Any]) -> Any:
    """The stored reply to `op`, or None."""
    key = reply_id(caller, op)
    assert key
    load_replies(batch, (key,))
    record = batch.replies[key]
    if record is None:
        return None
    if record.fingerprint != _fingerprint(batch, op, keyed=record.fingerprint.startswith(b"k")):
        raise Invalid("this idempotency_key was already used with other arguments")
    result = op.read_result(decode(record.reply))
    result.replayed = True
    holders = list(_row_holders(op, result))
    kept = replies.rows_of(batch.connection, key) if record.rows is None else record.rows
    for _, place, store, _, doc in kept:
        member, holder = holders[place]
        holder.row = documents.read_row(doc)
        if holder.row.masked and caller.sees_secrets:
            holder.row = batch.keyring.reveal(batch.connection, store, holder.row, doc)
        fill_value(caller, member, holder)
    return result


def _has_secrets(batch: Batch, caller: Caller, op: Any) -> bool:
    members = op.operations if type(op) is Transaction else [op] if hasattr(op, "store") else []
    return any(batch.stores[caller.workspace, member.store].config.sensitive for member in members)


def _fingerprint(batch: Batch, op: Repeatable[Any], *, keyed: bool) -> bytes:
    text = encode_sorted(op)
    return b"k" + batch.keyring.digest(batch.connection, text) if keyed else b"p" + sha256(text).digest()


def _row_holders(op: Any, result: Any) -> Iterator[tuple[Any, Any]]:
    """Each part of a result that can carry a row, with the operation that it answers."""
    if isinstance(result, Outcomes):
        yield from zip(op.operations, result.results, strict=False)
    elif isinstance(result, Claims):
        yield from ((op, claim) for claim in result.claims)
    else:
        yield op, result


def _keep(batch: Batch, caller: Caller, op: Repeatable[Any], fingerprint: bytes, result: Any) -> None:
    key = reply_id(caller, op)
    assert key and op.idempotency_key
    rows: list[replies.ReplyRow] = []
    bare = copy(result)
    if isinstance(bare, Outcomes):
        bare.results = list(map(copy, bare.results))
    elif isinstance(bare, Claims):
        bare.claims = list(map(copy, bare.claims))
    for place, (member, holder) in enumerate(_row_holders(op, bare)):
        if row := getattr(holder, "row", None):
            store = batch.stores[caller.workspace, member.store]
            doc = documents.write_row(row) if row.masked else batch.seal(store, row)[1]
            rows.append((key, place, store.record.id, row.key, doc))
            holder.row = None
            if isinstance(holder, FieldWrite):
                holder.value = None
    brief = op.idempotency_key.startswith(RETRY_KEY_PREFIX)
    expires_at = batch.micros + (limits.RETRY_REPLY_SECONDS if brief else limits.REPLY_SECONDS) * 10**6
    batch.replies[key] = record = replies.ReplyRecord(key, expires_at, fingerprint, encode(bare), rows)
    batch.new_replies.append(record)
