"""Who a request comes from: its token, and the headers that name its workflow and run."""

from urllib.parse import unquote_to_bytes

from starlette.requests import HTTPConnection

from rowkeep.client.local import check_workspace
from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid, Unauthorized

type Headers = dict[bytes, bytes]

UNREADABLE = b"\xff"  # stands for a header's value that is not ASCII

_ENCODED = b"UTF-8''"  # RFC 8187's mark for a percent-encoded value
_QUALIFIERS = frozenset({b"rowkeep-workflow", b"rowkeep-run", b"rowkeep-mask", b"rowkeep-workspace"})


async def authenticate(engine: Engine, request: HTTPConnection) -> Caller:
    """The caller behind a request, or `Unauthorized`."""
    return await identify(engine, dict(request.scope["headers"]))


async def identify(engine: Engine, headers: Headers) -> Caller:
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Unauthorized("send a token, as the header `Authorization: Bearer TOKEN`")
    token = token.strip()
    caller = engine.authenticator.remembered(token) or await engine.authenticate_async(token)
    return caller if _QUALIFIERS.isdisjoint(headers) else _qualified(caller, headers)


def _qualified(caller: Caller, headers: Headers) -> Caller:
    if workspace := header_text(headers, b"rowkeep-workspace"):
        check_workspace(caller, workspace)
    mask = headers.get(b"rowkeep-mask", b"false").lower()
    if mask not in (b"true", b"false"):
        raise Invalid("the header rowkeep-mask must be true or false")
    caller = caller.acting_as(header_text(headers, b"rowkeep-workflow"), header_text(headers, b"rowkeep-run"))
    return caller.masked() if mask == b"true" else caller


def header_text(headers: Headers, name: bytes) -> str | None:
    """A header's text. A blank one, as an unset variable gives, counts as absent."""
    value = headers.get(name, b"")
    if value.startswith(_ENCODED):
        value = unquote_to_bytes(value.removeprefix(_ENCODED))
    try:
        return value.decode() or None
    except UnicodeError:
        raise Invalid(
            f"the header {name.decode()} is not ASCII; send UTF-8'' and then the text, percent-encoded"
        ) from None
