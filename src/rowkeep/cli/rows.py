"""Commands on one row."""

from typing import Annotated

from cyclopts import Parameter

from rowkeep.cli.calls import call, report, write
from rowkeep.cli.options import (
    ALWAYS,
    ANYONE,
    HERE,
    Author,
    Conditions,
    Json,
    Place,
    Tags,
    Text,
    Ttl,
    read_json,
)
from rowkeep.model.errors import Invalid
from rowkeep.model.operations import keyed

Deadline = Annotated[str | None, Parameter(help="When the row expires, as an RFC 3339 time.")]
FieldTtl = Annotated[str | None, Parameter(help="How long the fields that this write sets live.")]


def get(store: str, key: Text, /, *, place: Place = HERE) -> int:
    """Print a row, or null (with exit code 3) if there is none."""
    return report(call(keyed.Get, place, store=store, key=key).row)


def put(
    store: str,
    key: Text,
    data: Json,
    /,
    *,
    ttl: Ttl = None,
    expires_at: Deadline = None,
    tags: Tags = None,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Write a row, replacing its data, tags and expiry."""
    options = {"data": read_json(data, "DATA"), "ttl": ttl, "expires_at": expires_at, "tags": tags}
    return write(keyed.Put, place, author, conditions, store=store, key=key, **options)


def merge(
    store: str,
    key: Text,
    data: Json = "",
    /,
    *,
    unset: Annotated[list[str] | None, Parameter(help="A path to remove first; may be repeated.")] = None,
    ttl: Ttl = None,
    expires_at: Deadline = None,
    field_ttl: FieldTtl = None,
    tags: Tags = None,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Merge fields into a row: maps deeply, anything else replaces."""
    times = {"ttl": ttl, "expires_at": expires_at, "field_ttl": field_ttl}
    options = {"unset": unset, "tags": tags} | ({"data": read_json(data, "DATA")} if data else {})
    return write(keyed.Merge, place, author, conditions, store=store, key=key, **times, **options)


def increment(
    store: str,
    key: Text,
    field: str,
    by: Text = "1",
    *,
    min: Annotated[str | None, Parameter(help="Refuse to go below this.", allow_leading_hyphen=True)] = None,
    max: Annotated[str | None, Parameter(help="Refuse to go above this.", allow_leading_hyphen=True)] = None,
    ttl: Ttl = None,
    field_ttl: FieldTtl = None,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Add to a number in a row. Deadlines are set only when the counter is created."""
    given = {"by": by, "min": min, "max": max}
    numbers = {name: read_json(text, name) for name, text in given.items() if text is not None}
    options = {"field": field, "ttl": ttl, "field_ttl": field_ttl}
    return write(keyed.Increment, place, author, conditions, store=store, key=key, **options, **numbers)


def advance(
    store: str,
    key: Text,
    field: str,
    to: Text,
    /,
    *,
    ttl: Ttl = None,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Set a field only if TO, a number or an RFC 3339 time, is greater."""
    try:
        position = read_json(to, "TO")
    except Invalid:
        position = to  # a time, or digits with a leading zero
    return write(
        keyed.Advance, place, author, conditions, store=store, key=key, field=field, to=position, ttl=ttl
    )


def append(
    store: str,
    key: Text,
    field: str,
    items: Json,
    /,
    *,
    keep_last: Annotated[int | None, Parameter(help="Drop all but this many items.")] = None,
    ttl: Ttl = None,
    max_ttl: Annotated[str | None, Parameter(help="The longest that the row may live in all.")] = None,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Add the items of a JSON list to a list in a row."""
    options = {"items": read_json(items, "ITEMS"), "keep_last": keep_last, "ttl": ttl, "max_ttl": max_ttl}
    return write(keyed.Append, place, author, conditions, store=store, key=key, field=field, **options)


def touch(
    store: str,
    key: Text,
    /,
    *,
    ttl: Ttl = None,
    expires_at: Deadline = None,
    tags: Tags = None,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Change a row's expiry or tags."""
    options = {"ttl": ttl, "expires_at": expires_at, "tags": tags}
    return write(keyed.Touch, place, author, conditions, store=store, key=key, **options)


def delete(
    store: str,
    key: Text,
    /,
    *,
    purge: Annotated[bool, Parameter(help="Also blank the key's values in history.")] = False,
    conditions: Conditions = ALWAYS,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Remove a row, and print it."""
    return write(keyed.Delete, place, author, conditions, store=store, key=key, purge=purge)
