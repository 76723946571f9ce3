"""From a flow as its caller gave it to a checked one, parsed only the first time."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

from rowkeep.flows import limits
from rowkeep.flows.errors import BadFlow, at_line
from rowkeep.flows.graph import Flow, build_flow, build_step
from rowkeep.model.errors import TooLarge
from rowkeep.model.values import encode, json_copy
from rowkeep.storage.forks import ForkAware


class _Cache(ForkAware):
    """Keeps the flows that were used last, up to a total weight."""

    def __init__(self) -> None:
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._mutex = threading.Lock()
        self._flows: OrderedDict[Hashable, tuple[Flow, int]] = OrderedDict()
        self._weight = 0

    def get(self, key: Hashable, load: Callable[[], tuple[Flow, int]]) -> Flow:
        with self._mutex:
            if key in self._flows:
                self._flows.move_to_end(key)
                return self._flows[key][0]
        flow, weight = load()
        with self._mutex:
            if key not in self._flows:
                self._flows[key] = (flow, weight)
                self._weight += weight
            while self._weight > limits.CACHED_WEIGHT:
                self._weight -= self._flows.popitem(last=False)[1][1]
        return flow


_CACHE = _Cache()


def load_flow(flow: str | dict[str, Any], file: str | None = None) -> Flow:
    """Checks a flow whole. An error names `file`, the line and the cause; the file itself is never opened."""
    file = file or "flow"
    if isinstance(flow, str):
        _check_length(len(flow), file)
        return _CACHE.get(flow, lambda: _from_text(flow, file))
    return _from_object(flow, file, build_flow)


def load_step(node: dict[str, Any]) -> Flow:
    return _from_object(node, "node", build_step)


def _check_length(length: int, file: str) -> None:
    if length > limits.FLOW_CHARACTERS:
        limit = limits.FLOW_CHARACTERS
        problem = f"a flow has at most {limit:,} characters; pass data as its input"
        raise at_line(TooLarge(problem, limit=limit), file, None)


def _from_text(text: str, file: str) -> tuple[Flow, int]:
    from rowkeep.flows.source import Source

    source = Source(text, file)
    return _checked(build_flow, source.value, file, source.line_of), len(text) + source.weight


def _from_object(written: dict[str, Any], file: str, build: Callable[[Any], Flow]) -> Flow:
    copy = json_copy(written, file)
    text = encode(copy)
    _check_length(len(text), file)
    return _CACHE.get((build, text), lambda: (_checked(build, copy, file, lambda place: None), 4 * len(text)))


def _checked(
    build: Callable[[Any], Flow], written: Any, file: str, line_of: Callable[..., int | None]
) -> Flow:
    try:
        return build(written)
    except BadFlow as fault:
        path = ".".join(str(part)[:100] for part in fault.place)
        raise at_line(fault.cause, file, line_of(fault.place), path) from None
