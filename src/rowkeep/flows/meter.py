"""Estimates the memory that a value would take if none of it were shared."""

from typing import Any

from rowkeep.flows import limits
from rowkeep.flows.errors import Halt

_SCALAR_BYTES = 8
_CONTAINER_BYTES = 64
_WORTH_REMEMBERING = 4096


class Meter:
    """A run never changes a value in place, so a large one is walked once however often it is used."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, int, Any]] = {}  # size, depth, and the value that owns the id
        self._kept_alive = 0

    def size(self, value: Any) -> int:
        kind = type(value)
        if kind is not dict and kind is not list:
            return _SCALAR_BYTES + len(value) if kind is str else _SCALAR_BYTES
        if self._kept_alive > limits.RUN_BYTES:
            self._known.clear()
            self._kept_alive = 0
        size, depth, _ = self.measure(value)
        if depth > limits.VALUE_DEPTH:
            raise Halt(f"a value is nested more than {limits.VALUE_DEPTH} deep", limit=limits.VALUE_DEPTH)
        return size

    def measure(self, container: Any) -> tuple[int, int, int]:
        """Its size, its depth, and how much of that size would have to be walked again."""
        if known := self._known.get(id(container)):
            return known[0], known[1], 0
        walked = _CONTAINER_BYTES + _SCALAR_BYTES * len(container)
        remembered = depth = 0
        members = container
        if type(container) is dict:
            walked += sum(map(len, container))
            members = container.values()
        for member in members:
            kind = type(member)
            if kind is str:
                walked += len(member)
            elif kind is dict or kind is list:
                its_size, its_depth, its_walk = self.measure(member)
                walked += its_walk
                remembered += its_size - its_walk
                depth = max(depth, its_depth)
            elif kind is int:
                walked += member.bit_length() >> 2
        if walked < _WORTH_REMEMBERING:
            return walked + remembered, depth + 1, walked
        self._known[id(container)] = (walked + remembered, depth + 1, container)
        self._kept_alive += walked
        return walked + remembered, depth + 1, 0
