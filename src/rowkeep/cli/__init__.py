"""The command line. A command's module is imported only when that command runs."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, Group, Parameter

from rowkeep.cli.output import print_error
from rowkeep.model.errors import RowkeepError

_COMMANDS = {
    "Rows": {
        "get": ("rows:get", "Print a row."),
        "put": ("rows:put", "Write a row, replacing its data, tags and expiry."),
        "merge": ("rows:merge", "Merge fields into a row."),
        "increment": ("rows:increment", "Add to a number in a row."),
        "advance": ("rows:advance", "Move a cursor forwards, and never back."),
        "append": ("rows:append", "Add items to a list in a row."),
        "touch": ("rows:touch", "Change a row's expiry or tags."),
        "delete": ("rows:delete", "Remove a row, and print it."),
        "get-many": ("bulk:get_many", "Print several rows."),
        "list": ("bulk:list_rows", "List rows."),
        "delete-where": ("bulk:delete_where", "Remove the rows that match."),
        "transaction": ("bulk:transaction", "Apply several operations: all or none."),
    },
    "Coordination": {
        "acquire": ("coordination:acquire", "Take a lease on a key."),
        "renew": ("coordination:renew", "Extend a lease."),
        "release": ("coordination:release", "End a lease."),
        "claim": ("coordination:claim", "Lease rows that nobody holds."),
        "history": ("coordination:history", "List a key's changes."),
        "changes": ("coordination:changes", "List a store's changes."),
        "run": ("flows:run", "Run a flow."),
        "runs": ("runs:runs", "List runs, or show one with what it wrote."),
        "undo-run": ("runs:undo_run", "Put back what a run changed."),
    },
    "Data in and out": {
        "import": ("transfer:import_", "Load rows from CSV, TSV, JSON, JSON Lines or xlsx."),
        "export": ("transfer:export", "Write a store as JSON Lines or CSV."),
        "backup": ("transfer:backup", "Save the whole database to a file."),
        "restore": ("transfer:restore", "Fill a database from a backup."),
        "check": ("transfer:check", "Verify rows, indexes, counts and secrets."),
    },
    "Administration": {
        "serve": ("serve:serve", "Start the HTTP server and the console."),
        "mcp": ("mcp:mcp", "Offer the stores to agents as MCP tools."),
        "store": ("stores:store", "Create, change, list and delete stores."),
        "workspace": ("access:workspace", "Create and list workspaces."),
        "token": ("access:token", "Create, list and revoke tokens."),
        "webhook": ("webhooks:webhook", "Create, list, resume and delete webhooks."),
        "generate-key": ("keys:generate_key", "Print a new secret key."),
        "rotate-key": ("keys:rotate_key", "Move the database to a new secret key."),
        "completion": ("completion:completion", "Print a shell's completion script."),
    },
}


def build_app() -> App:
    app = App(
        name="rowkeep",
        help="The state store for workflows, bots and agents.",
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
    )
    for place, (title, commands) in enumerate(_COMMANDS.items()):
        group = Group(title, sort_key=place)
        for name, (function, summary) in commands.items():
            app.command(f"rowkeep.cli.{function}", name=name, help=summary, group=group)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 1 for an error, and with 3 for a miss or an unmet condition."""
    try:
        status: int = build_app()(arguments)
        sys.stdout.flush()
    except RowkeepError as error:
        print_error(error)
        return 1
    except BrokenPipeError:  # `| head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
