"""What every page goes through: the session, the form's checks, errors, and the security headers."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from rowkeep.console.visit import ROOT, Visit, link
from rowkeep.engine.engine import Engine
from rowkeep.model import limits
from rowkeep.model.errors import Invalid, RowkeepError, Unauthorized, Unavailable
from rowkeep.server.transfer import UPLOAD_BYTES

type Handler = Callable[[Visit], Response]

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_PUBLIC_FORM_BYTES = 16 * 2**10
_FORM_FIELDS = 5_000


class Page:
    """`show` answers a GET. A POST names one of `actions` in `do`; if that fails, `show` says why."""

    def __init__(
        self, path: str, show: Handler, *, public: bool = False, uploads: bool = False, **actions: Handler
    ) -> None:
        self._path, self._show, self._actions = ROOT + path, show, actions
        self._public, self._uploads = public, uploads

    def route(self, engine: Engine) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                response = await self._answer(Visit(engine, request))
            finally:
                await request.close()  # removes an upload
            response.headers.update(HEADERS)
            return response

        most = _PUBLIC_FORM_BYTES if self._public else UPLOAD_BYTES if self._uploads else limits.REQUEST_BYTES
        methods = ["GET", "POST"] if self._actions else ["GET"]
        return Route(self._path, endpoint, methods=methods, max_body_size=most)

    async def _answer(self, visit: Visit) -> Response:
        try:
            if visit.request.method != "POST":
                return await run_in_threadpool(self._get, visit)
            await run_in_threadpool(self._admit, visit)  # first, so that a stranger can upload nothing
            if self._uploads:
                visit.caller.require_scope("write", "importing a file")
            visit.form = await self._read_form(visit.request)
            return await run_in_threadpool(self._post, visit)
        except Unauthorized:
            url = visit.request.url
            return visit.redirect(link("sign-in", next=url.path + (url.query and f"?{url.query}")))
        except RowkeepError as error:
            visit.error = error
            visit.signed_in &= not isinstance(error, Unavailable)  # the menu would need the database too
            return await run_in_threadpool(visit.page, "error.html")

    async def _read_form(self, request: Request) -> FormData:
        try:
            return await request.form(
                max_files=int(self._uploads), max_fields=_FORM_FIELDS, max_part_size=limits.REQUEST_BYTES
            )
        except (HTTPException, MultiPartException, ClientDisconnect) as error:
            raise Invalid(f"the form cannot be read: {error}") from None
        except OSError as error:
            raise Unavailable(f"cannot keep the upload: {error.strerror}") from None

    def _admit(self, visit: Visit) -> None:
        if not self._public:
            visit.authenticate()

    def _get(self, visit: Visit) -> Response:
        self._admit(visit)
        return self._show(visit)

    def _post(self, visit: Visit) -> Response:
        visit.check_form_is_ours()
        action = self._actions.get(visit.field("do"))
        if action is None:
            raise Invalid("the form names no action that this page has")
        try:
            return action(visit)
        except RowkeepError as error:
            visit.error = error
            return self._show(visit)
