"""The errors that every interface raises, each with a stable code and an HTTP status."""

from typing import Any, ClassVar


class RowkeepError(Exception):
    """The base of every error. Neither `message` nor `details` ever holds a sensitive value."""

    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500

    def __init__(self, message: str, /, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.details = details

    def __str__(self) -> str:
        return self.message

    def in_operation(self, position: int) -> RowkeepError:
        """The same error, naming the member of a transaction that caused it."""
        return type(self)(f"operations[{position}]: {self.message}", **self.details | {"operation": position})


class Invalid(RowkeepError, ValueError):
    """An argument is unknown, ill-typed or makes no sense."""

    code = "invalid"
    status = 400


class TooLarge(RowkeepError, ValueError):
    """A limit was passed."""

    code = "too_large"
    status = 413


class SchemaViolation(RowkeepError):
    """Data breaks the store's schema; `details["violations"]` lists each `{path, message}`."""

    code = "schema_violation"
    status = 422


class RowCap(RowkeepError):
    """The store holds as many rows as it may."""

    code = "row_cap"
    status = 409


class StoreNotFound(RowkeepError):
    """The workspace has no such store."""

    code = "store_not_found"
    status = 404


class NotFound(RowkeepError):
    """There is no such token, webhook, run, workspace or route."""

    code = "not_found"
    status = 404


class Conflict(RowkeepError):
    """The name is taken, or the thing is in a state that rules the request out."""

    code = "conflict"
    status = 409


class Unauthorized(RowkeepError):
    """The token is missing, unknown or revoked."""

    code = "unauthorized"
    status = 401


class Forbidden(RowkeepError):
    """The token lacks a scope, or is limited to other stores."""

    code = "forbidden"
    status = 403


class CursorExpired(RowkeepError):
    """History that the request needs has been trimmed."""

    code = "cursor_expired"
    status = 410


class LeaseLost(RowkeepError):
    """A lock's lease lapsed while its block was running."""

    code = "lease_lost"
    status = 409


class LockTimeout(RowkeepError):
    """A lock stayed with somebody else for as long as the caller would wait."""

    code = "lock_timeout"
    status = 409


class SecretKeyError(RowkeepError):
    """The key to the sensitive fields is missing or wrong."""

    code = "secret_key"
    status = 503


class Unavailable(RowkeepError):
    """Storage failed or is overloaded. Nothing was written, unless `details["outcome"]` is "unknown"."""

    code = "unavailable"
    status = 503


def no_such_store(name: str) -> StoreNotFound:
    return StoreNotFound(f"this workspace has no store {name!r}", store=name)


def error_class(code: str) -> type[RowkeepError]:
    return next((kind for kind in RowkeepError.__subclasses__() if kind.code == code), RowkeepError)
