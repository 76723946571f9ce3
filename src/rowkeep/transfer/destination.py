"""The store that an import writes to."""

from collections.abc import Sequence
from copy import replace

from rowkeep.engine.config import StoreConfig
from rowkeep.engine.engine import Engine
from rowkeep.model.callers import Caller
from rowkeep.model.catalogue import StoreSettings
from rowkeep.model.errors import StoreNotFound
from rowkeep.model.names import STORE_ID_PREFIX, check_store, check_text
from rowkeep.model.operations.admin import DescribeStore
from rowkeep.model.operations.bulk import GetMany, List
from rowkeep.model.rows import Row
from rowkeep.model.times import deadline

_SAMPLE_ROWS = 50


class Destination:
    def __init__(self, engine: Engine, caller: Caller, store: str) -> None:
        caller.require_scope("write", "import")
        self.engine, self.caller = engine, caller
        # Checking a write takes the schema and the current rows, as making it does. None of it is shown.
        self._inspector = replace(caller, scopes=frozenset({"read", "secrets"}), masks=False)
        self.slug, self.row_count = check_store(check_text(store, "a store's slug")), 0
        settings = StoreSettings(name=store)
        try:
            settings = info = engine.execute(self._inspector, DescribeStore(store))
            self.slug, self.row_count = info.slug, info.row_count
        except StoreNotFound:
            if store.startswith(STORE_ID_PREFIX):
                raise
        self.config = StoreConfig(settings)
        self.now = engine.core.database.now()
        self.default_deadline = deadline(self.now, self.config.default_ttl)  # for `put_row`, which sets none

    def current(self, keys: Sequence[str | int], *, secrets: bool = False) -> list[Row | None]:
        caller = self._inspector if secrets else self._inspector.masked()
        return [found.row for found in self.engine.execute(caller, GetMany(self.slug, keys)).results]

    def text_fields(self) -> frozenset[str]:
        """The fields that hold only text in the store's first rows."""
        if not self.row_count or "read" not in self.caller.scopes:
            return frozenset()
        page = self.engine.execute(self.caller.masked(), List(self.slug, limit=_SAMPLE_ROWS))
        fields = [each for row in page.rows if type(row.data) is dict for each in row.data.items()]
        texts = {name for name, value in fields if type(value) is str and value}
        return frozenset(
            texts - {name for name, value in fields if type(value) is not str and value is not None}
        )
