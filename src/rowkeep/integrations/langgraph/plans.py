"""LangGraph's operations in terms of Rowkeep's, written once for sync and async callers.

A plan is a generator: it yields an operation, is sent that operation's result, and returns its answer.
"""

from collections.abc import Generator, Iterable, Mapping
from itertools import batched
from typing import Any

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from rowkeep.integrations.langgraph import filters, keys, lifetimes
from rowkeep.integrations.langgraph.keys import Namespace
from rowkeep.integrations.langgraph.namespaces import list_namespaces
from rowkeep.model import limits
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import Operation
from rowkeep.model.operations.bulk import List, Transaction
from rowkeep.model.operations.keyed import Delete, Get, Put, Touch
from rowkeep.model.rows import Row

type Plan[R] = Generator[Operation[Any], Any, R]


def batch(store: str, ops: Iterable[Op]) -> Plan[list[Result]]:
    """As in LangGraph's own stores, reads see none of the batch's writes, and a key's last write wins."""
    results: list[Result] = []
    writes: dict[str, PutOp] = {}
    for op in ops:
        if isinstance(op, GetOp):
            row = (yield Get(store, keys.row_key(op.namespace, op.key))).row
            if row and row.expires_at and op.refresh_ttl:
                yield from _refresh(store, [row])
            results.append(row and as_item(row, op.namespace, op.key))
        elif isinstance(op, PutOp):
            writes[keys.row_key(op.namespace, op.key)] = op
            results.append(None)
        elif not isinstance(op, SearchOp | ListNamespacesOp):
            raise Invalid(f"{type(op).__name__} is not an operation of a LangGraph store")
        elif not (type(op.limit) is type(op.offset) is int and op.limit >= 0 and op.offset >= 0):
            raise Invalid("limit and offset must be whole numbers, and not negative")
        elif isinstance(op, SearchOp):
            results.append((yield from _search(store, op)))
        else:
            results.append((yield from list_namespaces(store, op)))
    if writes:
        yield from _commits([_write(store, key, op) for key, op in writes.items()])
    return results


def as_item(row: Row, namespace: Namespace, key: str) -> Item:
    return Item(
        value=row.data,
        key=key,
        namespace=namespace,
        created_at=row.created_at,
        updated_at=lifetimes.updated_at(row),
    )


def _write(store: str, key: str, op: PutOp) -> Put | Delete:
    if op.value is None:
        return Delete(store, key)
    if not isinstance(op.value, Mapping):
        raise Invalid(f"an item's value must be a mapping, not {type(op.value).__name__}")
    return Put(store, key, dict(op.value), **lifetimes.lifetime(op.ttl))


def _commits(writes: list[Put | Delete]) -> Plan[None]:
    for chunk in batched(writes, limits.BATCH_ITEMS, strict=False):
        yield Transaction(list(chunk)) if len(chunk) > 1 else chunk[0]


def _refresh(store: str, rows: list[Row]) -> Plan[None]:
    touches = [arguments for row in rows if row.expires_at and (arguments := lifetimes.refresh(row))]
    for chunk in batched(touches, limits.BATCH_ITEMS, strict=False):
        # One row that changed meanwhile fails the transaction, and the others still need their refresh.
        if len(chunk) == 1 or not (yield Transaction([Touch(store, **each) for each in chunk])):
            for each in chunk:
                yield Touch(store, **each)


def _search(store: str, op: SearchOp) -> Plan[list[SearchItem]]:
    """Without an index, LangGraph's stores ignore `query`; so does this."""
    if not (op.filter is None or isinstance(op.filter, dict)):
        raise Invalid("filter must be a dict of field names to values")
    matches = filters.fields_test(op.filter or {})
    where = filters.narrowing(op.filter or {})
    prefix = keys.subtree_prefix(op.namespace_prefix)
    # With a filter, only this side knows which rows count towards the offset.
    skipped_here = op.offset if op.filter else 0
    start: dict[str, Any] | None = {"offset": min(op.offset - skipped_here, limits.LARGEST_COUNT)}
    rows: list[Row] = []
    page_size = op.limit + skipped_here
    while start and len(rows) < op.limit:
        page = yield List(store, prefix, where=where, limit=min(page_size, limits.BATCH_ITEMS), **start)
        found = [row for row in page.rows if matches(row.data)] if op.filter else page.rows
        rows += found[skipped_here : skipped_here + op.limit - len(rows)]
        skipped_here = max(0, skipped_here - len(found))
        start, page_size = page.cursor and {"cursor": page.cursor}, page_size * 4
    if rows and op.refresh_ttl:
        yield from _refresh(store, rows)
    return [
        SearchItem(*keys.split_key(row.key), row.data, row.created_at, lifetimes.updated_at(row))
        for row in rows
    ]
