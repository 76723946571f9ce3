"""What an expression can see of the run that evaluates it."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Protocol

from rowkeep.model.paths import Path

type Evaluator = Callable[[Scope], Any]


class Scope(Protocol):
    state: dict[str, Any]
    operands: dict[str, Any]  # of the `matchExpression` in hand

    def variable(self, name: str) -> Any:
        """Its value, or `MISSING`."""

    def chat_for(self, path: Path) -> dict[str, Any]:
        """The chat, with whatever `path` needs loaded."""

    def now(self) -> datetime: ...

    def spend[T](self, value: T) -> T:
        """Counts a value against what one step may produce."""


class Constant:
    """An evaluator whose value is known when the flow is checked."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self, scope: Scope) -> Any:
        return self.value
