"""Follows a flow's routes, one step at a time."""

from time import perf_counter
from typing import Any

from msgspec import to_builtins

from rowkeep.flows import limits
from rowkeep.flows.errors import Halt, Problem
from rowkeep.flows.graph import Flow
from rowkeep.flows.nodes import Node
from rowkeep.flows.run import Run
from rowkeep.flows.steps.base import COMPLETE, FAILURE, Exit
from rowkeep.flows.steps.store_steps import DO, Loop
from rowkeep.flows.trail import Failure, Trail
from rowkeep.model.errors import RowkeepError


class Runner:
    def __init__(self, flow: Flow, run: Run) -> None:
        self.trail = Trail()
        self._nodes, self._start, self._run = flow.nodes, flow.nodes[flow.start], run
        self._steps = self._depth = 0
        self._ended = False

    def run_all(self) -> None:
        self._chain(self._start)

    def run_one(self) -> None:
        """With no node to go on to, an error is the caller's to handle, whatever `on_failure` says."""
        self._step(self._start, 1, handles_errors=False)

    def _chain(self, node: Node) -> None:
        """Raises the `Failure` of a step that has no Error exit."""
        length = 1
        while (route := node.routes.get(self._step(node, length))) and not self._ended:
            if route.target not in self._nodes:  # handoff, or one of its kind
                self._ended = True
                return
            node, length = self._nodes[route.target], length + 1

    def _step(self, node: Node, length: int, *, handles_errors: bool = True) -> str:
        """Gives the exit that the step took."""
        run, started, failure = self._run, perf_counter(), None
        try:
            self._steps += 1
            if length > limits.CHAIN_STEPS or self._steps > limits.RUN_STEPS:
                raise _too_many_steps(length)
            run.start_step(node.name)
            outcome = node.action(run)
            way_out = COMPLETE if outcome is None else self._way_out(node, outcome)
        except RowkeepError as error:
            way_out, failure = FAILURE, Failure(node.name, error)
        except Failure as in_chain:
            way_out, failure = FAILURE, in_chain
        self.trail.add(node.name, node.type, way_out, perf_counter() - started, failure)
        if failure:
            if failure.fatal or not handles_errors or FAILURE not in node.routes:
                raise failure
            run.handled_error = to_builtins(failure.full)
        return way_out

    def _way_out(self, node: Node, outcome: Exit | Loop) -> str:
        if isinstance(outcome, Loop):
            self._loop(self._nodes[node.routes[DO].target], outcome.items)
            return COMPLETE
        if outcome.name in node.routes or outcome.otherwise is None:
            return outcome.name
        if isinstance(outcome.otherwise, Problem):
            raise Problem(outcome.otherwise.message)
        return outcome.otherwise

    def _loop(self, body: Node, items: list[Any]) -> None:
        if self._depth == limits.LOOP_DEPTH:
            raise Halt(f"for_each is nested at most {limits.LOOP_DEPTH} deep", limit=limits.LOOP_DEPTH)
        run, before = self._run, self._run.payload
        results: list[Any] = []
        run.hold(held := run.size(items))
        self._depth += 1
        try:
            for item in items:
                run.set_payload(item)
                self._chain(body)
                results.append(run.payload)
                held += run.payload_size
                run.hold(run.payload_size)
                if self._ended:
                    break
        except Failure as failure:
            failure.in_item(len(results))
            run.payload = before
            raise
        finally:
            self._depth -= 1
            run.release(held)
        run.set_payload({"results": results})


def _too_many_steps(length: int) -> Halt:
    if length > limits.CHAIN_STEPS:
        limit = limits.CHAIN_STEPS
        return Halt(f"a chain takes at most {limit:,} steps; this loop may be endless", limit=limit)
    return Halt(f"a run takes at most {limits.RUN_STEPS:,} steps", limit=limits.RUN_STEPS)
