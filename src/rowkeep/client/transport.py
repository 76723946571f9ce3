"""How a handle reaches the data."""

from typing import Protocol

from rowkeep.model.operations import Operation


class Transport(Protocol):
    """Carries operations for one caller. Those derived from one share its connections."""

    def execute[R](self, op: Operation[R], /) -> R: ...

    async def execute_async[R](self, op: Operation[R], /) -> R: ...

    def acting_as(self, workflow: str | None, run: str | None) -> Transport: ...

    def masked(self) -> Transport: ...

    def close(self) -> None: ...

    async def close_async(self) -> None: ...
