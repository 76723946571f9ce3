"""RowkeepStore beside LangGraph's SqliteStore, each syncing every commit to disk."""

import itertools
import random
from collections.abc import Callable
from contextlib import ExitStack

from langgraph.store.base import BaseStore, PutOp

import rowkeep
from benchmarks.harness import Bench, per_second, sample_row
from benchmarks.langgraph_peer import SHIPPED, TUNED, sqlite_store
from rowkeep.integrations.langgraph import RowkeepStore

_PER_USER = 100
# The work, how many calls, how many labels of the namespace, the filter and the limit.
_SEARCHES = (
    ("one user", 500, 2, None, 10),
    ("one user, all 100 items", 200, 2, None, _PER_USER),
    ("one user, 1 match by equality", 500, 2, {"status": "open"}, 10),
    ("one user, a range that few meet", 500, 2, {"score": {"$gt": 989}}, 10),
    ("all users, 1% match by equality", 20, 1, {"status": "open"}, 10),
    ("all users, no match by equality", 10, 1, {"status": "lost"}, 10),
    ("all users, no match by range", 10, 1, {"score": {"$gt": 5_000}}, 10),
)


def _item(number: int, revision: int = 0) -> tuple[tuple[str, ...], str, dict]:
    return ("memories", f"user-{number // _PER_USER}"), f"item-{number}", sample_row(number, revision)


def _filled(store: BaseStore, size: int) -> BaseStore:
    for numbers in itertools.batched(range(size), 1_000, strict=False):
        store.batch([PutOp(*_item(number)) for number in numbers])
    return store


def run(bench: Bench) -> None:
    size, revisions = bench.size(20_000), itertools.count(1)
    with ExitStack() as stack:
        ours = _filled(RowkeepStore(stack.enter_context(rowkeep.open(bench.path("rowkeep.db")))), size)
        peers = {
            name: _filled(stack.enter_context(sqlite_store(bench, name)), size) for name in (SHIPPED, TUNED)
        }

        def compare(work: str, count: int, step: Callable[..., object], peer: str, **target: float) -> None:
            numbers = random.Random(1).choices(range(size), k=bench.size(count))

            def trial(store: BaseStore) -> float:
                revision = next(revisions)
                items = [_item(number, revision) for number in numbers]

                def each_item() -> None:
                    for item in items:
                        step(store, *item)

                return per_second(each_item, len(items))

            bench.measure(work, "ops/s", lambda: trial(ours), peer, lambda: trial(peers[peer]), **target)

        def compare_search(work: str, count: int, depth: int, wanted: dict | None, limit: int) -> None:
            def search(store: BaseStore, namespace: tuple[str, ...], *_: object, limit: int = limit) -> list:
                return store.search(namespace[:depth], filter=wanted, limit=limit)

            answers = [search(store, *_item(0), limit=size) for store in (ours, peers[TUNED])]
            assert len({frozenset(item.key for item in answer) for answer in answers}) == 1
            compare(f"LangGraph `search`: {work}", count, search, TUNED, at_least=1)

        for peer in peers:
            compare(
                "LangGraph `get`",
                10_000,
                lambda store, namespace, key, _: store.get(namespace, key),
                peer,
                at_least=2,
            )
            compare("LangGraph `put`", 1_000, lambda store, *item: store.put(*item), peer, at_least=2)
        for search in _SEARCHES:
            compare_search(*search)
        compare("LangGraph `list_namespaces`", 20, lambda store, *_: store.list_namespaces(), TUNED)
