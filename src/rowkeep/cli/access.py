"""`rowkeep workspace …` and `rowkeep token …`"""

from typing import Annotated

from cyclopts import App, Parameter

from rowkeep.cli.calls import call
from rowkeep.cli.options import HERE, Place
from rowkeep.cli.output import show
from rowkeep.model.callers import Scope
from rowkeep.model.operations import admin

workspace = App(name="workspace")
token = App(name="token")


@workspace.command(name="create")
def create_workspace(name: str, /, *, place: Place = HERE) -> None:
    """Create a workspace."""
    show(call(admin.CreateWorkspace, place, name=name))


@workspace.command(name="list")
def list_workspaces(*, place: Place = HERE) -> None:
    """List the workspaces."""
    show(call(admin.ListWorkspaces, place), table="workspaces")


@workspace.command(name="update")
def update_workspace(
    *,
    run_url: Annotated[str, Parameter(help="A URL with {workflow} and {run} in it, or none.")],
    place: Place = HERE,
) -> None:
    """Say where the console should link an outside platform's runs."""
    show(call(admin.UpdateWorkspace, place, run_url=None if run_url == "none" else run_url))


@token.command(name="create")
def create_token(
    name: str,
    /,
    *,
    scopes: Annotated[list[Scope], Parameter(name="--scope", help="What it may do; may be repeated.")],
    stores: Annotated[
        list[str] | None, Parameter(name="--store", help="Limit it to this store; may be repeated.")
    ] = None,
    place: Place = HERE,
) -> None:
    """Make a token and print it, which happens only this once."""
    print(call(admin.CreateToken, place, name=name, scopes=scopes, stores=stores).token)


@token.command(name="list")
def list_tokens(*, place: Place = HERE) -> None:
    """List the tokens."""
    show(call(admin.ListTokens, place), table="tokens")


@token.command
def revoke(name: str, /, *, place: Place = HERE) -> None:
    """Revoke a token by name or id."""
    show(call(admin.RevokeToken, place, name=name))
