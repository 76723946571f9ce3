"""The workspace's own settings, its backup and its check."""

from anyio import from_thread
from starlette.responses import Response

from rowkeep.console.visit import Visit, link
from rowkeep.model.errors import Invalid
from rowkeep.server.transfer import backup_response
from rowkeep.transfer import checking
from rowkeep.transfer.messages import CheckReport


def show(visit: Visit, report: CheckReport | None = None) -> Response:
    visit.caller.require_scope("admin", "changing the workspace")
    return visit.page("workspace.html", workspace=visit.db.describe_workspace(), report=report)


def save(visit: Visit) -> Response:
    run_url = visit.field("run_url").strip() or None
    if run_url and "{run}" not in run_url:
        raise Invalid("the address needs {run} where the run's id goes")
    visit.db.update_workspace(run_url)
    return visit.redirect(link("workspace"), "Saved.")


def backup(visit: Visit) -> Response:
    return from_thread.run(backup_response, visit.engine, visit.caller)


def check(visit: Visit) -> Response:
    return show(visit, checking.check(visit.engine, visit.caller))
