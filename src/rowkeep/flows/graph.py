"""Checks a whole flow: its nodes, and the routes between them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from rowkeep.flows.errors import BadFlow, unknown
from rowkeep.flows.nodes import Node, build_node, refuse_misspelt
from rowkeep.flows.params import as_object, faults_at
from rowkeep.flows.steps.base import COMPLETE, FALSE
from rowkeep.flows.steps.store_steps import DO
from rowkeep.model.names import check_name

ENDINGS = ("handoff", "resolved", "back_to_agent")  # end the run, unless the flow has a node of that name


class Flow(Struct):
    """A checked flow. It holds nothing of any run, so all runs share it."""

    identifier: str | None
    start: str
    nodes: dict[str, Node]


def build_flow(written: Any) -> Flow:
    with faults_at(()):
        as_object(written, "a flow")
    refuse_misspelt(written, (), ("identifier", "start_node", "nodes"))
    if type(written.get("nodes")) is not dict or not written["nodes"]:
        raise BadFlow(("nodes",), "a flow needs nodes: a mapping from each node's name to the node")
    identifier = written.get("identifier")
    if identifier is not None:
        with faults_at(("identifier",)):
            identifier = check_name(str(identifier) if type(identifier) is int else identifier, "identifier")
    nodes = {name: build_node(name, node, ("nodes", name)) for name, node in written["nodes"].items()}
    start = str(written.get("start_node", "start" if "start" in nodes else next(iter(nodes))))
    if start not in nodes:
        raise BadFlow(("start_node",), unknown("node", start, nodes))
    for node in nodes.values():
        for name, route in node.routes.items():
            if route.target not in nodes and (name == DO or route.target not in ENDINGS):
                raise BadFlow(route.place, unknown("node", route.target, nodes))
    _refuse_endless_loops(nodes)
    _refuse_loops_inside_themselves(nodes)
    return Flow(identifier, start, nodes)


def build_step(written: Any) -> Flow:
    """One node on its own. Its routes lead nowhere, and only name the exit that it took."""
    name = str(written.get("name", "step"))
    node = build_node(name, written, ())
    if DO in node.routes:
        raise BadFlow(("type",), "for_each needs other nodes to run, so it cannot be a single step")
    return Flow(None, name, {name: node})


def _reached(starts: Iterable[str], links: Mapping[str, list[str]]) -> set[str]:
    reached = set(starts)
    waiting = list(reached)
    while waiting:
        fresh = set(links.get(waiting.pop(), ())) - reached
        reached |= fresh
        waiting += fresh
    return reached


def _refuse_endless_loops(nodes: dict[str, Node]) -> None:
    sources = defaultdict(list)
    ends = [ending for ending in ENDINGS if ending not in nodes]
    for node in nodes.values():
        if COMPLETE not in node.routes or (node.may_stop and FALSE not in node.routes):
            ends.append(node.name)
        for route in node.routes.values():
            sources[route.target].append(node.name)
    can_end = _reached(ends, sources)
    for node in reversed(nodes.values()):
        if node.name not in can_end:
            raise BadFlow(node.routes[COMPLETE].place, "this is an endless loop: no route from here ends")


def _refuse_loops_inside_themselves(nodes: dict[str, Node]) -> None:
    targets = {name: [route.target for route in node.routes.values()] for name, node in nodes.items()}
    for node in nodes.values():
        if (body := node.routes.get(DO)) and node.name in _reached([body.target], targets):
            raise BadFlow(body.place, "this chain leads back to its own for_each; just let the chain end")
