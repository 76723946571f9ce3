"""One request to the console: who is asking, what they sent, and the ways to answer."""

from hashlib import sha256
from pathlib import Path
from secrets import compare_digest, token_urlsafe
from typing import Any, Self
from urllib.parse import quote, unquote, urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from rowkeep.client.handles import Database, Store
from rowkeep.client.local import LocalTransport
from rowkeep.engine import sessions
from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Forbidden, Invalid, RowkeepError
from rowkeep.model.operations import Operation, parse

ROOT = "/console"
STATIC = Path(__file__).parent / "static"
_NOTICE_CHARACTERS = 200


def link(*parts: str, **query: Any) -> str:
    """A console address. Only slugs and fixed words go in the path, since browsers tidy paths."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")}, doseq=True)
    return "/".join((ROOT, *(quote(part, safe="") for part in parts))) + (given and f"?{given}")


class Visit:
    caller: Caller
    db: Database

    def __init__(self, engine: Engine, request: Request) -> None:
        self.engine, self.request = engine, request
        self.query = request.query_params
        self.form = FormData()
        self.error: RowkeepError | None = None  # why the form was refused
        self.signed_in = False
        # Browsers share cookies between ports, where other servers may be.
        self._cookie = f"rowkeep{request.url.port or ''}"
        self.secret = request.cookies.get(self._cookie) or token_urlsafe()

    def authenticate(self) -> None:
        self.caller = sessions.caller_of(self.engine, self.secret).masked().acting_as(workflow="console")
        self.db = Database(LocalTransport(self.engine, self.caller))
        self.signed_in = True

    @property
    def csrf(self) -> str:
        return sha256(f"csrf {self.secret}".encode()).hexdigest()

    def check_form_is_ours(self) -> None:
        from_here = self.request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        if not (from_here and compare_digest(self.field("csrf").encode(), self.csrf.encode())):
            raise Forbidden("this form is out of date, or came from another site; reload the page")

    @property
    def origin(self) -> str:
        """The server's address as the browser knows it, also behind a proxy that ends TLS."""
        secure = "https" in (self.request.url.scheme, self.request.headers.get("x-forwarded-proto"))
        return f"{'https' if secure else 'http'}://{self.request.url.netloc}"

    @property
    def slug(self) -> str:
        slug: str = self.request.path_params["store"]
        return slug

    @property
    def store(self) -> Store:
        return self.db.store(self.slug)

    def execute[R](self, kind: type[Operation[R]], **arguments: Any) -> R:
        return self.engine.execute(self.caller, parse(kind, arguments))

    def fields(self, name: str) -> list[str]:
        """What was typed under a name. Browsers send each line break as CRLF."""
        return [each.replace("\r\n", "\n") for each in self.form.getlist(name) if isinstance(each, str)]

    def field(self, name: str) -> str:
        return (self.fields(name) or [""])[-1]

    def with_blank_form(self) -> Self:
        self.form = FormData()
        return self

    def page(self, template: str, /, **context: Any) -> Response:
        from rowkeep.console.rendering import render  # keeps jinja2 out of a server that nobody looks at

        notice_cookie = f"{self._cookie}-notice"
        notice = unquote(self.request.cookies.get(notice_cookie, ""))
        html = render(template, self, notice=notice, **context)
        response = HTMLResponse(html, self.error.status if self.error else 200)
        if notice:
            response.delete_cookie(notice_cookie, ROOT)
        if self._cookie not in self.request.cookies:
            self.set_secret(response, self.secret)  # no session yet, but the sign-in form is tied to it
        return response

    def redirect(self, address: str, notice: str = "") -> Response:
        response = RedirectResponse(address, 303)
        if notice:
            self._set_cookie(response, f"{self._cookie}-notice", quote(notice[:_NOTICE_CHARACTERS]), 60)
        return response

    def set_secret(self, response: Response, secret: str) -> None:
        self._set_cookie(response, self._cookie, secret, sessions.SESSION_SECONDS)

    def _set_cookie(self, response: Response, name: str, value: str, seconds: int) -> None:
        secure = self.origin.startswith("https:")
        response.set_cookie(name, value, seconds, path=ROOT, secure=secure, httponly=True, samesite="lax")


def whole_number(text: str, what: str) -> int:
    digits = text.strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) < 20):
        raise Invalid(f"{what} must be a whole number, in digits only")
    return int(digits)
