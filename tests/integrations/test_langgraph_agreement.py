"""RowkeepStore and LangGraph's InMemoryStore, given the same random batches, answer alike."""

import asyncio
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

import rowkeep
from rowkeep.integrations.langgraph import RowkeepStore

# Labels that start alike, sort on either side of the dot, or mean something to SQL.
LABELS = st.sampled_from(["a", "a", "a", "b", "ab", "a-", "-", "a/", "A", "%", "é😀"])
NAMESPACES = st.lists(LABELS, min_size=1, max_size=3).map(tuple)
KEYS = st.sampled_from(["k", "j", "", ".", "a..k", "k/1"])
NAMES = st.sampled_from(["x", "x", "y", "x.y", ""])
NUMBERS = st.sampled_from([0, 1, 1.0, 2, -1.5, 2**40])
SCALARS = NUMBERS | st.sampled_from([None, True, False, "", "1", "red", 'r"d'])


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
        max_leaves=3,
    )


# InMemoryStore raises on a range over anything but a number, so every value has one in `n`.
VALUES = st.builds(lambda fields, n: fields | {"n": n}, st.dictionaries(NAMES, nested(SCALARS)), NUMBERS)
EQUALITIES = st.dictionaries(st.sampled_from(["$eq", "$ne"]), nested(SCALARS), min_size=1)
RANGES = st.dictionaries(
    st.sampled_from(["$gt", "$gte", "$lt", "$lte", "$ne"]), NUMBERS, min_size=1, max_size=2
)
FILTERS = st.one_of(
    st.none(),
    st.dictionaries(NAMES, nested(SCALARS | EQUALITIES), max_size=2),
    st.fixed_dictionaries({"n": RANGES | NUMBERS}),
)
CONDITIONS = st.builds(
    MatchCondition,
    st.sampled_from(["prefix", "suffix"]),
    st.lists(LABELS | st.just("*"), max_size=2).map(tuple),
)
PUTS = st.builds(PutOp, NAMESPACES, KEYS, VALUES, ttl=st.none())
OPS = st.one_of(
    PUTS,
    st.builds(PutOp, NAMESPACES, KEYS, st.none(), ttl=st.none()),
    st.builds(GetOp, NAMESPACES, KEYS),
    st.builds(
        SearchOp,
        st.lists(LABELS, max_size=1).map(tuple) | NAMESPACES,
        FILTERS,
        limit=st.just(1_000),
        offset=st.just(0),
        query=st.sampled_from([None, "red"]),
    ),
    st.builds(
        ListNamespacesOp,
        st.lists(CONDITIONS, max_size=2).map(tuple),
        max_depth=st.none() | st.integers(0, 3),
        limit=st.sampled_from([0, 1, 2, 3, 100]),
        offset=st.integers(0, 2),
    ),
)
_STORES = itertools.count()


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with rowkeep.open(tmp_path_factory.mktemp("db") / "s.db") as db:
        yield db


def comparable(op, result):
    if isinstance(op, SearchOp):  # LangGraph promises no order
        return {(item.namespace, item.key): (repr(item.value), item.score) for item in result}
    return result and (result.namespace, result.key, repr(result.value)) if isinstance(op, GetOp) else result


def without_empty_namespaces(reference):
    """InMemoryStore lists a namespace that was only read from or emptied; LangGraph's databases do not."""
    fresh = InMemoryStore()
    fresh.batch([PutOp(item.namespace, item.key, item.value) for item in reference.search((), limit=1_000)])
    return fresh


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(PUTS, min_size=8, max_size=20), st.lists(st.lists(OPS, max_size=6), min_size=1, max_size=4))
def test_rowkeep_store_agrees_with_the_in_memory_store(db, contents, batches):
    ours, reference = RowkeepStore(db, f"s{next(_STORES)}"), InMemoryStore()
    for turn, ops in enumerate([contents, *batches, [SearchOp((), limit=1_000)]]):
        ops = sorted(ops, key=lambda op: not isinstance(op, ListNamespacesOp))  # before a read adds one
        reference = without_empty_namespaces(reference)
        results = asyncio.run(ours.abatch(ops)) if turn % 2 else ours.batch(ops)
        for op, result, expected in zip(ops, results, reference.batch(ops), strict=True):
            assert comparable(op, result) == comparable(op, expected)


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.lists(PUTS, min_size=8, max_size=20), FILTERS, st.integers(0, 6), st.integers(0, 6))
def test_a_page_is_a_slice_of_the_whole_search(db, contents, wanted, offset, limit):
    ours = RowkeepStore(db, f"s{next(_STORES)}")
    ours.batch(contents)
    whole = ours.search((), filter=wanted, limit=1_000)
    assert ours.search((), filter=wanted, offset=offset, limit=limit) == whole[offset : offset + limit]
