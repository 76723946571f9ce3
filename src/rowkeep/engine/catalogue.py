"""Creating, changing, describing and deleting stores."""

from collections.abc import Iterator
from copy import replace
from typing import Any

from msgspec.structs import asdict

from rowkeep.engine import rules
from rowkeep.engine.batch import Batch
from rowkeep.engine.config import TAGS_PATH, StoreConfig
from rowkeep.engine.core import Core
from rowkeep.engine.documents import read_row
from rowkeep.engine.overlay import Overlay
from rowkeep.engine.resealing import reseal_store
from rowkeep.engine.upkeep import empty_trash_step, finish_scrub
from rowkeep.model import limits
from rowkeep.model.callers import Caller
from rowkeep.model.catalogue import StoreInfo, StoreList, StoreSettings
from rowkeep.model.errors import Conflict, SchemaViolation, no_such_store
from rowkeep.model.names import STORE_ID_PREFIX
from rowkeep.model.operations.admin import (
    CreateStore,
    DeleteStore,
    DescribeStore,
    ListStores,
    StoreChange,
    UpdateStore,
)
from rowkeep.model.paths import format_path
from rowkeep.model.results import Applied
from rowkeep.model.times import from_micros, to_micros
from rowkeep.model.values import decode, encode
from rowkeep.storage import entries, rows, stores
from rowkeep.storage.database import Record, Source

_STEP_ROWS = 200
_ROWS_NAMED = 100


def slug_of(core: Core, workspace: str, store_id: str) -> str:
    record = stores.find_by_id(core.database, int(store_id.removeprefix(STORE_ID_PREFIX), 16))
    if record is None or record.workspace != workspace:
        raise no_such_store(store_id)
    return record.slug


def _describe(source: Source, record: stores.StoreRecord, config: StoreConfig, now: int) -> StoreInfo:
    return StoreInfo(
        **decode(encode(asdict(config.settings))),  # a copy, since the settings are cached
        id=f"{STORE_ID_PREFIX}{record.id:012x}",
        slug=record.slug,
        row_count=record.row_count - rows.count_ended(source, record.id, now),
        revision=record.revision,
        sensitive=list(map(format_path, config.sensitive)),
        created_at=from_micros(record.created_at),
    )


def describe_store(core: Core, caller: Caller, op: DescribeStore) -> StoreInfo:
    with core.database.reading() as connection:
        record = stores.find(connection, caller.workspace, op.store)
        if record is None:
            raise no_such_store(op.store)
        return _describe(connection, record, core.configs.of(connection, record), to_micros(connection.now()))


def list_stores(core: Core, caller: Caller, op: ListStores) -> StoreList:
    with core.database.reading() as connection:
        now = to_micros(connection.now())
        records = [
            each for each in stores.in_workspace(connection, caller.workspace) if caller.may_use(each.slug)
        ]
        return StoreList(
            [_describe(connection, each, core.configs.of(connection, each), now) for each in records]
        )


def _changed_config(settings: StoreSettings, op: StoreChange, slug: str) -> StoreConfig:
    settings = replace(settings, **op.settings())
    settings.name = settings.name or slug
    return StoreConfig(settings)


def create_store(core: Core, caller: Caller, op: CreateStore) -> StoreInfo:
    caller.require_store(op.slug)
    config = _changed_config(StoreSettings(name=op.slug, row_cap=limits.DEFAULT_ROW_CAP), op, op.slug)

    def create(batch: Batch) -> StoreInfo:
        (store,) = batch.stores.values()
        if not store.exists:
            if config.sensitive:
                batch.current_key()  # a missing key is reported now, and not at the first write
            store.configure(config)
        elif not op.if_absent:
            raise Conflict(f"store {op.slug!r} exists already; update it, or pass if_absent", store=op.slug)
        return _describe(batch.connection, store.record, store.config, batch.micros)

    return core.alone([(caller.workspace, op.slug)], create)


def existing_store(batch: Batch) -> Overlay:
    (store,) = batch.stores.values()
    if not store.exists:
        raise no_such_store(store.record.slug)
    return store


def update_store(core: Core, caller: Caller, op: UpdateStore) -> StoreInfo:
    def update(batch: Batch) -> StoreInfo:
        store = existing_store(batch)
        batch.connection.take_its_time()
        old = store.config
        store.configure(new := _changed_config(old.settings, op, op.store))
        if encode(new.settings.schema) != encode(old.settings.schema):
            _check_rows(batch, store)
        if set(new.sensitive) != set(old.sensitive):
            batch.current_key()
            reseal_store(batch, store)
        if new.indexes != old.indexes:
            _rebuild_indexes(batch, store)
        if new.settings.history == "off" and not store.record.webhooks:
            store.record.trimmed = store.record.revision
        return _describe(batch.connection, store.record, new, batch.micros)

    info = core.alone([(caller.workspace, op.store)], update)
    finish_scrub(core)
    return info


def _all_rows(batch: Batch, store: Overlay) -> Iterator[list[Record]]:
    keys = rows.KeyRange()
    while chunk := list(rows.walk(batch.connection, store.record.id, keys, _STEP_ROWS)):
        yield chunk
        keys = keys.beyond(chunk[-1][0])


def _check_rows(batch: Batch, store: Overlay) -> None:
    if (schema := store.config.schema) is None:
        return
    violations: list[dict[str, Any]] = []
    keys: list[str] = []
    for key, doc in (record for chunk in _all_rows(batch, store) for record in chunk):
        stored = read_row(doc)
        if stored.masked:
            stored = batch.keyring.reveal(batch.connection, store.record.id, stored, doc)
        if row := rules.as_of(stored, batch.now):
            found = schema.violations(row.data)
            for name in schema.required_among(row.data, row.field_expires_at):
                found.append(
                    {"path": format_path((name,)), "message": "a required field cannot have a deadline"}
                )
            if found:
                keys.append(key)
                violations += [{"key": key} | each for each in found[:10]]
        if len(keys) == _ROWS_NAMED:
            break
    if keys:
        named = ", ".join(map(repr, keys[:10])) + (" and more" if len(keys) > 10 else "")
        first = f"{violations[0]['path'] or '(row)'}: {violations[0]['message']}"
        raise SchemaViolation(
            f"existing rows break this schema: {named} ({first})", keys=keys, violations=violations
        )


def _rebuild_indexes(batch: Batch, store: Overlay) -> None:
    store_id = store.record.id
    entries.remove_all_but(batch.connection, store_id, TAGS_PATH)
    for chunk in _all_rows(batch, store) if store.config.indexes else ():
        wanted = (entry for _, doc in chunk for entry in store.config.entries(store_id, read_row(doc)))
        entries.add(batch.connection, [entry for entry in wanted if entry[1] != TAGS_PATH])


def delete_store(core: Core, caller: Caller, op: DeleteStore) -> Applied:
    def delete(batch: Batch) -> None:
        record = existing_store(batch).record
        stores.move_to_trash(batch.connection, record.id)
        record.revision += 1  # so that no cursor of the old feed fits a new one
        gone = replace(
            record, id=stores.new_id(), settings_id=None, row_count=0, webhooks=0, pulse=record.pulse + 1
        )
        stores.replace(batch.connection, gone)

    core.alone([(caller.workspace, op.store)], delete)
    core.announce([(caller.workspace, op.store)])
    while empty_trash_step(core):
        pass
    return Applied(True)
