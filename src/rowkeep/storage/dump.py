"""SQL that copies whole tables out of a database and into another."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from rowkeep.storage import stores, tables
from rowkeep.storage.database import Connection, Insert, Record, Source

_OF_WORKSPACE = "workspace = ?"
_OF_STORES = "store IN (SELECT id FROM rk_stores WHERE workspace = ?)"


class Table(Struct, frozen=True):
    columns: str
    # Picks one workspace's lines. Without it, a table belongs to the installation as a whole.
    owned: str | None = None
    shared: bool = False  # of the installation, but a workspace's backup needs it too


TABLES = {
    "rk_meta": Table("name value", shared=True),
    "rk_keys": Table("generation id wrapped", shared=True),
    "rk_workspaces": Table("name run_url created_at", "name = ?"),
    "rk_tokens": Table("hash id workspace name scopes stores created_at", _OF_WORKSPACE),
    "rk_stores": Table(" ".join(stores.StoreRecord.__struct_fields__), _OF_WORKSPACE),
    "rk_settings": Table("store settings", _OF_STORES),
    "rk_rows": Table("store key due ends attempts doc", _OF_STORES),
    "rk_entries": Table("store path value key", _OF_STORES),
    "rk_changes": Table(
        "store revision previous at logged_bytes type key workflow run token doc_after doc_before", _OF_STORES
    ),
    "rk_leases": Table("store key token expires_at", _OF_STORES),
    "rk_replies": Table("id expires_at fingerprint reply"),
    "rk_reply_rows": Table("reply place store key doc"),
    "rk_runs": Table("workspace run workflow started_at finished_at status token_id record", _OF_WORKSPACE),
    "rk_run_stores": Table("workspace run store first_revision last_revision written_at", _OF_WORKSPACE),
    "rk_webhooks": Table(
        "id store url types prefix secret created_at delivered failed attempts last_error next_attempt_at"
        " owner owned_until",
        _OF_STORES,
    ),
}
# No backup holds these, and a restore empties them.
TRANSIENT = ("rk_sessions", "rk_trash")


def read(connection: Connection, name: str, workspace: str | None) -> Iterator[Record]:
    """A table's lines, but for what deleted stores have left behind."""
    table = TABLES[name]
    sql = f"SELECT {', '.join(table.columns.split())} FROM {name}"
    if name == "rk_meta":
        return connection.stream(f"{sql} WHERE name = 'revision_floor'")
    if workspace is None or table.shared:
        live = " WHERE store NOT IN (SELECT store FROM rk_trash)" * ("store" in table.columns.split())
        return connection.stream(sql + live)
    return connection.stream(f"{sql} WHERE {table.owned}", (workspace,)) if table.owned else iter(())


def write(connection: Connection, name: str, columns: Sequence[str], lines: Sequence[Record]) -> None:
    """The names must be those of `TABLES`."""
    connection.insert(Insert(name, tuple(columns)), lines)


def lock_everything(connection: Connection) -> None:
    """Makes other writers wait, where taking the transaction has not done so already."""
    if connection.for_update:
        connection.execute(f"LOCK TABLE rk_stores, {', '.join(TABLES)} IN EXCLUSIVE MODE")


def used_workspaces(source: Source) -> list[str]:
    sql = (
        "SELECT workspace FROM rk_stores WHERE settings_id IS NOT NULL UNION SELECT workspace FROM rk_tokens"
    )
    return sorted(name for (name,) in source.query(f"{sql} UNION SELECT workspace FROM rk_runs"))


def highest_revision(source: Source) -> int:
    """No store has had a later one."""
    highest = source.query("SELECT max(revision) FROM rk_stores")[0][0]
    return max(highest or 0, tables.read_meta(source, "revision_floor"))


def clear(connection: Connection) -> None:
    connection.execute("DELETE FROM rk_meta WHERE name = 'revision_floor'")
    for name in (*TABLES, *TRANSIENT):
        if name != "rk_meta":
            connection.execute(f"DELETE FROM {name}")


def start_afresh(connection: Connection, revision: int) -> None:
    """Moves every store on to `revision`, and voids what running processes have cached or taken on."""
    tables.write_meta(connection, "revision_floor", revision)
    connection.execute(
        "UPDATE rk_webhooks SET delivered = ?"
        " WHERE delivered = (SELECT revision FROM rk_stores WHERE rk_stores.id = rk_webhooks.store)",
        (revision,),
    )
    connection.execute("UPDATE rk_stores SET revision = ?, pulse = ?", (revision, revision))
    connection.execute_many(
        "UPDATE rk_stores SET settings_id = ? WHERE id = ?",
        [(stores.new_id(), store.id) for store in stores.everywhere(connection)],
    )
    connection.execute("UPDATE rk_webhooks SET owner = NULL, owned_until = NULL")
