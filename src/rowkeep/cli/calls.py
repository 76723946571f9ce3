"""Runs one operation for a command, and prints its result."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rowkeep.cli.options import ANYONE, Author, Conditions, Place
from rowkeep.cli.output import NOT_APPLIED, show
from rowkeep.model.operations import Operation, parse


def call[R](kind: type[Operation[R]], place: Place, author: Author = ANYONE, /, **arguments: Any) -> R:
    op = parse(
        kind,
        arguments | ({} if author.idempotency_key is None else {"idempotency_key": author.idempotency_key}),
    )
    with place.open() as db:
        return db.acting_as(author.workflow, author.run).transport.execute(op)


def report(result: Any, table: str | None = None, columns: Sequence[str] = ()) -> int:
    show(result, table=table, columns=columns)
    return 0 if result else NOT_APPLIED


def write(
    kind: type[Operation[Any]], place: Place, author: Author, conditions: Conditions, **arguments: Any
) -> int:
    given = {name: value for name, value in asdict(conditions).items() if value is not None}
    return report(call(kind, place, author, **given, **arguments))
