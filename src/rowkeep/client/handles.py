"""Database and store handles. Their operations are declared once, for both the sync and the async kind."""

from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any, Self, TypedDict, Unpack

from rowkeep.client import transfer
from rowkeep.client.flows import FlowMethod
from rowkeep.client.locks import AsyncLock, Lock
from rowkeep.client.methods import (
    AsyncHandle,
    Handle,
    SyncHandle,
    database_listing,
    database_method,
    store_lookup,
    store_method,
)
from rowkeep.model.names import check_store, check_text
from rowkeep.model.operations import admin, bulk, keyed, runs
from rowkeep.model.operations.base import Duration, Key
from rowkeep.model.results import Page
from rowkeep.model.rows import Row

_SCAN_PAGE = 500


class ScanOptions(TypedDict, total=False):
    prefix: str | None
    tags: list[str] | None
    where: dict[str, Any] | None
    sort: str | None
    limit: int  # rows per page, not in all
    cursor: str | None
    offset: int


def _for_next_page(arguments: dict[str, Any], page: Page) -> dict[str, Any] | None:
    return arguments | {"cursor": page.cursor, "offset": 0} if page.cursor else None


class _StoreOperations(Handle):
    get = store_lookup(keyed.Get, lambda found: found.row)
    get_many = store_lookup(bulk.GetMany, lambda answer: [found.row for found in answer.results])
    put = store_method(keyed.Put)
    put_row = store_method(keyed.PutRow)
    merge = store_method(keyed.Merge)
    increment = store_method(keyed.Increment)
    advance = store_method(keyed.Advance)
    append = store_method(keyed.Append)
    touch = store_method(keyed.Touch)
    delete = store_method(keyed.Delete)
    list = store_method(bulk.List)
    delete_where = store_method(bulk.DeleteWhere)
    acquire = store_method(keyed.Acquire)
    renew = store_method(keyed.Renew)
    release = store_method(keyed.Release)
    claim = store_method(bulk.Claim)
    history = store_method(bulk.History)
    changes = store_method(bulk.Changes)

    @property
    def slug(self) -> str:
        return self._store


class Store(_StoreOperations, transfer.StoreTransfers, SyncHandle):
    """The rows of one store."""

    def scan(self, **options: Unpack[ScanOptions]) -> Iterator[Row]:
        """Every matching row, a page at a time."""
        arguments: dict[str, Any] | None = {"limit": _SCAN_PAGE, **options}
        while arguments:
            page = self.list(**arguments)
            yield from page.rows
            arguments = _for_next_page(arguments, page)

    def lock(self, key: Key, lease: Duration = "30s", *, wait: Duration = None) -> Lock:
        """A `with` block that waits for the key's lease (at most `wait`, if given) and keeps renewing it."""
        return Lock(self.transport, self.slug, key, lease, wait)


class AsyncStore(_StoreOperations, transfer.AsyncStoreTransfers, AsyncHandle):
    """The rows of one store, with awaitable operations."""

    async def scan(self, **options: Unpack[ScanOptions]) -> AsyncIterator[Row]:
        """Every matching row, a page at a time."""
        arguments: dict[str, Any] | None = {"limit": _SCAN_PAGE, **options}
        while arguments:
            page = await self.list(**arguments)
            for row in page.rows:
                yield row
            arguments = _for_next_page(arguments, page)

    def lock(self, key: Key, lease: Duration = "30s", *, wait: Duration = None) -> AsyncLock:
        """An `async with` block that waits for the key's lease and keeps renewing it."""
        return AsyncLock(self.transport, self.slug, key, lease, wait)


class _DatabaseOperations(Handle):
    transaction = database_method(bulk.Transaction)
    create_store = database_method(admin.CreateStore)
    update_store = database_method(admin.UpdateStore)
    describe_store = database_method(admin.DescribeStore)
    list_stores = database_listing(admin.ListStores, lambda answer: answer.stores)
    delete_store = database_method(admin.DeleteStore)
    describe_access = database_method(admin.DescribeAccess)
    describe_workspace = database_method(admin.DescribeWorkspace)
    update_workspace = database_method(admin.UpdateWorkspace)
    create_workspace = database_method(admin.CreateWorkspace)
    list_workspaces = database_listing(admin.ListWorkspaces, lambda answer: answer.workspaces)
    create_token = database_method(admin.CreateToken)
    list_tokens = database_listing(admin.ListTokens, lambda answer: answer.tokens)
    revoke_token = database_method(admin.RevokeToken)
    create_webhook = database_method(admin.CreateWebhook)
    list_webhooks = database_listing(admin.ListWebhooks, lambda answer: answer.webhooks)
    resume_webhook = database_method(admin.ResumeWebhook)
    delete_webhook = database_method(admin.DeleteWebhook)
    run_flow = FlowMethod()
    run_step = database_method(runs.RunStep)
    list_runs = database_method(runs.ListRuns)
    describe_run = database_method(runs.DescribeRun)
    list_run_changes = database_method(runs.ListRunChanges)
    undo_run = database_method(runs.UndoRun)

    def acting_as(self, workflow: str | None = None, run: str | None = None) -> Self:
        """A handle on the same connections, whose writes name this workflow and run."""
        return type(self)(self.transport.acting_as(workflow, run))

    def masked(self) -> Self:
        """A handle on the same connections, which gets sensitive fields masked."""
        return type(self)(self.transport.masked())


def _checked(slug_or_id: str) -> str:
    return check_store(check_text(slug_or_id, "a store's slug"))


class Database(_DatabaseOperations, transfer.DatabaseTransfers, SyncHandle):
    """One workspace. Safe across threads, and after a fork."""

    def store(self, slug_or_id: str) -> Store:
        return Store(self.transport, store=_checked(slug_or_id))

    def close(self) -> None:
        self.transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncDatabase(_DatabaseOperations, transfer.AsyncDatabaseTransfers, AsyncHandle):
    """One workspace, with awaitable operations."""

    def store(self, slug_or_id: str) -> AsyncStore:
        return AsyncStore(self.transport, store=_checked(slug_or_id))

    async def close(self) -> None:
        await self.transport.close_async()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        """Opening needs no `await`, but many expect to write one."""
        return self.__aenter__().__await__()
