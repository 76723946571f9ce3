"""Parses `{{ variable | transformer }}` and `%provider:path|transformer%`."""

import re
from collections.abc import Callable
from typing import Any

from rowkeep.flows.errors import Problem, unknown
from rowkeep.flows.language import dates
from rowkeep.flows.language.scanner import LETTER, Scanner
from rowkeep.flows.language.scope import Constant, Evaluator, Scope
from rowkeep.flows.language.transformers import transformer
from rowkeep.flows.language.values import dig, dig_or_null
from rowkeep.model.paths import Path
from rowkeep.model.values import MISSING

type Stage = tuple[Callable[[Evaluator, Any], Evaluator], Any]  # a way to wrap an evaluator, and with what

# An unknown provider counts only in a whole expression, so that a stray percent sign stays text.
PROVIDER = re.compile(r"%((?:state|chat|time)(?=:)|[a-z]{3,20}(?=:[\w.]{1,200}[|(%])):")

_FIELD = re.compile(rf"(?:{LETTER}|[$-])+")
_NEXT_FIELD = re.compile(rf"""\.({_FIELD.pattern})|\[([0-9]+)\]|\["([^"]*)"\]|\['([^']*)'\]""")
_NAME = re.compile(r"\w+")
_NOW = re.compile(r"now((?:[-+][0-9]{1,12}[yMwdhms]){0,20})")
_SHIFT = re.compile(r"([-+][0-9]+)(.)")
_TIME_DEFAULTS = ["dd-MM-yyyy HH:mm:ss", "utc"]


def _path(scanner: Scanner) -> Path:
    if not (first := scanner.match(_FIELD)):
        raise scanner.expected("a name")
    path = [first[0]]
    while field := scanner.touching(_NEXT_FIELD):
        scanner.count_term()
        path.append(field[field.lastindex or 0])
    return tuple(path)


def variable(path: Path, *, optional: bool = False) -> Evaluator:
    """An optional one that is missing gives `MISSING`, which transformers pass on to its default."""
    first, *rest = path

    def evaluate(scope: Scope) -> Any:
        value = dig(scope.variable(first), rest) if rest else scope.variable(first)
        if value is MISSING and not optional:
            name = ".".join(path)
            raise Problem(f"{name} is missing; to allow that, write {{{{ {name} | default(...) }}}}")
        return value

    return evaluate


def _operand(scanner: Scanner) -> Evaluator:
    literal = scanner.literal()
    return variable(_path(scanner)) if literal is MISSING else Constant(literal)


def _pipeline(scanner: Scanner) -> list[Stage]:
    stages: list[Stage] = []
    while scanner.take("|"):
        scanner.count_term()
        if not (name := scanner.match(_NAME)):
            raise scanner.expected("a transformer")
        if name[0] == "default":
            scanner.expect("(")
            stages.append((_with_default, _operand(scanner)))
            scanner.expect(")")
        else:
            arguments = scanner.listed(scanner.argument) if scanner.take("(") else []
            stages.append((_transformed, transformer(name[0], arguments)))
    return stages


def _piped(evaluate: Evaluator, stages: list[Stage]) -> Evaluator:
    for wrap, function in stages:
        evaluate = wrap(evaluate, function)
    return evaluate


def _with_default(evaluate: Evaluator, fallback: Evaluator) -> Evaluator:
    return lambda scope: fallback(scope) if (value := evaluate(scope)) is MISSING or value is None else value


def _transformed(evaluate: Evaluator, transform: Callable[[Any], Any]) -> Evaluator:
    return lambda scope: scope.spend(transform(scope.spend(evaluate(scope))))


def braces(scanner: Scanner) -> Evaluator:
    scanner.expect("{{")
    literal = scanner.literal()
    path = _path(scanner) if literal is MISSING else ()
    stages = _pipeline(scanner)
    scanner.expect("}}")
    optional = any(wrap is _with_default for wrap, _ in stages)
    return _piped(variable(path, optional=optional) if path else Constant(literal), stages)


def injection(scanner: Scanner, provider: str) -> Evaluator:
    """The rest of an expression whose `%provider:` has been read."""
    if provider not in _PROVIDERS:
        raise Problem(unknown("provider", provider, _PROVIDERS))
    evaluate = _piped(_PROVIDERS[provider](scanner), _pipeline(scanner))
    scanner.expect("%")
    return evaluate


def _state(scanner: Scanner) -> Evaluator:
    path = _path(scanner)
    if len(path) == 1:  # these two maps change as the run goes on, and values must not
        return lambda scope: dict(value) if type(value := scope.state.get(path[0])) is dict else value
    return lambda scope: dig_or_null(scope.state, path)


def _chat(scanner: Scanner) -> Evaluator:
    path = _path(scanner)
    return lambda scope: dig_or_null(scope.chat_for(path), path)


def _time(scanner: Scanner) -> Evaluator:
    if not (now := scanner.match(_NOW)):
        raise scanner.expected("now")
    shifts = [(int(amount), unit) for amount, unit in _SHIFT.findall(now[1])]
    arguments = scanner.listed(scanner.argument) if scanner.take("(") else []
    if len(arguments) > 2 or any(type(argument) is not str for argument in arguments):
        raise Problem('time takes a format and a zone, as in %time:now("HH:mm","utc")%')
    pattern, zone_name = arguments + _TIME_DEFAULTS[len(arguments) :]
    write, zone = dates.writer(pattern), dates.zone(zone_name)

    def evaluate(scope: Scope) -> str:
        at = scope.now().astimezone(zone)
        for amount, unit in shifts:
            at = dates.shifted(at, amount, unit)
        return write(at)

    return evaluate


_PROVIDERS = {"state": _state, "chat": _chat, "time": _time}
