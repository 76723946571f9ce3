"""Turns a node's params into evaluators. What is written out in full is checked once, with the flow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from rowkeep.flows.errors import BadFlow, Place, Problem
from rowkeep.flows.language.scope import Constant, Evaluator, Scope
from rowkeep.flows.language.templates import Spelling, key_part, template
from rowkeep.flows.language.values import kind_of
from rowkeep.model.errors import RowkeepError
from rowkeep.model.paths import format_path, parse_path

type Builder = Callable[[Any, Place], Evaluator]
type Check = Callable[[Any, str], Any]  # takes a value and the param's name, and gives what the step uses

_TAKE_OPERANDS = (
    "$eq",
    "$ne",
    "$gt",
    "$gte",
    "$lt",
    "$lte",
    "$in",
    "$nin",
    "$exists",
    "$contains",
    "$prefix",
)


@contextmanager
def faults_at(place: Place) -> Iterator[None]:
    try:
        yield
    except RowkeepError as error:
        raise BadFlow(place, error) from None


def _text(text: str, place: Place, spell: Spelling | None) -> Evaluator:
    with faults_at(place):
        return template(text, spell)


def _list(members: list[Evaluator]) -> Evaluator:
    if all(isinstance(member, Constant) for member in members):
        return Constant([member.value for member in members if isinstance(member, Constant)])
    return lambda scope: [member(scope) for member in members]


def _object(fields: list[tuple[Evaluator, Evaluator]]) -> Evaluator:
    fixed = {name.value: member for name, member in fields if isinstance(name, Constant)}
    if len(fixed) < len(fields):
        return lambda scope: {name(scope): member(scope) for name, member in fields}
    # The constants hold every field's place, so that the fields keep their order.
    constants = {name: getattr(member, "value", None) for name, member in fixed.items()}
    varying = [(name, member) for name, member in fixed.items() if not isinstance(member, Constant)]
    if not varying:
        return Constant(constants)

    def evaluate(scope: Scope) -> dict[str, Any]:
        value = constants.copy()
        for name, member in varying:
            value[name] = member(scope)
        return value

    return evaluate


def _fields(written: dict[str, Any], place: Place, spell: Spelling, build: Builder) -> Evaluator:
    return _object(
        [
            (_text(name, (*place, name), spell), build(member, (*place, name)))
            for name, member in written.items()
        ]
    )


def _members(written: list[Any], place: Place, build: Builder) -> Evaluator:
    return _list([build(member, (*place, position)) for position, member in enumerate(written)])


def any_value(written: Any, place: Place) -> Evaluator:
    """Templates work at any depth, and in the names of fields."""
    if type(written) is dict:
        return _fields(written, place, key_part, any_value)
    if type(written) is list:
        return _members(written, place, any_value)
    return _text(written, place, None) if type(written) is str else Constant(written)


def key_value(written: Any, place: Place) -> Evaluator:
    return _text(written, place, key_part) if type(written) is str else any_value(written, place)


def key_list(written: Any, place: Place) -> Evaluator:
    return _members(written, place, key_value) if type(written) is list else any_value(written, place)


def _path_part(value: Any, written: str) -> str:
    """A dot or a $ that comes from a value is part of a field's name."""
    return format_path((key_part(value, written),))


def path_value(written: Any, place: Place) -> Evaluator:
    return _text(written, place, _path_part) if type(written) is str else any_value(written, place)


def path_fields(written: Any, place: Place) -> Evaluator:
    """Gives pairs of a path and a value. Only names that the flow itself spells out are dot-paths."""
    if type(written) is not dict:
        whole = Param(as_object).compile(written, place)
        return lambda scope: [((name,), value) for name, value in whole(scope).items()]
    fields = [
        (PATH.compile(name, (*place, name)), any_value(member, (*place, name)))
        for name, member in written.items()
    ]
    if all(isinstance(path, Constant) for path, _ in fields):
        known = [(path.value, member) for path, member in fields if isinstance(path, Constant)]
        return lambda scope: [(path, member(scope)) for path, member in known]
    return lambda scope: [(path(scope), member(scope)) for path, member in fields]


def filter_value(written: Any, place: Place) -> Evaluator:
    """A value from an expression is matched as it is, even if it looks like `{"$ne": null}`."""
    if type(written) is list:
        return _members(written, place, filter_value)
    if type(written) is dict:
        return _fields(written, place, _path_part, _filter_member)
    return any_value(written, place)


def _filter_member(written: Any, place: Place) -> Evaluator:
    name = place[-1]
    if name in _TAKE_OPERANDS:
        return any_value(written, place)
    if name in ("$and", "$or") or (
        type(written) is dict and (name == "$not" or any(each.startswith("$") for each in written))
    ):
        return filter_value(written, place)
    evaluate = any_value(written, place)
    return evaluate if isinstance(evaluate, Constant) else lambda scope: {"$eq": evaluate(scope)}


def as_object(value: Any, name: str) -> dict[str, Any]:
    if type(value) is not dict:
        raise Problem(f"{name} must be an object, not {kind_of(value)}")
    return value


def as_list(value: Any, name: str) -> list[Any]:
    if type(value) is not list:
        raise Problem(f"{name} must be a list, not {kind_of(value)}")
    return value


class Param(Struct, frozen=True):
    """How to read one param."""

    check: Check | None = None
    build: Builder = any_value

    def compile(self, written: Any, place: Place) -> Evaluator:
        evaluate, check, name = self.build(written, place), self.check, str(place[-1])
        if check is None:
            return evaluate
        with faults_at(place):
            if isinstance(evaluate, Constant):
                return Constant(check(evaluate.value, name))
            if check in (as_object, as_list) and type(written) is not str:
                check(written, name)
                return evaluate
        return lambda scope: check(evaluate(scope), name)


PATH = Param(lambda value, name: parse_path(key_part(value, name)), path_value)
