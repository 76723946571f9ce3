"""Decides whether a recorded history could have happened one operation at a time.

The search is Wing and Gong's, with Lowe's cache of visited states. Keys are independent, so each is
searched alone.
"""

from collections import defaultdict
from typing import Any, NamedTuple

type State = tuple[int, int] | None  # a row's version and its one number, or no row


class Call(NamedTuple):
    client: int
    start: int
    end: int
    key: str
    op: str  # get, put, put_if_absent, put_if_version, increment or delete
    argument: Any  # the number, or for put_if_version the version and the number
    applied: bool
    row: State  # as the reply showed it


_IMPOSSIBLE = object()


def _after(state, call):
    """The state that the call leaves, if its reply fits the state that it found."""
    version, number = state or (0, 0)
    match call.op:
        case "get":
            return state if call.row == state else _IMPOSSIBLE
        case "delete":
            return None if (call.applied, call.row) == (state is not None, state) else _IMPOSSIBLE
        case "put":
            allowed, written = True, call.argument
        case "put_if_absent":
            allowed, written = state is None, call.argument
        case "put_if_version":
            allowed, written = version == call.argument[0], call.argument[1]
        case "increment":
            allowed, written = True, number + call.argument
    if call.applied != allowed:
        return _IMPOSSIBLE
    if not allowed or (state and written == number):
        return state if call.row == state else _IMPOSSIBLE
    return call.row if call.row[0] > version and call.row[1] == written else _IMPOSSIBLE


def _has_an_order(queues):
    """Takes each client's calls on one key, in the order in which it made them."""
    first = (0,) * len(queues), None
    pending, visited = [first], {first}
    while pending:
        done, state = pending.pop()
        heads = {
            client: queue[done[client]] for client, queue in enumerate(queues) if done[client] < len(queue)
        }
        if not heads:
            return True
        first_end = min(call.end for call in heads.values())
        # Reads are tried first: they change nothing, so taking one never closes off an order.
        for client, call in sorted(
            heads.items(), key=lambda head: head[1].op == "get" or not head[1].applied
        ):
            if call.start <= first_end and (following := _after(state, call)) is not _IMPOSSIBLE:
                step = (*done[:client], done[client] + 1, *done[client + 1 :]), following
                if step not in visited:
                    visited.add(step)
                    pending.append(step)
    return False


def keys_without_an_order(calls):
    """The keys whose calls no sequence explains. Every key must have started without a row."""
    by_key = defaultdict(lambda: defaultdict(list))
    for call in sorted(calls, key=lambda call: call.start):
        by_key[call.key][call.client].append(call)
    return sorted(key for key, queues in by_key.items() if not _has_an_order(list(queues.values())))
