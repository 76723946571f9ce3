"""What all operations share, and the one way to build one from a caller's arguments."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from rowkeep.model import limits
from rowkeep.model.callers import Scope
from rowkeep.model.errors import Invalid, RowkeepError
from rowkeep.model.names import check_text

if TYPE_CHECKING:
    type Duration = str | float | timedelta | None
    type Instant = str | datetime | None
else:
    # msgspec allows one text-like type in a union, so the operations check these two themselves.
    Duration = Annotated[Any, Meta(extra_json_schema={"type": ["string", "number", "null"]})]
    Instant = Annotated[Any, Meta(extra_json_schema={"type": ["string", "null"], "format": "date-time"})]

Key = str | int
Tags = list[str] | None
Limit = Annotated[int, Meta(ge=1, le=limits.BATCH_ITEMS)]
Natural = Annotated[int, Meta(ge=0, le=limits.LARGEST_COUNT)]
Positive = Annotated[int, Meta(ge=1, le=limits.LARGEST_COUNT)]
LeaseToken = Annotated[str, Meta(min_length=1, max_length=100)]

# The HTTP client starts its own idempotency keys with this, and their replies are kept only briefly.
RETRY_KEY_PREFIX = "rowkeep-retry-"

_MEMBER = re.compile(r"`\$\.operations\[(\d+)\]`$")


def _snake_case(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


class Operation[R](
    Struct, tag_field="op", tag=_snake_case, forbid_unknown_fields=True, omit_defaults=True, gc=False
):
    """A request whose answer is an `R`. Its docstring is its public description.

    Build one with `parse`: the constructor checks limits and sense, but not types.
    """

    op: ClassVar[str]
    result: ClassVar[type[Any]]
    scope: ClassVar[Scope | None]  # None: any valid token
    writes: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.op = _snake_case(cls.__name__)
        for base in vars(cls).get("__orig_bases__", ()):
            if issubclass(get_origin(base) or base, Operation):
                cls.result = next(iter(get_args(base)), getattr(cls, "result", object))

    def read_result(self, answer: Any) -> R:
        """The typed result, from its JSON form."""
        result: R = msgspec.convert(answer, self.result)
        return result


class Repeatable[R](Operation[R], kw_only=True):
    """An operation that changes rows or leases, and so takes an idempotency key."""

    scope: ClassVar[Scope | None] = "write"
    writes = True

    idempotency_key: str | None = None

    def __post_init__(self) -> None:
        if self.idempotency_key is not None:
            self.idempotency_key = check_idempotency_key(self.idempotency_key)


def check_idempotency_key(key: str) -> str:
    return check_text(key, "idempotency_key", max_characters=limits.IDEMPOTENCY_KEY_CHARACTERS)


def parse[O: Operation[Any]](kind: type[O], arguments: Mapping[str, Any]) -> O:
    """Checks a caller's arguments and builds the operation."""
    try:
        operation: O = msgspec.convert(arguments, kind)
    except msgspec.ValidationError as error:
        cause = error.__cause__
        if not isinstance(cause, RowkeepError):
            problem = str(error).replace("Object contains unknown field", "unknown argument")
            problem = problem.replace("Object missing required field", "missing argument").replace("`$.", "`")
            raise Invalid(f"{kind.op}: {problem[:300]}") from None
        member = _MEMBER.search(str(error))
        raise (cause.in_operation(int(member[1])) if member else cause) from None
    except UnicodeError:
        raise Invalid(f"{kind.op}: an argument is not valid Unicode") from None
    return operation
