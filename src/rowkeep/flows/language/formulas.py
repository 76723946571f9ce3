"""Parses formulas: the argument of an `@` function, and the expression of `matchExpression`."""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

from rowkeep.flows.errors import Problem, unknown
from rowkeep.flows.language import references
from rowkeep.flows.language.comparisons import MATCH_COMPARISONS
from rowkeep.flows.language.functions import AT_FUNCTIONS, AT_VALUES, MATCH_FUNCTIONS
from rowkeep.flows.language.scanner import LETTER, Scanner
from rowkeep.flows.language.scope import Constant, Evaluator
from rowkeep.flows.language.values import ARITHMETIC, as_json, dig_or_null
from rowkeep.model.values import MISSING

AT_NAMES = [*AT_VALUES, *AT_FUNCTIONS]

_OPERATOR = re.compile(r"\*\*|[=!<>~]=|[-+*/^<>%]|(?:and|or|in|not\s+in)\b")
_NOT = re.compile(r"not\b")
_AT_NAME = re.compile(r"@(\w+)")
_NUMBER = re.compile(r"(?:[0-9]{1,400}(?:\.[0-9]{1,400})?|\.[0-9]{1,400})(?:[eE][-+]?[0-9]{1,3})?")
_NAME = re.compile(rf"(?:{LETTER}|\$)+(?:\.{LETTER}+)*")

_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _POWER = range(6)
_BINDING = {
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(MATCH_COMPARISONS, _COMPARISON),
    **dict.fromkeys(("+", "-"), _SUM),
    **dict.fromkeys(("*", "/", "%"), _PRODUCT),
    **dict.fromkeys(("^", "**"), _POWER),
}


class Formula:
    """Bare names are the run's variables or, if `operands` is given, those of a `matchExpression`."""

    def __init__(
        self, scanner: Scanner, quoted: Callable[[str], Evaluator], operands: Collection[str] | None = None
    ) -> None:
        self._scanner = scanner
        self._quoted = quoted  # text in quotes is a template of its own
        self._operands = operands

    def whole(self) -> Evaluator:
        evaluate = self._formula()
        self._scanner.skip_space()
        if self._scanner.position < len(self._scanner.text):
            raise self._scanner.expected("an operator")
        return evaluate

    def at_function(self) -> Evaluator:
        scanner = self._scanner
        if not (match := scanner.match(_AT_NAME)):
            raise scanner.expected("a function")
        name = match[1]
        if name in AT_VALUES:
            if scanner.text.startswith("()", scanner.position):
                scanner.position += 2
            return AT_VALUES[name]
        if name not in AT_FUNCTIONS:
            raise Problem(unknown("function", f"@{name}", [f"@{each}" for each in AT_NAMES]))
        scanner.expect("(")
        return self._call(f"@{name}", 1, AT_FUNCTIONS[name])

    def _call(self, name: str, count: int, function: Callable[..., Any]) -> Evaluator:
        arguments = self._scanner.listed(self._formula)
        if len(arguments) != count:
            raise Problem(f"{name} takes {count} argument{'s' * (count > 1)}")
        return lambda scope: scope.spend(function(*[scope.spend(as_json(each(scope))) for each in arguments]))

    def _formula(self, weakest: int = _OR) -> Evaluator:
        scanner = self._scanner
        with scanner.nested():
            left = self._term()
            while match := scanner.match(_OPERATOR):
                sign = " ".join(match[0].split())
                binding = _BINDING[sign]
                if binding < weakest:
                    scanner.position = match.start()
                    break
                left = _combined(sign, left, self._formula(min(binding + 1, _POWER)))
        return left

    def _term(self) -> Evaluator:
        scanner = self._scanner
        scanner.count_term()
        if scanner.match(_NOT):
            negated = self._formula(_COMPARISON)
            return lambda scope: not negated(scope)
        for sign in "-+":
            if scanner.take(sign):
                return _combined(sign, Constant(0), self._formula(_POWER))
        if scanner.take("("):
            items = scanner.listed(self._formula)
            if len(items) == 1:
                return items[0]
            return lambda scope: [scope.spend(as_json(item(scope))) for item in items]
        if scanner.sees("{{"):
            return references.braces(scanner)
        if scanner.sees("@"):
            return self.at_function()
        if provider := scanner.match(references.PROVIDER):
            return references.injection(scanner, provider[1])
        if number := scanner.match(_NUMBER):
            return Constant(ARITHMETIC["+"](Decimal(number[0]), 0))
        if (text := scanner.string()) is not None:
            with scanner.nested():
                return self._quoted(text)
        if (literal := scanner.literal()) is not MISSING:
            return Constant(literal)
        if name := scanner.match(_NAME):
            return self._named(name[0])
        raise scanner.expected("a value")

    def _named(self, name: str) -> Evaluator:
        if self._scanner.take("("):
            if name not in MATCH_FUNCTIONS:
                raise Problem(unknown("function", name, MATCH_FUNCTIONS))
            return self._call(name, *MATCH_FUNCTIONS[name])
        path = tuple(name.split("."))
        if self._operands is None:
            return references.variable(path)
        if path[0] not in self._operands:
            raise Problem(f"the expression uses {path[0]!r}, which is not among the node's params")
        return lambda scope: dig_or_null(scope.operands, path)


def _combined(sign: str, left: Evaluator, right: Evaluator) -> Evaluator:
    if sign == "and":
        return lambda scope: bool(left(scope) and right(scope))
    if sign == "or":
        return lambda scope: bool(left(scope) or right(scope))
    if calculate := ARITHMETIC.get(sign):
        return lambda scope: calculate(left(scope), right(scope))
    compare = MATCH_COMPARISONS[sign]
    if sign == "~=" and isinstance(right, Constant):
        compare("", right.value)  # finds a bad pattern while the flow is checked
    return lambda scope: compare(scope.spend(as_json(left(scope))), scope.spend(as_json(right(scope))))
