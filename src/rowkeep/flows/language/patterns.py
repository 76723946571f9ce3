"""Regular expressions, on RE2 so that none can backtrack for ever."""

import re
import time
from functools import lru_cache
from typing import Any

import re2

from rowkeep.flows import limits
from rowkeep.flows.errors import Oversize, Problem
from rowkeep.flows.language.values import check_length

_REFERENCE = re.compile(r"\$([$&]|[1-9])")
_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 2**20


@lru_cache(maxsize=64)
def _compiled(pattern: str) -> Any:
    if len(pattern) > limits.PATTERN_CHARACTERS:
        limit = limits.PATTERN_CHARACTERS
        raise Oversize(f"a pattern has at most {limit:,} characters", limit=limit)
    try:
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").partition(":")[0]  # the rest quotes the pattern
        raise Problem(f"the pattern is not valid RE2, which has no lookaround: {reason}") from None


def _too_much_work() -> Oversize:
    return Oversize("the pattern is too costly for a text this long")


def _ready_for(pattern: str, text: str) -> Any:
    compiled = _compiled(pattern)
    if compiled.programsize * len(text) > limits.PATTERN_WORK:
        raise _too_much_work()
    return compiled


def search(pattern: str, text: str) -> bool:
    return _ready_for(pattern, text).search(text) is not None


def replace(text: str, pattern: str, replacement: str, flags: str = "") -> str:
    """As JavaScript does it: once without the `g` flag, with `$1`, `$&` and `$$` in the replacement."""
    if not set(flags) <= set("gimsu"):
        raise Problem("replace takes the flags g, i, m, s and u")
    modes = "".join(sorted(set(flags) & set("ims")))
    compiled = _ready_for(f"(?{modes}){pattern}" if modes else pattern, text)
    literals_and_references = _REFERENCE.split(replacement)
    give_up = time.monotonic() + limits.PATTERN_SECONDS
    pieces: list[str] = []
    length = end = 0
    last_span = None
    for match in compiled.finditer(text):
        if match.span() == last_span:  # the binding repeats an empty match that it had to search for
            continue
        last_span = match.span()
        pieces.append(text[end : match.start()])
        for position, piece in enumerate(literals_and_references):
            pieces.append(_referred_to(match, piece) if position % 2 else piece)
            length += len(pieces[-1]) or 1
            check_length(length)
        end = match.end()
        if "g" not in flags:
            break
        if time.monotonic() > give_up:  # each search is linear, but there can be one per character
            raise _too_much_work()
    return "".join(pieces) + text[end:]


def _referred_to(match: Any, reference: str) -> str:
    if reference == "$":
        return "$"
    group = 0 if reference == "&" else int(reference)
    return match[group] or "" if group <= match.re.groups else f"${reference}"
