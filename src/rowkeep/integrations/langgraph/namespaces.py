"""Lists namespaces by hopping through the row keys, so that large ones cost no more than small ones."""

from collections.abc import Generator
from itertools import takewhile

from langgraph.store.base import ListNamespacesOp, MatchCondition

from rowkeep.integrations.langgraph import keys
from rowkeep.integrations.langgraph.keys import Namespace
from rowkeep.model.operations.bulk import List
from rowkeep.model.results import Page

_LONGEST_PAGE = 256


def list_namespaces(store: str, op: ListNamespacesOp) -> Generator[List, Page, list[Namespace]]:
    conditions, wanted = op.match_conditions or (), op.offset + op.limit
    root = next((each.path for each in conditions if each.match_type == "prefix"), ())
    prefix = keys.subtree_prefix(tuple(takewhile("*".__ne__, root)))
    found: set[Namespace] = set()
    start: str | None = prefix
    page_size = 2
    while start is not None and op.limit:
        page = yield List(store, prefix=prefix, where={"$key": {"$gte": start}}, limit=page_size)
        seen = {keys.split_key(row.key)[0] for row in page.rows}
        found.update(each[: op.max_depth] for each in seen if all(_fits(each, test) for test in conditions))
        if not page.cursor:
            break
        start = _after_namespace(page.rows[-1].key, op.max_depth, found)
        if len(found) >= wanted:
            start = _next_rival(sorted(found)[wanted - 1], start)
        page_size = min(2 * len(seen), _LONGEST_PAGE)
    return sorted(found)[op.offset : wanted]


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    path, step = condition.path, 1 if condition.match_type == "prefix" else -1
    pairs = zip(path[::step], namespace[::step], strict=False)
    return len(namespace) >= len(path) and all(wanted in ("*", label) for wanted, label in pairs)


def _after_namespace(key: str, max_depth: int | None, found: set[Namespace]) -> str:
    """The first key after this one that could add a namespace to the listing."""
    namespace = keys.split_key(key)[0]
    shown = namespace[:max_depth]
    nothing_new_below = shown and len(shown) == max_depth and shown in found
    done = keys.subtree_prefix(shown) if nothing_new_below else keys.row_key(namespace, "")
    return keys.beyond(done)


def _next_rival(last: Namespace, start: str) -> str | None:
    """The first key from `start` on whose namespace could still sort before `last`.

    Keys are in namespace order except where a label has a character below the dot: `a-b.` precedes `a.`.
    """
    text = keys.subtree_prefix(last)
    rivals = (text[:place] + "." for place, character in enumerate(text) if character < ".")
    return min((max(start, rival) for rival in rivals if keys.beyond(rival) > start), default=None)
