"""Reaches a database directly, through an engine in this process."""

from collections.abc import Callable

from rowkeep.engine.core import Core
from rowkeep.engine.engine import Engine
from rowkeep.model.callers import DEFAULT_WORKSPACE, Caller
from rowkeep.model.errors import Forbidden
from rowkeep.model.operations import Operation
from rowkeep.model.operations.base import Key
from rowkeep.model.operations.runs import RunFlow, RunStep
from rowkeep.model.rows import Row
from rowkeep.model.runs import RunResult
from rowkeep.model.times import Clock


def open_engine(target: str, *, secret_key: str | None = None, clock: Clock | None = None) -> Engine:
    """An engine that can run every operation in the table."""
    engine = Engine(target, secret_key=secret_key, clock=clock)

    def run(core: Core, caller: Caller, op: RunFlow | RunStep) -> RunResult:
        from rowkeep import flows  # its parsers are slow to import

        return (
            flows.run_flow(engine, caller, op)
            if isinstance(op, RunFlow)
            else flows.run_step(engine, caller, op)
        )

    engine.handlers |= {RunFlow: run, RunStep: run}
    return engine


def check_workspace(caller: Caller, asked_for: str) -> None:
    """A token brings its own workspace, so naming another one is a mistake."""
    if asked_for not in (DEFAULT_WORKSPACE, caller.workspace):
        raise Forbidden(f"this token belongs to another workspace than {asked_for!r}")


class LocalTransport:
    def __init__(self, engine: Engine, caller: Caller, token: str | None = None) -> None:
        self.engine, self._caller, self._token = engine, caller, token

    @classmethod
    def connect(
        cls, target: str, token: str | None, workspace: str, secret_key: str | None, clock: Clock | None
    ) -> LocalTransport:
        engine = open_engine(target, secret_key=secret_key, clock=clock)
        try:
            caller = Caller(workspace) if token is None else engine.authenticate(token)
            check_workspace(caller, workspace)
        except BaseException:
            engine.close()
            raise
        return cls(engine, caller, token)

    @property
    def caller(self) -> Caller:
        if self._token is not None:
            self.engine.authenticate(self._token)  # it may have been revoked
        return self._caller

    def execute[R](self, op: Operation[R], /) -> R:
        return self.engine.execute(self._caller if self._token is None else self.caller, op)

    def reader(self, store: str, /) -> Callable[[Key], Row | None] | None:
        return self.engine.reader(self._caller, store) if self._token is None else None

    async def execute_async[R](self, op: Operation[R], /) -> R:
        if self._token is not None:
            await self.engine.authenticate_async(self._token)
        return await self.engine.execute_async(self._caller, op)

    def acting_as(self, workflow: str | None, run: str | None) -> LocalTransport:
        return LocalTransport(self.engine, self._caller.acting_as(workflow, run), self._token)

    def masked(self) -> LocalTransport:
        return LocalTransport(self.engine, self._caller.masked(), self._token)

    def close(self) -> None:
        self.engine.close()

    async def close_async(self) -> None:
        import asyncio

        await asyncio.to_thread(self.close)
