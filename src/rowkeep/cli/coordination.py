"""Commands for leases, queues and history."""

from typing import Annotated

from cyclopts import Parameter

from rowkeep.cli.bulk import Sort
from rowkeep.cli.calls import call, report
from rowkeep.cli.options import ANYONE, EVERYTHING, HERE, Author, Place, Selection, Text
from rowkeep.cli.output import show
from rowkeep.model.operations import bulk, keyed

Lease = Annotated[str, Parameter(help="How long the lease lasts, such as 30s.")]
Wait = Annotated[str | None, Parameter(help="How long to wait, up to 25s.")]

CHANGE_COLUMNS = ("revision", "type", "key", "at", "written_by")


def acquire(
    store: str, key: Text, lease: Lease, *, wait: Wait = None, author: Author = ANYONE, place: Place = HERE
) -> int:
    """Take a lease on a key, whether or not its row exists."""
    return report(call(keyed.Acquire, place, author, store=store, key=key, lease=lease, wait=wait))


def renew(
    store: str, key: Text, lease_token: str, lease: Lease, *, author: Author = ANYONE, place: Place = HERE
) -> int:
    """Make a live lease last for LEASE from now."""
    return report(
        call(keyed.Renew, place, author, store=store, key=key, lease_token=lease_token, lease=lease)
    )


def release(
    store: str,
    key: Text,
    lease_token: str,
    *,
    delay: Annotated[str | None, Parameter(help="Keep the key unavailable this long.")] = None,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """End a lease."""
    return report(
        call(keyed.Release, place, author, store=store, key=key, lease_token=lease_token, delay=delay)
    )


def claim(
    store: str,
    lease: Lease,
    *,
    selection: Selection = EVERYTHING,
    sort: Sort = None,
    limit: int = 1,
    wait: Wait = None,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Lease matching rows that nobody holds."""
    options = {"lease": lease, "sort": sort, "limit": limit, "wait": wait}
    claims = call(bulk.Claim, place, author, store=store, **selection.arguments(), **options)
    return report(claims, "claims", ("key", "data", "lease_token", "attempt"))


def history(
    store: str, key: Text, /, *, limit: int = 100, cursor: int | None = None, place: Place = HERE
) -> None:
    """List a key's changes, newest first."""
    page = call(bulk.History, place, store=store, key=key, limit=limit, cursor=cursor)
    show(page, table="changes", columns=CHANGE_COLUMNS)


def changes(
    store: str, /, *, after: int = 0, limit: int = 100, wait: Wait = None, place: Place = HERE
) -> None:
    """List a store's changes after a revision, in commit order."""
    feed = call(bulk.Changes, place, store=store, after=after, limit=limit, wait=wait)
    show(feed, table="changes", columns=CHANGE_COLUMNS)
