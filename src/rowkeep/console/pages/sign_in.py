"""Signing in, with a token or with the link that the server printed, and out."""

from contextlib import suppress

from starlette.responses import Response

from rowkeep.console.visit import ROOT, Visit, link
from rowkeep.engine import sessions
from rowkeep.model.errors import Unauthorized


def show(visit: Visit) -> Response:
    return visit.page("sign_in.html")


def with_token(visit: Visit) -> Response:
    return _welcome(visit, sessions.start_with_token(visit.engine, visit.field("token").strip()))


def with_link(visit: Visit) -> Response:
    if visit.request.method == "HEAD":  # a link checker must not use it up
        return Response()
    try:
        return _welcome(visit, sessions.start_with_link(visit.engine, visit.query.get("code", "")))
    except Unauthorized as error:
        visit.error = error
    with suppress(Unauthorized):
        visit.authenticate()
        return visit.redirect(link())
    return show(visit)


def _welcome(visit: Visit, secret: str) -> Response:
    wanted = visit.query.get("next", "")
    response = visit.redirect(wanted if wanted.startswith(f"{ROOT}/") else link())
    visit.set_secret(response, secret)
    return response


def sign_out(visit: Visit) -> Response:
    sessions.end(visit.engine, visit.secret)
    return visit.redirect(link("sign-in"), "You are signed out.")
