"""`rowkeep webhook …`"""

from typing import Annotated

from cyclopts import App, Parameter

from rowkeep.cli.calls import call
from rowkeep.cli.options import HERE, Place
from rowkeep.cli.output import show
from rowkeep.model.operations import admin
from rowkeep.model.rows import ChangeType

webhook = App(name="webhook")


@webhook.command
def create(
    store: str,
    url: str,
    /,
    *,
    types: Annotated[
        list[ChangeType] | None, Parameter(name="--type", help="Only these; may be repeated.")
    ] = None,
    prefix: Annotated[str | None, Parameter(help="Only keys that start with this.")] = None,
    place: Place = HERE,
) -> None:
    """Deliver a store's changes to a URL. The signing secret is printed only this once."""
    show(call(admin.CreateWebhook, place, store=store, url=url, types=types, prefix=prefix))


@webhook.command(name="list")
def list_webhooks(*, place: Place = HERE) -> None:
    """List webhooks with their delivery state."""
    columns = ("id", "store", "url", "state", "pending", "last_error")
    show(call(admin.ListWebhooks, place), table="webhooks", columns=columns)


@webhook.command
def resume(id: str, /, *, place: Place = HERE) -> None:
    """Try a failed or waiting webhook again now."""
    show(call(admin.ResumeWebhook, place, id=id))


@webhook.command
def delete(id: str, /, *, place: Place = HERE) -> None:
    """Delete a webhook, and whatever it has not delivered."""
    show(call(admin.DeleteWebhook, place, id=id))
