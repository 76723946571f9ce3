"""Runs: the list, one run's steps and writes, and undoing it."""

from starlette.responses import Response

from rowkeep.console.formats import plural
from rowkeep.console.visit import Visit, link

_RUNS = 50
_CHANGES = 30


def show_all(visit: Visit) -> Response:
    return visit.page(
        "runs.html",
        page=visit.db.list_runs(_RUNS, visit.query.get("after")),
        run_url=visit.db.describe_workspace().run_url,
    )


def show(visit: Visit) -> Response:
    run = visit.query.get("id", "")
    return visit.page(
        "run.html",
        run=visit.db.describe_run(run),
        writes=visit.db.list_run_changes(run, _CHANGES, visit.query.get("after")),
        run_url=visit.db.describe_workspace().run_url,
    )


def preview_undo(visit: Visit) -> Response:
    run = visit.query.get("id", "")
    outcome = visit.db.undo_run(run, dry_run=True)
    # With the whole run in hand, the preview can show what each row goes back to.
    writes = visit.db.list_run_changes(run, limit=200)
    before = {(each.store, each.key): each.before for each in reversed(writes.changes)}
    after = {(each.store, each.key): each.after for each in writes.changes}
    sides = {} if writes.cursor else {row: (after[row], before[row]) for row in after}
    return visit.page("undo.html", run=visit.db.describe_run(run), outcome=outcome, sides=sides)


def undo(visit: Visit) -> Response:
    run = visit.query.get("id", "")
    outcome = visit.db.undo_run(run)
    notice = f"Put back {plural(len(outcome.restored), 'row')}, and skipped {len(outcome.skipped):,}."
    return visit.redirect(link("run", id=run), notice)
