"""The one door to the data: every interface's calls pass `execute`, which authorises and dispatches."""

from collections.abc import Callable
from typing import Any, Self

from rowkeep import storage
from rowkeep.engine import (
    catalogue,
    feed,
    reads,
    runs,
    selecting,
    tokens,
    undo,
    waiting,
    webhooks,
    workspaces,
)
from rowkeep.engine.core import Core
from rowkeep.engine.jobs import job_for
from rowkeep.engine.keyed import KEYED
from rowkeep.engine.network_reads import NetworkReads
from rowkeep.engine.threads import Threads
from rowkeep.engine.upkeep import Upkeep
from rowkeep.engine.watcher import Watcher
from rowkeep.model.callers import Caller
from rowkeep.model.errors import RowkeepError
from rowkeep.model.names import STORE_ID_PREFIX, check_store
from rowkeep.model.operations import Operation, admin, bulk, keyed
from rowkeep.model.operations import runs as run_operations
from rowkeep.model.operations.base import Key
from rowkeep.model.rows import Row
from rowkeep.model.times import Clock
from rowkeep.storage.database import TooSlow

type Handler = Callable[[Core, Caller, Any], Any]


def _commit(core: Core, caller: Caller, op: Any) -> Any:
    return core.committer.commit(job_for(caller, op))


_GROUPED = (KEYED - {keyed.Get}) | {bulk.Transaction}
_FLOWS = frozenset({run_operations.RunFlow, run_operations.RunStep})
_GLANCES: dict[type, Callable[..., Any]] = {
    keyed.Get: reads.get,
    bulk.List: reads.list_rows,
    bulk.GetMany: reads.get_many,
}
_HANDLERS: dict[type, Handler] = {
    **dict.fromkeys(_GROUPED, _commit),
    **webhooks.HANDLERS,
    keyed.Get: reads.get,
    bulk.GetMany: reads.get_many,
    bulk.List: reads.list_rows,
    bulk.DeleteWhere: selecting.delete_where,
    bulk.Claim: selecting.claim,
    bulk.History: feed.read_history,
    bulk.Changes: feed.read_changes,
    admin.CreateStore: catalogue.create_store,
    admin.UpdateStore: catalogue.update_store,
    admin.DescribeStore: catalogue.describe_store,
    admin.ListStores: catalogue.list_stores,
    admin.DeleteStore: catalogue.delete_store,
    admin.DescribeAccess: tokens.describe_access,
    admin.DescribeWorkspace: workspaces.describe_workspace,
    admin.UpdateWorkspace: workspaces.update_workspace,
    admin.CreateWorkspace: workspaces.create_workspace,
    admin.ListWorkspaces: workspaces.list_workspaces,
    admin.CreateToken: tokens.create_token,
    admin.ListTokens: tokens.list_tokens,
    run_operations.ListRuns: runs.list_runs,
    run_operations.DescribeRun: runs.describe_run,
    run_operations.ListRunChanges: runs.list_run_changes,
    run_operations.UndoRun: undo.undo_run,
}


class Engine:
    def __init__(self, target: str, *, secret_key: str | None = None, clock: Clock | None = None) -> None:
        self.core = Core(storage.connect(target, clock), secret_key)
        self.upkeep = self.core.committer.chores = Upkeep(self.core)
        self.watcher = Watcher(self.core, self.upkeep)
        self.authenticator = tokens.Authenticator(self.core.database)
        self.threads = Threads("rowkeep")
        self._flow_threads = Threads("rowkeep-flow")  # apart, since flows may run for minutes
        # Layers above add theirs: the flow runner, for one.
        self.handlers: dict[type, Handler] = _HANDLERS | {admin.RevokeToken: self._revoke_token}
        self._network_reads = None if self.core.database.path else NetworkReads(self.core, clock)
        if self._network_reads:
            self.handlers[keyed.Get] = self._network_reads.get

    def _revoke_token(self, core: Core, caller: Caller, op: admin.RevokeToken) -> Any:
        result = tokens.revoke_token(core, caller, op)
        self.authenticator.forget()
        return result

    def authenticate(self, token: str) -> Caller:
        return self.authenticator.remembered(token) or self.authenticator.check(token)

    async def authenticate_async(self, token: str) -> Caller:
        if not self._network_reads:
            return self.authenticate(token)
        return self.authenticator.remembered(token) or await self.threads.run(self.authenticator.check, token)

    def _authorise(self, caller: Caller, op: Any, *, may_block: bool = True) -> bool:
        """Also turns store ids into slugs, which takes a read: without `may_block`, it returns False."""
        if type(op) is bulk.Transaction:
            return self._authorise_members(caller, op, may_block)
        if op.scope not in caller.scopes and op.scope is not None:
            caller.require_scope(op.scope, op.op)
        store = getattr(op, "store", None)
        if store is not None:
            if check_store(store).startswith(STORE_ID_PREFIX):
                if not may_block:
                    return False
                op.store = catalogue.slug_of(self.core, caller.workspace, store)
            if caller.stores is not None:
                caller.require_store(op.store)
        return True

    def _authorise_members(self, caller: Caller, transaction: bulk.Transaction, may_block: bool) -> bool:
        for position, member in enumerate(transaction.operations):
            try:
                if not self._authorise(caller, member, may_block=may_block):
                    return False
            except RowkeepError as error:
                raise error.in_operation(position) from None
        if transaction.idempotency_key is not None:
            caller.require_scope("write", "an idempotency key")
        return True

    def execute[R](self, caller: Caller, op: Operation[R]) -> R:
        """Runs an operation that `parse` built. The operation is used up."""
        self._authorise(caller, op)
        kind = type(op)
        result: R
        if kind in waiting.WAITING and op.wait:  # type: ignore[attr-defined]
            result = waiting.wait(self.core, self.watcher, caller, op)
        else:
            result = self.handlers[kind](self.core, caller, op)
        return result

    def reader(self, caller: Caller, store: str) -> Callable[[Key], Row | None]:
        """`get`, authorised once for a handle that will read many keys."""
        if store.startswith(STORE_ID_PREFIX):  # it may come to name no store
            return lambda key: self.execute(caller, keyed.Get(store, key)).row
        self._authorise(caller, keyed.Get(store, "any"))
        core, row_at = self.core, reads.row_at
        return lambda key: row_at(core, caller, store, key)

    async def execute_async[R](self, caller: Caller, op: Operation[R]) -> R:
        """The same, without ever holding up the event loop."""
        if not self._authorise(caller, op, may_block=False):
            await self.threads.run(self._authorise, caller, op)
        kind = type(op)
        result: Any = None
        if type(op) is keyed.Get and self._network_reads:
            result = await self._network_reads.get_async(caller, op)
        elif kind in waiting.WAITING and op.wait:  # type: ignore[attr-defined]
            result = await waiting.wait_async(self.core, self.watcher, self.threads, caller, op)
        elif kind in _GROUPED:
            result = await self.core.committer.commit_async(job_for(caller, op))
        elif kind in _GLANCES:
            try:  # most are over sooner than a thread could take them up
                result = _GLANCES[kind](self.core, caller, op, glance=True)
            except TooSlow:
                result = None
        if result is None:
            threads = self._flow_threads if kind in _FLOWS else self.threads
            result = await threads.run(self.handlers[kind], self.core, caller, op)
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        self.watcher.close()
        self._flow_threads.close()
        self.threads.close()
        if self._network_reads:
            self._network_reads.close()
        self.core.committer.close()
        self.core.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
