"""A store's settings, compiled for use and cached."""

from typing import TYPE_CHECKING
from zlib import crc32

import msgspec

from rowkeep.model import limits
from rowkeep.model.catalogue import StoreSettings
from rowkeep.model.errors import Invalid
from rowkeep.model.filters import Field
from rowkeep.model.ordering import sort_bytes
from rowkeep.model.paths import Path, format_path, overlap
from rowkeep.model.rows import Row
from rowkeep.model.times import FOREVER, seconds_in
from rowkeep.storage import stores
from rowkeep.storage.database import Source
from rowkeep.storage.entries import Entry

if TYPE_CHECKING:
    from rowkeep.engine.schemas import Schema

TAGS_PATH = "$tags"
# Index values are cut here, since PostgreSQL limits an entry's size. Readers check the rows themselves.
ENTRY_BYTES = 200

_CACHED_CONFIGS = 10_000


def entry_value(value: object) -> bytes:
    return sort_bytes(value)[:ENTRY_BYTES]


def joint_path(name: str, leading_value: bytes) -> str:
    """Two values that share a checksum share these entries, which only adds candidates."""
    return f"${crc32(leading_value):08x}.{name}"


def tag_value(tag: str) -> bytes:
    return tag.encode()


class StoreConfig:
    def __init__(self, settings: StoreSettings) -> None:
        self.settings = settings
        self.schema: Schema | None = None
        if settings.schema:
            from rowkeep.engine import schemas  # slow to import, and many stores have none

            self.schema = schemas.Schema(settings.schema)
        self.sensitive: tuple[Path, ...] = self.schema.sensitive if self.schema else ()
        self.default_ttl = settings.default_ttl and seconds_in(settings.default_ttl, "default_ttl")
        self.indexes = [Field.parse(name) for name in settings.indexes]
        for field in self.indexes:
            self.refuse_sensitive(field, "indexed")
        # Each other index is also kept per value of this one, so that a queue by status can be sorted.
        self.leading = next((field for field in self.indexes if field.path), None)

    @property
    def history_micros(self) -> int:
        if self.settings.history == "off":
            return -int(
                limits.DURATION_SECONDS * 1e6
            )  # so that nothing counts as kept, whatever the clock does
        history = limits.DURATION_SECONDS if self.settings.history == FOREVER else self.settings.history
        return int(seconds_in(history, "history") * 1e6)

    def touches_secret(self, path: Path) -> bool:
        return any(overlap(path, secret) for secret in self.sensitive)

    def refuse_sensitive(self, field: Field, use: str) -> None:
        if field.path and self.touches_secret(field.path):
            raise Invalid(f"{format_path(field.path)!r} is or holds a sensitive field, so it cannot be {use}")

    def entries(self, store: int, row: Row | None) -> set[Entry]:
        """A row's index entries. A missing field has one too, so that an index lists every row."""
        if row is None:
            return set()
        values = {field.name: entry_value(field.read(row)) for field in self.indexes}
        if self.leading and len(values) > 1:
            lead = values[self.leading.name]
            values |= {joint_path(name, lead): values[name] for name in values if name != self.leading.name}
        found = {(store, path, value, row.key) for path, value in values.items()}
        return found.union((store, TAGS_PATH, tag_value(tag), row.key) for tag in row.tags)


class Configs:
    """Compiled settings by `settings_id`, which is new with every change, so nothing here goes stale."""

    def __init__(self) -> None:
        self._compiled: dict[int | None, StoreConfig] = {}

    def of(self, source: Source, record: stores.StoreRecord) -> StoreConfig:
        config = self._compiled.get(record.settings_id)
        if config is None:
            if len(self._compiled) >= _CACHED_CONFIGS:
                self._compiled.clear()
            settings = msgspec.json.decode(stores.read_settings(source, record.id), type=StoreSettings)
            config = self._compiled[record.settings_id] = StoreConfig(settings)
        return config
