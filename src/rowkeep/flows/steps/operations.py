"""`type: operation`: any operation of the contract as a step."""

from typing import Any

from msgspec import to_builtins
from msgspec.structs import fields

from rowkeep.flows.errors import BadFlow, Place, unknown
from rowkeep.flows.language.scope import Constant, Evaluator
from rowkeep.flows.params import Builder, any_value, faults_at, filter_value, key_list, key_value, path_value
from rowkeep.flows.run import Run
from rowkeep.flows.steps.base import FALSE, Exit, Family, Plan, StepType, check_names, renderer
from rowkeep.model.operations import OPERATIONS, Operation, parse
from rowkeep.model.operations.runs import RunFlow, RunStep

# A run inside a run would start with limits of its own.
_ALLOWED = {name: kind for name, kind in OPERATIONS.items() if kind not in (RunFlow, RunStep)}


def _arguments(written: dict[str, Any], place: Place) -> tuple[type[Operation[Any]], dict[str, Evaluator]]:
    name = written.get("op")
    if name is None:
        raise BadFlow(place, "missing parameter: op")
    if type(name) is not str or name not in _ALLOWED:
        nested = type(name) is str and name in OPERATIONS
        raise BadFlow((*place, "op"), "a flow cannot run a flow" if nested else unknown("op", name, _ALLOWED))
    kind = _ALLOWED[name]
    needed = [field.name for field in fields(kind) if field.required]
    check_names(written, place, ("op", *kind.__struct_fields__), needed)
    return kind, {each: _BUILDERS.get(each, any_value)(written[each], (*place, each)) for each in written}


def _members(written: Any, place: Place) -> Evaluator:
    """A transaction's operations, each read as a step's would be."""
    if type(written) is not list or any(type(member) is not dict for member in written):
        return any_value(written, place)
    members = [_arguments(member, (*place, position))[1] for position, member in enumerate(written)]
    if all(isinstance(each, Constant) for member in members for each in member.values()):
        return Constant(written)
    return lambda scope: [{name: each(scope) for name, each in member.items()} for member in members]


_BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(("store", "key", "prefix", "idempotency_key"), key_value),
    **dict.fromkeys(("keys", "tags"), key_list),
    "field": path_value,
    "where": filter_value,
    "operations": _members,
}


def _plan(written: dict[str, Any], place: Place) -> Plan:
    kind, evaluators = _arguments(written, place)
    fixed, render = renderer(evaluators)
    if len(fixed) == len(evaluators):
        with faults_at(place):
            parse(kind, fixed)

    def operate(run: Run) -> Exit | None:
        result = run.call(kind, render(run))
        run.set_payload(to_builtins(result))
        return None if result else Exit(FALSE)

    return Plan(operate)


STEPS = Family(operation=StepType(_plan, (FALSE,), may_stop=True))
