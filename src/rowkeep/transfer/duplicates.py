"""Finds the keys that a file repeats."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO

from rowkeep.model.values import decode, encode

_BUCKETS = 256


class Duplicates:
    """Keeps hashes in memory and keys in a file. Only keys whose hashes repeat are compared."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._hashes = [array("q") for _ in range(_BUCKETS)]

    def add(self, lines: Sequence[int], keys: Sequence[str]) -> None:
        self._file.write(encode((lines, keys)) + b"\n")
        hashes = self._hashes
        for code in map(hash, keys):
            hashes[code % _BUCKETS].append(code)

    def __iter__(self) -> Iterator[tuple[int, str, int]]:
        """The line of each repeat, its key, and the line that had the key first."""
        repeated = {
            code
            for bucket in self._hashes
            if len(set(bucket)) < len(bucket)
            for code, count in Counter(bucket).items()
            if count > 1
        }
        first: dict[str, int] = {}
        self._file.seek(0)
        for chunk in self._file if repeated else ():
            for line, key in zip(*decode(chunk), strict=True):
                if key in first:
                    yield line, key, first[key]
                elif hash(key) in repeated:
                    first[key] = line
