"""The console's addresses."""

from pathlib import Path

from starlette.responses import RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from rowkeep.console.page import Page
from rowkeep.console.pages import sign_in
from rowkeep.console.visit import ROOT
from rowkeep.engine.engine import Engine

PAGES = (
    Page("/sign-in", sign_in.show, public=True, sign_in=sign_in.with_token),
    Page("/enter", sign_in.with_link, public=True),
    Page("", sign_in.show),
)


def routes(engine: Engine) -> list[BaseRoute]:
    return [
        Route("/", lambda request: RedirectResponse(ROOT)),
        Mount(f"{ROOT}/static", StaticFiles(directory=Path(__file__).parent / "static")),
        *(page.route(engine) for page in PAGES),
    ]
