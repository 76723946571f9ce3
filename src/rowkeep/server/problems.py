"""Answers as JSON, and errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from msgspec import Struct
from starlette.responses import Response

from rowkeep.model.errors import RowkeepError
from rowkeep.model.values import encode

PROBLEM_TYPE = "application/problem+json"
_HINTS = {401: {"www-authenticate": "Bearer"}, 503: {"retry-after": "1"}}


class Problem(Struct):
    """An error. `code` is stable, `detail` is for people, and `details` depends on the code."""

    title: str
    status: int
    code: str
    detail: str
    details: dict[str, Any]


class MethodNotAllowed(RowkeepError):
    code = "method_not_allowed"
    status = 405


class PreconditionFailed(RowkeepError):
    code = "precondition_failed"
    status = 412


def json_response(result: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(result), status, headers, "application/json")


def problem_response(error: RowkeepError, headers: Mapping[str, str] | None = None) -> Response:
    """A route need not call this: a `RowkeepError` that it raises is answered with it."""
    # A message may quote a caller's text, and that may hold half of a surrogate pair.
    detail = error.message.encode(errors="replace").decode()
    problem = Problem(HTTPStatus(error.status).phrase, error.status, error.code, detail, error.details)
    return Response(
        encode(problem), error.status, {**_HINTS.get(error.status, {}), **(headers or {})}, PROBLEM_TYPE
    )
