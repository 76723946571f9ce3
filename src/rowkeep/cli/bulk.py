"""Commands on many rows."""

from typing import Annotated

from cyclopts import Parameter

from rowkeep.cli.calls import call, report
from rowkeep.cli.options import ANYONE, EVERYTHING, HERE, Author, Json, Place, Selection, read_json
from rowkeep.model.operations import bulk

Sort = Annotated[str | None, Parameter(help="A path, or -path to reverse it.", allow_leading_hyphen=True)]

_ROW_COLUMNS = ("key", "data", "tags", "expires_at")


def get_many(store: str, /, *keys: str, place: Place = HERE) -> int:
    """Print several rows as they stood at one moment."""
    return report(call(bulk.GetMany, place, store=store, keys=keys), "results", ("found", *_ROW_COLUMNS))


def list_rows(
    store: str,
    /,
    *,
    selection: Selection = EVERYTHING,
    sort: Sort = None,
    limit: int = 100,
    cursor: str | None = None,
    offset: int = 0,
    count: bool = False,
    place: Place = HERE,
) -> int:
    """List a page of rows.

    Parameters
    ----------
    limit
        At most 1,000.
    cursor
        Go on from an earlier page.
    offset
        Skip this many rows.
    count
        Also count every match.
    """
    paging = {"sort": sort, "limit": limit, "cursor": cursor, "offset": offset, "count": count}
    return report(
        call(bulk.List, place, store=store, **selection.arguments(), **paging), "rows", _ROW_COLUMNS
    )


def delete_where(
    store: str,
    /,
    *,
    selection: Selection = EVERYTHING,
    purge: bool = False,
    all: bool = False,
    author: Author = ANYONE,
    place: Place = HERE,
) -> int:
    """Remove the rows that match.

    Parameters
    ----------
    purge
        Also blank their values in history.
    all
        Allow it without any condition.
    """
    return report(
        call(bulk.DeleteWhere, place, author, store=store, **selection.arguments(), purge=purge, all=all)
    )


def transaction(operations: Json, /, *, author: Author = ANYONE, place: Place = HERE) -> int:
    """Apply a JSON list of operations, each {"op", "store", …}: all or none."""
    outcomes = call(bulk.Transaction, place, author, operations=read_json(operations, "OPERATIONS"))
    return report(outcomes, "results", ("applied", "reason", "key", "data"))
