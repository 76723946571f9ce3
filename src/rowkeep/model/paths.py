"""Dotted paths into a row's data. Changing functions return new data and leave the old alone."""

import re
from functools import lru_cache
from typing import Any

from rowkeep.model import limits
from rowkeep.model.errors import Invalid
from rowkeep.model.names import check_text
from rowkeep.model.values import MISSING

type Path = tuple[str, ...]

_PART = re.compile(r"((?:\\[.\\$]|[^.])*)(\.?)")
_ESCAPE = re.compile(r"\\([.\\$])")
_NEEDS_ESCAPE = re.compile(r"[.\\]|^\$")


@lru_cache(maxsize=4096)
def parse_path(text: str) -> Path:
    r"""Splits at dots. `\.`, `\\` and `\$` stand for the character itself."""
    check_text(text, "a path", max_bytes=limits.PATH_BYTES)
    parts = []
    for match in _PART.finditer(text):
        parts.append(_ESCAPE.sub(r"\1", match[1]))
        if not match[2]:
            break
    if "" in parts:
        raise Invalid(rf"the path {text!r} has an empty part; write \. for a dot in a field's name")
    if len(parts) > limits.DATA_DEPTH:
        raise Invalid(f"a path has at most {limits.DATA_DEPTH} parts")
    return tuple(parts)


def format_path(path: Path) -> str:
    return ".".join([part if part.isalnum() else _NEEDS_ESCAPE.sub(r"\\\g<0>", part) for part in path])


def overlap(left: Path, right: Path) -> bool:
    """Whether one path is the other or lies inside it."""
    return left[: len(right)] == right[: len(left)]


def value_at(data: Any, path: Path) -> Any:
    """The value at `path`, or `MISSING`."""
    for name in path:
        if type(data) is not dict:
            return MISSING
        data = data.get(name, MISSING)
    return data


def with_value(data: Any, path: Path, value: Any, depth: int = 0) -> Any:
    """Sets `path`, making maps on the way; it never overwrites another kind of value to do so."""
    if depth == len(path):
        return value
    if data is MISSING:
        data = {}
    elif type(data) is not dict:
        holder = repr(format_path(path[:depth])) if depth else "the row's data"
        raise Invalid(f"cannot set {format_path(path)!r}: {holder} is not an object")
    name = path[depth]
    return data | {name: with_value(data.get(name, MISSING), path, value, depth + 1)}


def without(data: Any, path: Path) -> Any:
    parent = value_at(data, path[:-1])
    if type(parent) is not dict or path[-1] not in parent:
        return data
    return with_value(data, path[:-1], {name: value for name, value in parent.items() if name != path[-1]})
