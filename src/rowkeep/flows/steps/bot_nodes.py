"""The bot nodes that data flows lean on: session values, branches, CRM data and messages."""

from typing import Any

from rowkeep.flows.chats import MERGING_MODES
from rowkeep.flows.errors import BadFlow, Place, Problem
from rowkeep.flows.language.templates import condition
from rowkeep.flows.language.values import as_text
from rowkeep.flows.params import PATH, Param, any_value, as_list, as_object, faults_at
from rowkeep.flows.run import Run
from rowkeep.flows.steps.base import (
    COMPLETE,
    FAILURE,
    OBJECT,
    VALUE,
    Exit,
    Family,
    Plan,
    Route,
    StepType,
    check_names,
    one_of,
)
from rowkeep.model.paths import Path, with_value
from rowkeep.model.values import MISSING

STEPS = Family()
CHAT_STEPS = Family()  # these have their params on the node itself

_UNMET = Exit(FAILURE, Problem("the expression is false, and the node has no on_failure"))
_NO_CASE = Exit(FAILURE, COMPLETE)
_MESSAGES = Param(lambda value, name: value if type(value) is list else [value])


@STEPS.step("system/storeValue", key=PATH, value=VALUE)
def store_value(run: Run, key: Path, value: Any) -> None:
    store = run.state["store"]
    run.keep(store, key[0], with_value(store.get(key[0], MISSING), key, value, 1))


@STEPS.step("system/noop")
def noop(run: Run) -> None:
    pass


@STEPS.step("chat/updateCrmData", data=OBJECT, mergingMode=one_of(MERGING_MODES))
def update_crm_data(run: Run, data: dict[str, Any], mergingMode: str = "merge") -> None:
    while not run.chat.update(data, mergingMode):
        run.check_time()


def _plan_match(written: dict[str, Any], place: Place) -> Plan:
    text = written.get("expression")
    if type(text) is not str:
        raise BadFlow((*place, "expression"), "matchExpression needs an expression, as text")
    operands = {
        name: any_value(each, (*place, name)) for name, each in written.items() if name != "expression"
    }
    with faults_at((*place, "expression")):
        holds = condition(text, operands)

    def match(run: Run) -> Exit | None:
        run.operands = {name: evaluate(run) for name, evaluate in operands.items()}
        return None if holds(run) else _UNMET

    return Plan(match)


def _plan_switch(written: dict[str, Any], place: Place) -> Plan:
    check_names(written, place, ("input", "cases", "empty"), ("input", "cases"))
    subject = any_value(written["input"], (*place, "input"))
    with faults_at((*place, "cases")):
        cases = as_object(written["cases"], "cases")
    routes, exits = {}, {}
    # Exits are numbered, since the text of a case is also the value that chose it.
    for position, (text, target) in enumerate(cases.items()):
        routes[f"cases.{position}"] = Route(target, (*place, "cases", text))
        exits[text.strip()] = Exit(f"cases.{position}")
    if "empty" in written:
        routes["empty"], exits[""] = Route(written["empty"], (*place, "empty")), Exit("empty")
    return Plan(lambda run: exits.get(as_text(subject(run)).strip(), _NO_CASE), routes)


def _plan_notify(node: dict[str, Any], place: Place) -> Plan:
    if "messages" not in node:
        raise BadFlow(place, "notify needs messages")
    messages = _MESSAGES.compile(node["messages"], (*place, "messages"))

    def notify(run: Run) -> None:
        for message in messages(run):
            run.add_message(as_text(message))

    return Plan(notify)


def _plan_prompt(node: dict[str, Any], place: Place) -> Plan:
    ask = _plan_notify({"messages": []} | node, place).action
    written = node.get("choices", [])
    choices = Param(as_list).compile(written, (*place, "choices"))
    routes = {
        f"choices.{position}": Route(choice["on_select"], (*place, "choices", position, "on_select"))
        for position, choice in enumerate(written if type(written) is list else ())
        if type(choice) is dict and "on_select" in choice
    }

    def prompt(run: Run) -> Exit | None:
        ask(run)
        if run.answers.get(run.node) is None:
            raise Problem(f"the input has no answers.{run.node}")
        text = as_text(run.answers[run.node])
        if not (offered := choices(run)):
            run.set_result({"text": text})
            return None
        for position, choice in enumerate(offered):
            labels = as_object(choice, "a choice")
            if text.strip() in [as_text(labels[name]) for name in ("title", "id") if name in labels]:
                run.set_result({"text": text, "id": labels.get("id")})
                return Exit(f"choices.{position}", COMPLETE)
        raise Problem("the answer is not the title or id of any choice")

    return Plan(prompt, routes)


STEPS["system/matchExpression"] = StepType(_plan_match)
STEPS["system/switchNode"] = StepType(_plan_switch)
CHAT_STEPS["notify"] = StepType(_plan_notify)
CHAT_STEPS["prompt"] = StepType(_plan_prompt)
