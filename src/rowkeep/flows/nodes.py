"""Checks one node of a flow, and makes it ready to run."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec import Struct

from rowkeep.flows.errors import BadFlow, Place, nearest, unknown
from rowkeep.flows.params import as_object, faults_at
from rowkeep.flows.run import Run
from rowkeep.flows.steps import FUNCTIONS, STEP_TYPES
from rowkeep.flows.steps.base import COMPLETE, FAILURE, Route, StepType
from rowkeep.flows.steps.bot_nodes import CHAT_STEPS
from rowkeep.model.names import check_name

_REMARKS = ("name", "title", "description")


class Node(Struct):
    name: str
    type: str
    action: Callable[[Run], Any]
    routes: dict[str, Route]  # by exit
    may_stop: bool


def refuse_misspelt(written: dict[str, Any], place: Place, known: Collection[str]) -> None:
    """Where unknown keys are accepted, a slip in a known one would still change the flow unnoticed."""
    for key in written:
        if key not in known and (meant := nearest(key, known, 0.87)) and meant not in written:
            raise BadFlow((*place, key), unknown("key", key, [meant]))


def _kind_of(written: dict[str, Any], place: Place) -> tuple[str, StepType]:
    name = written.get("type")
    if name is None:
        raise BadFlow(place, "a node needs a type")
    if name == "func":
        name = f"{written.get('func_type')}/{written.get('func_id')}"
        if name not in FUNCTIONS:
            raise BadFlow((*place, "func_id"), unknown("func_type/func_id", name, FUNCTIONS))
        return name, FUNCTIONS[name]
    if type(name) is not str or name not in STEP_TYPES:
        raise BadFlow((*place, "type"), unknown("type", name, [*STEP_TYPES, "func"]))
    return name, STEP_TYPES[name]


def build_node(name: str, written: Any, place: Place) -> Node:
    with faults_at(place):
        check_name(name, "a node's name")
        as_object(written, "a node")
    type_name, kind = _kind_of(written, place)
    exits = (COMPLETE, FAILURE, *kind.exits)
    keys = ("type", "params", *exits)
    if type_name in FUNCTIONS or type_name in CHAT_STEPS:
        refuse_misspelt(written, place, keys)
    elif stray := [key for key in written if key not in (*keys, *_REMARKS)]:
        raise BadFlow((*place, stray[0]), unknown("key", stray[0], keys))
    with faults_at((*place, "params")):
        params = as_object({} if written.get("params") is None else written["params"], "params")
    plan = (
        kind.plan(params | written, place)
        if type_name in CHAT_STEPS
        else kind.plan(params, (*place, "params"))
    )
    routes = {each: Route(written[each], (*place, each)) for each in exits if written.get(each) is not None}
    routes = {each: _named(route) for each, route in (routes | plan.routes).items()}
    return Node(name, type_name, plan.action, routes, kind.may_stop)


def _named(route: Route) -> Route:
    if type(route.target) not in (str, int):
        raise BadFlow(route.place, "a route must be the name of a node")
    return Route(str(route.target), route.place)
