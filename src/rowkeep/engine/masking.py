"""What a write may do to a sensitive field that its caller cannot see."""

from typing import Any

from rowkeep.engine.overlay import Overlay
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Forbidden, Invalid
from rowkeep.model.operations.keyed import (
    Advance,
    FieldOperation,
    Increment,
    RowWrite,
)
from rowkeep.model.paths import format_path, parse_path, value_at, with_value
from rowkeep.model.rows import Row
from rowkeep.model.values import MASK, MISSING


def refuse_comparisons(store: Overlay, caller: Caller, op: RowWrite[Any]) -> None:
    # Bounds and comparisons would let a caller find a secret by halving.
    compares = type(op) is Advance or type(op) is Increment
    if compares and not caller.sees_secrets:
        assert isinstance(op, FieldOperation)
        if store.config.touches_secret(parse_path(op.field)):
            raise Forbidden(f"{op.op} on a sensitive field needs the 'secrets' scope", scope="secrets")


def sets_secret(store: Overlay, op: RowWrite[Any]) -> bool:
    paths = [op.field] if isinstance(op, FieldOperation) else getattr(op, "unset", None) or ()
    data = getattr(op, "data", None)
    return any(store.config.touches_secret(parse_path(path)) for path in paths) or any(
        value_at(data, path) not in (MASK, MISSING) for path in store.config.sensitive
    )


def keep_masked_secrets(store: Overlay, current: Row | None, row: Row) -> None:
    for path in store.config.sensitive:
        if value_at(row.data, path) == MASK:
            secret = value_at(current.data, path) if current else MISSING
            if secret is MISSING:
                raise Invalid(f"{format_path(path)!r} holds the mask, but there is no stored secret to keep")
            row.data = with_value(row.data, path, secret)
