"""LangGraph's operations in terms of Rowkeep's, written once for sync and async callers.

A plan is a generator: it yields an operation, is sent that operation's result, and returns its answer.
"""

from collections.abc import Generator, Iterable, Mapping
from itertools import batched, takewhile
from typing import Any

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from rowkeep.integrations.langgraph import filters, keys, lifetimes
from rowkeep.integrations.langgraph.keys import Namespace
from rowkeep.model import limits
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import Operation, parse
from rowkeep.model.operations.bulk import List, Transaction
from rowkeep.model.operations.keyed import Delete, Get, Put, Touch
from rowkeep.model.rows import Row

type Plan[R] = Generator[Operation[Any], Any, R]

_NAMESPACE_PAGE = 64


def batch(store: str, ops: Iterable[Op]) -> Plan[list[Result]]:
    """As in LangGraph's own stores, reads see none of the batch's writes, and a key's last write wins."""
    results: list[Result] = []
    writes: dict[str, PutOp] = {}
    for op in ops:
        if isinstance(op, GetOp):
            row = (yield Get(store, keys.row_key(op.namespace, op.key))).row
            if row and row.expires_at and op.refresh_ttl:
                yield from _refresh(store, [row])
            results.append(row and _item(row, op))
        elif isinstance(op, PutOp):
            writes[keys.row_key(op.namespace, op.key)] = op
            results.append(None)
        elif isinstance(op, SearchOp):
            results.append((yield from _search(store, op)))
        elif isinstance(op, ListNamespacesOp):
            results.append((yield from _list_namespaces(store, op)))
        else:
            raise Invalid(f"{type(op).__name__} is not an operation of a LangGraph store")
    if writes:
        yield from _commits([_write(store, key, op) for key, op in writes.items()])
    return results


def _item(row: Row, op: GetOp) -> Item:
    return Item(
        value=row.data,
        key=op.key,
        namespace=op.namespace,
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
    touches = [arguments for row in rows if (arguments := lifetimes.refresh(row))]
    for chunk in batched(touches, limits.BATCH_ITEMS, strict=False):
        # One row that changed meanwhile fails the transaction, and the others still need their refresh.
        if len(chunk) == 1 or not (yield Transaction([Touch(store, **each) for each in chunk])):
            for each in chunk:
                yield Touch(store, **each)


def _check_window(op: SearchOp | ListNamespacesOp) -> None:
    if not all(isinstance(number, int) and number >= 0 for number in (op.limit, op.offset)):
        raise Invalid("limit and offset must be whole numbers, and not negative")


def _search(store: str, op: SearchOp) -> Plan[list[SearchItem]]:
    """Without an index, LangGraph's stores ignore `query`; so does this."""
    _check_window(op)
    if not isinstance(op.filter, Mapping | None):
        raise Invalid("filter must be a mapping of field names to values")
    matches = filters.fields_test(op.filter or {})
    where = filters.narrowing(op.filter or {})
    listing = {"store": store, "prefix": keys.subtree_prefix(op.namespace_prefix), "where": where}
    # With a filter, only this side knows which rows count towards the offset.
    skipped_here = op.offset if op.filter else 0
    start: dict[str, Any] | None = {"offset": op.offset - skipped_here}
    rows: list[Row] = []
    page_size = op.limit + skipped_here
    while start and len(rows) < op.limit:
        page = yield parse(List, listing | start | {"limit": min(page_size, limits.BATCH_ITEMS)})
        found = [row for row in page.rows if matches(row.data)] if op.filter else page.rows
        rows += found[skipped_here : skipped_here + op.limit - len(rows)]
        skipped_here = max(0, skipped_here - len(found))
        start, page_size = page.cursor and {"cursor": page.cursor}, page_size * 4
    if op.refresh_ttl:
        yield from _refresh(store, rows)
    return [
        SearchItem(*keys.split_key(row.key), row.data, row.created_at, lifetimes.updated_at(row))
        for row in rows
    ]


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    path = condition.path
    labels = (
        namespace[: len(path)] if condition.match_type == "prefix" else namespace[::-1][: len(path)][::-1]
    )
    return len(labels) == len(path) and all(
        wanted in ("*", label) for wanted, label in zip(path, labels, strict=True)
    )


def _list_namespaces(store: str, op: ListNamespacesOp) -> Plan[list[Namespace]]:
    """Reads a few rows at a time, and jumps over the rest of the last one's namespace."""
    _check_window(op)
    conditions = op.match_conditions or ()
    root = next((each.path for each in conditions if each.match_type == "prefix"), ())
    prefix = keys.subtree_prefix(tuple(takewhile("*".__ne__, root)))
    found: set[Namespace] = set()
    where = None
    while True:
        page = yield List(store, prefix=prefix, where=where, limit=_NAMESPACE_PAGE)
        namespaces = [keys.split_key(row.key)[0] for row in page.rows]
        for namespace in set(namespaces):
            if all(_fits(namespace, condition) for condition in conditions):
                found.add(namespace[: op.max_depth])
        if not page.cursor:
            return sorted(found)[op.offset : op.offset + op.limit]
        last, shown = namespaces[-1], namespaces[-1][: op.max_depth]
        nothing_new_below = shown and len(shown) == op.max_depth and shown in found
        done = keys.subtree_prefix(shown) if nothing_new_below else keys.row_key(last, "")
        where = {"$key": {"$gte": keys.beyond(done), "$gt": page.rows[-1].key}}
