"""Commands that show and undo runs."""

from typing import Annotated

from cyclopts import Parameter

from rowkeep.cli.calls import call
from rowkeep.cli.coordination import CHANGE_COLUMNS
from rowkeep.cli.options import HERE, Place
from rowkeep.cli.output import show
from rowkeep.model.operations.runs import DescribeRun, ListRunChanges, ListRuns, UndoRun


def runs(
    run: str | None = None,
    /,
    *,
    changes: Annotated[bool, Parameter(help="List what RUN wrote, in place of its steps.")] = False,
    limit: int = 100,
    cursor: str | None = None,
    place: Place = HERE,
) -> None:
    """List runs, latest first, or show one."""
    if run is None:
        show(call(ListRuns, place, limit=limit, cursor=cursor), table="runs")
    elif changes:
        page = call(ListRunChanges, place, run=run, limit=limit, cursor=cursor)
        show(page, table="changes", columns=("store", *CHANGE_COLUMNS))
    else:
        show(call(DescribeRun, place, run=run), table="steps")


def undo_run(
    run: str,
    /,
    *,
    dry_run: Annotated[bool, Parameter(help="Only say what would be put back.")] = False,
    place: Place = HERE,
) -> None:
    """Put back what a run changed. Rows that others wrote since are skipped and named."""
    show(call(UndoRun, place, run=run, dry_run=dry_run), table="restored")
