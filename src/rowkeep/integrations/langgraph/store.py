"""The `BaseStore` itself, which carries out plans on a handle."""

from collections.abc import Iterable

from langgraph.store.base import BaseStore, Item, Op, Result, TTLConfig

from rowkeep.client.handles import AsyncDatabase, Database
from rowkeep.integrations.langgraph import keys, plans
from rowkeep.model.errors import Invalid
from rowkeep.model.operations.keyed import Get


class RowkeepStore(BaseStore):
    """LangGraph's long-term memory, kept in one Rowkeep store.

    Both the sync and the async methods work on either kind of handle. Closing it is the caller's job.
    """

    supports_ttl = True

    def __init__(
        self, db: Database | AsyncDatabase, store: str = "langgraph", *, ttl: TTLConfig | None = None
    ) -> None:
        if not isinstance(db, Database | AsyncDatabase):
            raise Invalid("RowkeepStore takes the handle that rowkeep.open or rowkeep.open_async returns")
        self._transport = db.transport
        self._slug = db.store(store).slug
        self.ttl_config = ttl

    def get(self, namespace: keys.Namespace, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        """Skips the batch and its plan, which take as long as the read, unless there is a TTL to refresh."""
        row = self._transport.execute(Get(self._slug, keys.row_key(namespace, key))).row
        if row and row.expires_at and refresh_ttl is not False:
            return super().get(namespace, key, refresh_ttl=refresh_ttl)
        return plans.as_item(row, namespace, str(key)) if row else None

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        plan, result = plans.batch(self._slug, ops), None
        try:
            while True:
                result = self._transport.execute(plan.send(result))
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        plan, result = plans.batch(self._slug, ops), None
        try:
            while True:
                result = await self._transport.execute_async(plan.send(result))
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
