"""Entity tags, which are row versions, and the conditional headers that carry them."""

import re
from typing import Any

from rowkeep.model.errors import Invalid
from rowkeep.model.rows import Row
from rowkeep.server.access import Headers
from rowkeep.server.problems import PreconditionFailed

# A proxy that compresses marks tags as weak, and people leave the quotes out. The version is exact anyway.
_VERSION = re.compile(rb'(?:W/)?("?)([1-9][0-9]{0,14})\1')
_ANY_TAG = re.compile(rb'(?:W/)?"[^"]+"')


def etag(row: Row) -> bytes:
    return b'"%d"' % row.version


def matches(header: bytes, row: Row) -> bool:
    tags = (_VERSION.fullmatch(tag.strip()) for tag in header.split(b","))
    return header == b"*" or any(tag and int(tag[2]) == row.version for tag in tags)


def unmet(reason: str | None) -> PreconditionFailed:
    why = {
        "exists": "the row exists",
        "missing": "there is no such row",
        "lease": "the lease is not live",
    }.get(reason or "", "the row has another version")
    return PreconditionFailed(why, reason=reason)


def write_conditions(headers: Headers) -> dict[str, Any]:
    """`If-Match` and `If-None-Match` as the arguments of a write."""
    conditions: dict[str, Any] = {}
    if (none_match := headers.get(b"if-none-match")) is not None:
        if none_match != b"*":
            raise Invalid("on a write, If-None-Match must be *")
        conditions["if_absent"] = True
    if (match := headers.get(b"if-match")) == b"*":
        conditions["if_exists"] = True
    elif match is not None:
        if version := _VERSION.fullmatch(match):
            conditions["if_version"] = int(version[2])
        elif _ANY_TAG.fullmatch(match):
            raise unmet("version")
        else:
            raise Invalid('on a write, If-Match must be * or one ETag, such as "12"')
    return conditions
