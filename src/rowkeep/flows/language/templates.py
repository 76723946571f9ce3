"""Turns a text that may hold expressions into an evaluator. What an expression gives is never parsed."""

import re
from collections.abc import Callable, Collection
from typing import Any

from rowkeep.flows.errors import Problem, nearest, unknown
from rowkeep.flows.language import references
from rowkeep.flows.language.formulas import AT_NAMES, Formula
from rowkeep.flows.language.functions import AT_VALUES
from rowkeep.flows.language.scanner import Scanner
from rowkeep.flows.language.scope import Constant, Evaluator, Scope
from rowkeep.flows.language.values import as_text, check_length, kind_of

# Gives the text for an expression's value. It also gets the expression as written, for its messages.
type Spelling = Callable[[Any, str], str]
type Part = str | tuple[Evaluator, str]

# After a letter or digit, an @ belongs to an address.
_START = re.compile(
    rf"\{{\{{|{references.PROVIDER.pattern}|(?<![^\W_])@(?:(?:{'|'.join(AT_VALUES)})(?![^\W_])|[A-Za-z]\w*\()"
)
_LONE_NAME = re.compile(r"@([A-Za-z]\w*)")


def template(text: str, spell: Spelling | None = None, *, quoted: bool = False) -> Evaluator:
    """With `spell` the result is always text. Without it, a lone expression keeps its value's type."""
    parts = _parts(text, Constant if quoted else _in_quotes)
    if all(type(part) is str for part in parts):
        _refuse_misspelt_function(text)
        return Constant(text)
    if spell is None and len(parts) == 1:
        assert not isinstance(parts[0], str)
        evaluate = parts[0][0]
        return lambda scope: scope.spend(evaluate(scope))
    return _joined(parts, spell or (lambda value, written: as_text(value)))


def _in_quotes(text: str) -> Evaluator:
    """Quoted text in a formula is a template too, but only one level down."""
    return template(text, quoted=True)


def condition(text: str, operands: Collection[str]) -> Evaluator:
    return Formula(Scanner(text), _in_quotes, operands).whole()


def key_part(value: Any, written: str) -> str:
    """A key with a hole in it would be shared by everybody who lacks that value."""
    if type(value) in (dict, list):
        raise Problem(f"{written} is {kind_of(value)}, and a key needs text or a number")
    text = as_text(value)
    if not text or text.isspace():
        raise Problem(f"{written} is missing or empty, and a key needs every part")
    return text


def _parts(text: str, in_quotes: Callable[[str], Evaluator]) -> list[Part]:
    parts: list[Part] = []
    position = 0
    while start := _START.search(text, position):
        parts.append(text[position : start.start()])
        scanner = Scanner(text, start.start())
        if start[0] == "{{":
            evaluate = references.braces(scanner)
        elif start[0][1:] in AT_VALUES and text.startswith("_", start.end()):
            evaluate, scanner.position = AT_VALUES[start[0][1:]], start.end()
        elif start[0].startswith("@"):
            evaluate = Formula(scanner, in_quotes).at_function()
        else:
            scanner.position = start.end()
            evaluate = references.injection(scanner, start[1])
        position = scanner.position
        parts.append((evaluate, text[start.start() : position][:200]))
    return [part for part in (*parts, text[position:]) if part]


def _refuse_misspelt_function(text: str) -> None:
    """A handle such as @joe is text, but @NowSecnd would be stored as written without anyone noticing."""
    if (lone := _LONE_NAME.fullmatch(text)) and (lone[1][0].isupper() or nearest(lone[1], AT_NAMES, 0.85)):
        problem = unknown("function", text, [f"@{name}" for name in AT_VALUES])
        raise Problem(f"{problem} (for the text itself, write {{{{ '{text[:100]}' }}}})")


def _joined(parts: list[Part], spell: Spelling) -> Evaluator:
    def evaluate(scope: Scope) -> str:
        texts, length = [], 0
        for part in parts:
            text = part if isinstance(part, str) else spell(part[0](scope), part[1])
            length += len(text)
            check_length(length)
            texts.append(text)
        return scope.spend("".join(texts))

    return evaluate
