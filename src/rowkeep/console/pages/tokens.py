"""Making, listing and revoking tokens."""

from starlette.responses import Response

from rowkeep.console.row_form import split_list
from rowkeep.console.visit import Visit, link
from rowkeep.model.catalogue import NewToken
from rowkeep.model.errors import Invalid
from rowkeep.model.operations.admin import CreateToken

_SCOPES = {
    "read": "Read rows and list stores",
    "write": "Add, change and delete rows",
    "history": "Read history, changes and runs",
    "secrets": "Read sensitive fields in clear",
    "admin": "All of these, and manage stores, tokens and webhooks",
}


def show(visit: Visit, made: NewToken | None = None) -> Response:
    return visit.page("tokens.html", tokens=visit.db.list_tokens(), made=made, scope_notes=_SCOPES)


def create(visit: Visit) -> Response:
    name, scopes = visit.field("name").strip(), visit.fields("scope")
    if not scopes:
        raise Invalid("tick at least one scope")
    stores = split_list(visit.field("stores")) or None
    made = visit.execute(CreateToken, name=name, scopes=scopes, stores=stores)
    # Shown in this answer, since a redirect would have to keep the token somewhere.
    return show(visit.with_blank_form(), made)


def revoke(visit: Visit) -> Response:
    visit.db.revoke_token(visit.field("id"))
    return visit.redirect(link("tokens"), "Token revoked.")
