"""The `dataStorage` bot nodes. A collection is a store, and an item is a row."""

import re
from hashlib import blake2b
from typing import Any

from rowkeep.flows.errors import Problem
from rowkeep.flows.language.dates import milliseconds
from rowkeep.flows.params import Param, key_list, key_value
from rowkeep.flows.run import Run
from rowkeep.flows.steps.base import (
    COMPLETE,
    FAILURE,
    NUMBER,
    PAGE_SIZE,
    VALUE,
    Exit,
    Family,
    as_name,
    as_names,
    one_of,
    whole_number,
)
from rowkeep.model import limits
from rowkeep.model.errors import Invalid
from rowkeep.model.names import check_slug, check_tags, check_text
from rowkeep.model.operations.bulk import List
from rowkeep.model.operations.keyed import Delete, Get, Put
from rowkeep.model.rows import Row
from rowkeep.model.times import to_micros
from rowkeep.model.values import encode

STEPS = Family()

_COLLECTION_CHARACTERS = 100
_KEY_CHARACTERS = 200
_WRITABLE_NAME = re.compile(r"[A-Za-z0-9_-]+")
_UNIT_SECONDS = {"minutes": 60, "hours": 3_600, "days": 86_400}
_LONGEST_SECONDS = 7 * 86_400


def _as_collection(value: Any, name: str) -> str:
    return check_text(as_name(value, name), name, max_characters=_COLLECTION_CHARACTERS)


def _as_writable(value: Any, name: str) -> str:
    collection = _as_collection(value, name)
    if not _WRITABLE_NAME.fullmatch(collection):
        raise Problem(f"{name} may hold only letters, digits, '_' and '-'")
    return collection


def _as_readable(value: Any, name: str) -> str | None:
    """A read may use any name. One that no store can have is None, and reads as empty."""
    collection = _as_collection(value, name)
    try:
        return check_slug(collection)
    except Invalid:
        return None


_READABLE = Param(_as_readable, key_value)
_WRITABLE = Param(_as_writable, key_value)
_KEY = Param(
    lambda value, name: check_text(as_name(value, name), name, max_characters=_KEY_CHARACTERS), key_value
)
_TAGS = Param(lambda value, name: check_tags(as_names(value, name)), key_list)


def _lifetime(params: dict[str, Any]) -> float:
    """While the flow is checked, a param that is not known yet counts as the least that it could be."""
    seconds: float = params.get("expiresIn", 1) * _UNIT_SECONDS[params.get("expiresInUnit", "minutes")]
    if seconds <= 0:
        raise Problem("expiresIn must be more than 0")
    if seconds > _LONGEST_SECONDS:
        raise Problem("expiresIn is at most 7 days")
    return seconds


def _item(run: Run, collection: str, row: Row | None) -> dict[str, Any] | None:
    if row is None:
        return None
    identity = encode((run.caller.workspace, collection, row.key, to_micros(row.created_at)))
    return {
        "_id": blake2b(identity, digest_size=12).hexdigest(),
        "collection": collection,
        "key": row.key,
        "data": row.data,
        "tags": row.tags,
        "expiresAt": row.expires_at and milliseconds(row.expires_at),
        "createdAt": milliseconds(row.created_at),
        "updatedAt": milliseconds(row.updated_at),
    }


@STEPS.step("dataStorage/get", collection=_READABLE, key=_KEY)
def get_item(run: Run, collection: str | None, key: str) -> None:
    run.set_result(
        collection and _item(run, collection, run.call(Get, {"store": collection, "key": key}).row)
    )


@STEPS.step(
    "dataStorage/set",
    verify=_lifetime,
    collection=_WRITABLE,
    key=_KEY,
    data=VALUE,
    expiresIn=NUMBER,
    expiresInUnit=one_of(_UNIT_SECONDS),
    tags=_TAGS,
)
def set_item(
    run: Run,
    collection: str,
    key: str,
    data: Any,
    expiresIn: float,
    expiresInUnit: str,
    tags: list[str] | None = None,
) -> None:
    ttl = _lifetime({"expiresIn": expiresIn, "expiresInUnit": expiresInUnit})
    write = run.call(Put, {"store": collection, "key": key, "data": data, "ttl": ttl, "tags": tags})
    run.set_result(_item(run, collection, write.row))


@STEPS.step(
    "dataStorage/list",
    collection=_READABLE,
    tags=_TAGS,
    limit=PAGE_SIZE,
    skip=Param(whole_number(0, limits.LARGEST_COUNT)),
)
def list_items(
    run: Run, collection: str | None, tags: list[str] | None = None, limit: int = 100, skip: int = 0
) -> None:
    if collection is None:
        run.set_result({"items": [], "total": 0})
        return
    page = run.call(List, {"store": collection, "tags": tags, "limit": limit, "offset": skip, "count": True})
    run.set_result({"items": [_item(run, collection, row) for row in page.rows], "total": page.total})


@STEPS.step("dataStorage/delete", collection=_WRITABLE, key=_KEY)
def delete_item(run: Run, collection: str, key: str) -> Exit | None:
    deleted = run.call(Delete, {"store": collection, "key": key}).applied
    run.set_result({"deleted": deleted})
    return None if deleted else Exit(FAILURE, COMPLETE)
