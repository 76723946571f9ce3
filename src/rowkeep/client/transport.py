"""How a handle reaches the data."""

from collections.abc import Callable
from typing import Protocol

from rowkeep.model.operations import Operation
from rowkeep.model.operations.base import Key
from rowkeep.model.rows import Row


class Transport(Protocol):
    """Carries operations for one caller. Those derived from one share its connections."""

    def execute[R](self, op: Operation[R], /) -> R: ...

    def reader(self, store: str, /) -> Callable[[Key], Row | None] | None:
        """A quicker way than `execute` to get rows from one store, if there is one."""

    async def execute_async[R](self, op: Operation[R], /) -> R: ...

    def acting_as(self, workflow: str | None, run: str | None) -> Transport: ...

    def masked(self) -> Transport: ...

    def close(self) -> None: ...

    async def close_async(self) -> None: ...
