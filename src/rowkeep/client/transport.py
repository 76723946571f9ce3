"""How a handle reaches the data."""

from collections.abc import Callable
from typing import Protocol

from rowkeep.model.operations import Operation


class Transport(Protocol):
    """Carries operations for one caller. Those derived from one share its connections."""

    def execute[R](self, op: Operation[R], /) -> R: ...

    def runner[R](self, op: Operation[R], /) -> Callable[[Operation[R]], R]:
        """Like `execute`, and maybe quicker, for operations of this kind on this store."""

    async def execute_async[R](self, op: Operation[R], /) -> R: ...

    def acting_as(self, workflow: str | None, run: str | None) -> Transport: ...

    def masked(self) -> Transport: ...

    def close(self) -> None: ...

    async def close_async(self) -> None: ...
