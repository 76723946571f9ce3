"""SQL for stores and workspaces."""

import os
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from rowkeep.storage.database import Connection, Insert, Record, Source, in_lists


class StoreRecord(Struct, gc=False):
    """A line of `rk_stores`. Locking it orders all writes to the store."""

    workspace: str
    slug: str
    id: int
    settings_id: int | None
    revision: int
    row_count: int
    logged_bytes: int
    trimmed: int
    pulse: int
    webhooks: int
    history_micros: int
    history_bytes: int
    created_at: int


_COLUMNS = " ".join(StoreRecord.__struct_fields__)
_SELECT = f"SELECT {', '.join(StoreRecord.__struct_fields__)} FROM rk_stores"
_INSERT = Insert.into("rk_stores", _COLUMNS)
_REPLACE = Insert.into("rk_stores", _COLUMNS, on="workspace slug", update=_COLUMNS.split(maxsplit=2)[2])
_SAVE_SETTINGS = Insert.into("rk_settings", "store settings", on="store", update="settings")
_ADD_WORKSPACE = Insert.into("rk_workspaces", "name created_at", on="name")
_FIND = f"{_SELECT} WHERE workspace = ? AND slug = ?"

# What a deleted store leaves behind, each with the key by which it is removed a little at a time.
_CONTENTS = {
    "rk_rows": "key",
    "rk_entries": "path, value, key",
    "rk_changes": "revision",
    "rk_leases": "key",
    "rk_reply_rows": "key, reply, place",
}


def new_id() -> int:
    """Random, so that neither database needs a sequence, and small enough to keep index entries short."""
    return int.from_bytes(os.urandom(6)) >> 1


def lock(connection: Connection, workspace: str, slug: str) -> StoreRecord | None:
    """The store's line, also if the store is deleted."""
    found = connection.query(_FIND + connection.for_update, (workspace, slug))
    if not found:
        # It must stay missing while other stores are read, and only one transaction may create it.
        connection.lock_name(f"store {workspace} {slug}")
        found = connection.query(_FIND + connection.for_update, (workspace, slug))
    return StoreRecord(*found[0]) if found else None


def find(source: Source, workspace: str, slug: str) -> StoreRecord | None:
    found = source.query(f"{_FIND} AND settings_id IS NOT NULL", (workspace, slug))
    return StoreRecord(*found[0]) if found else None


def find_by_id(source: Source, store: int) -> StoreRecord | None:
    found = source.query(f"{_SELECT} WHERE id = ? AND settings_id IS NOT NULL", (store,))
    return StoreRecord(*found[0]) if found else None


def in_workspace(source: Source, workspace: str) -> list[StoreRecord]:
    sql = f"{_SELECT} WHERE workspace = ? AND settings_id IS NOT NULL ORDER BY slug"
    return [StoreRecord(*line) for line in source.query(sql, (workspace,))]


def everywhere(source: Source) -> list[StoreRecord]:
    sql = f"{_SELECT} WHERE settings_id IS NOT NULL ORDER BY workspace, slug"
    return [StoreRecord(*line) for line in source.query(sql)]


def pulses(source: Source, workspace: str, slugs: Iterable[str]) -> dict[str, int]:
    sql = "SELECT slug, pulse FROM rk_stores WHERE workspace = ? AND slug IN ({})"
    return {
        slug: pulse
        for marks, chunk in in_lists(slugs)
        for slug, pulse in source.query(sql.format(marks), (workspace, *chunk))
    }


def insert(connection: Connection, record: StoreRecord) -> None:
    """Fails if another transaction made the store first."""
    add_workspace(connection, record.workspace, record.created_at)
    connection.insert(_INSERT, [astuple(record)])


def replace(connection: Connection, record: StoreRecord) -> None:
    connection.insert(_REPLACE, [astuple(record)])


def save_counters(connection: Connection, record: StoreRecord) -> None:
    connection.execute(
        "UPDATE rk_stores SET revision = ?, row_count = ?, logged_bytes = ?, trimmed = ?, pulse = ?,"
        " webhooks = ? WHERE workspace = ? AND slug = ?",
        (
            record.revision,
            record.row_count,
            record.logged_bytes,
            record.trimmed,
            record.pulse,
            record.webhooks,
            record.workspace,
            record.slug,
        ),
    )


def read_settings(source: Source, store: int) -> bytes:
    settings: bytes = source.query("SELECT settings FROM rk_settings WHERE store = ?", (store,))[0][0]
    return settings


def save_settings(connection: Connection, store: int, settings: bytes) -> None:
    connection.insert(_SAVE_SETTINGS, [(store, settings)])


def move_to_trash(connection: Connection, store: int) -> None:
    connection.execute("DELETE FROM rk_settings WHERE store = ?", (store,))
    connection.execute("DELETE FROM rk_webhooks WHERE store = ?", (store,))
    connection.execute("INSERT INTO rk_trash (store) VALUES (?)", (store,))


def first_in_trash(source: Source) -> int | None:
    found = source.query("SELECT store FROM rk_trash LIMIT 1")
    return found[0][0] if found else None


def empty_trash(connection: Connection, store: int, limit: int) -> None:
    """Removes some of a deleted store's contents or, when there are none left, its place in the trash."""
    for table, key in _CONTENTS.items():
        if connection.query(f"SELECT 1 FROM {table} WHERE store = ? LIMIT 1", (store,)):
            some = f"SELECT store, {key} FROM {table} WHERE store = ? LIMIT ?"
            connection.execute(f"DELETE FROM {table} WHERE (store, {key}) IN ({some})", (store, limit))
            return
    connection.execute("DELETE FROM rk_trash WHERE store = ?", (store,))


def add_workspace(connection: Connection, name: str, now: int) -> None:
    connection.insert(_ADD_WORKSPACE, [(name, now)])


def workspaces(source: Source, name: str | None = None) -> list[Record]:
    """Name, run URL and creation time of one workspace, or of all."""
    select = "SELECT name, run_url, created_at FROM rk_workspaces"
    return (
        source.query(f"{select} WHERE name = ?", (name,)) if name else source.query(f"{select} ORDER BY name")
    )


def set_run_url(connection: Connection, workspace: str, run_url: str | None) -> None:
    connection.execute("UPDATE rk_workspaces SET run_url = ? WHERE name = ?", (run_url, workspace))
