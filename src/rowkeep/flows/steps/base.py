"""What a kind of step declares, and the kinds of params that the families share."""

import inspect
from collections.abc import Callable, Collection
from typing import Any

from msgspec import Struct

from rowkeep.flows.errors import BadFlow, Place, Problem, unknown
from rowkeep.flows.language.scope import Constant, Evaluator
from rowkeep.flows.language.templates import key_part
from rowkeep.flows.language.values import ARITHMETIC, as_decimal, as_json, kind_of
from rowkeep.flows.params import (
    Check,
    Param,
    as_list,
    as_object,
    faults_at,
    filter_value,
    key_list,
    key_value,
)
from rowkeep.flows.run import Run
from rowkeep.model import limits
from rowkeep.model.filters import Field, Filter
from rowkeep.model.names import check_key

COMPLETE, FAILURE, FALSE, NOT_FOUND = "on_complete", "on_failure", "on_false", "on_not_found"


class Exit(Struct, frozen=True):
    """An outcome other than plain completion. If the node has no route for it, `otherwise` applies."""

    name: str
    otherwise: str | Problem | None = None  # another exit, a failure, or the end of the chain


class Route(Struct, frozen=True):
    target: Any
    place: Place


class Plan(Struct):
    """A node's params, ready to run, and the routes that they name."""

    action: Callable[[Run], Any]
    routes: dict[str, Route] = {}


class StepType(Struct, frozen=True):
    plan: Callable[[dict[str, Any], Place], Plan]
    exits: tuple[str, ...] = ()  # besides on_complete and on_failure
    may_stop: bool = False  # ends its chain when it has no on_false


class Family(dict[str, StepType]):
    def step[F: Callable[..., Any]](
        self,
        name: str,
        /,
        *exits: str,
        may_stop: bool = False,
        verify: Callable[[dict[str, Any]], object] | None = None,
        **params: Param,
    ) -> Callable[[F], F]:
        """Declares a step that is a function of the run and its params. Those with a default are optional.

        `verify` judges the params that are written out, together.
        """

        def declare(function: F) -> F:
            signature = inspect.signature(function).parameters
            needed = [each for each in params if signature[each].default is inspect.Parameter.empty]

            def plan(written: dict[str, Any], place: Place) -> Plan:
                check_names(written, place, params, needed)
                evaluators = {each: params[each].compile(written[each], (*place, each)) for each in written}
                fixed, render = renderer(evaluators)
                if verify:
                    with faults_at(place):
                        verify(fixed)
                return Plan(lambda run: function(run, **render(run)))

            self[name] = StepType(plan, exits, may_stop)
            return function

        return declare


def renderer(evaluators: dict[str, Evaluator]) -> tuple[dict[str, Any], Callable[[Run], dict[str, Any]]]:
    """The params that are written out, and a function that gives them all."""
    fixed = {name: each.value for name, each in evaluators.items() if isinstance(each, Constant)}
    varying = [(name, each) for name, each in evaluators.items() if name not in fixed]
    return fixed, lambda run: fixed | {name: evaluate(run) for name, evaluate in varying}


def check_names(
    written: dict[str, Any], place: Place, known: Collection[str], needed: Collection[str]
) -> None:
    for name in written:
        if name not in known:
            raise BadFlow((*place, name), unknown("parameter", name, known))
    if missing := [name for name in needed if name not in written]:
        raise BadFlow(place, f"missing parameter{'s' * (len(missing) > 1)}: {', '.join(missing)}")


def as_name(value: Any, name: str) -> str:
    return key_part(value, name)


def as_key(value: Any, name: str) -> str:
    return check_key(key_part(value, name))


def as_names(value: Any, name: str) -> list[str]:
    return [key_part(each, f"an item of {name}") for each in as_list(value, name)]


def as_number(value: Any, name: str) -> Any:
    if (exact := as_decimal(value)) is None:
        raise Problem(f"{name} must be a number, not {kind_of(value)}")
    return value if type(value) is not str else as_json(ARITHMETIC["+"](exact, 0))


def whole_number(least: int, most: int) -> Check:
    def check(value: Any, name: str) -> int:
        number = as_decimal(value)
        if number is None or not least <= number <= most or number % 1:
            raise Problem(f"{name} must be a whole number from {least:,} to {most:,}")
        return int(number)

    return check


def one_of(choices: Collection[str]) -> Param:
    def check(value: Any, name: str) -> str:
        if type(value) is not str or value not in choices:
            raise Problem(f"{name} must be one of {', '.join(choices)}")
        return value

    return Param(check)


def _as_filter(value: Any, name: str) -> dict[str, Any]:
    Filter(as_object(value, name))
    return dict(value)


def _as_order(value: Any, name: str) -> str:
    order = as_name(value, name)
    Field.parse(order.removeprefix("-"))
    return order


VALUE = Param()
OBJECT = Param(as_object)
NAME = Param(as_name, key_value)
NAMES = Param(as_names, key_list)
KEY = Param(as_key, key_value)
NUMBER = Param(as_number)
PAGE_SIZE = Param(whole_number(1, limits.BATCH_ITEMS))
WHERE = Param(_as_filter, filter_value)
ORDER = Param(_as_order)
