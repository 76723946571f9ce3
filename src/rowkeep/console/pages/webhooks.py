"""Webhooks, and how their deliveries stand."""

from typing import get_args

from starlette.responses import Response

from rowkeep.console.visit import Visit, link
from rowkeep.model.catalogue import NewWebhook
from rowkeep.model.errors import Invalid
from rowkeep.model.operations.admin import CreateWebhook
from rowkeep.model.rows import ChangeType

_TYPES = get_args(ChangeType.__value__)


def show(visit: Visit, made: NewWebhook | None = None) -> Response:
    return visit.page("webhooks.html", webhooks=visit.db.list_webhooks(), made=made, types=_TYPES)


def create(visit: Visit) -> Response:
    types = visit.fields("type")
    if not types:
        raise Invalid("tick at least one kind of change")
    made = visit.execute(
        CreateWebhook,
        store=visit.field("store"),
        url=visit.field("url").strip(),
        types=None if set(types) == set(_TYPES) else types,
        prefix=visit.field("prefix") or None,
    )
    return show(visit.with_blank_form(), made)


def resume(visit: Visit) -> Response:
    visit.db.resume_webhook(visit.field("id"))
    return visit.redirect(link("webhooks"), "Trying again now.")


def delete(visit: Visit) -> Response:
    visit.db.delete_webhook(visit.field("id"))
    return visit.redirect(link("webhooks"), "Webhook deleted.")
