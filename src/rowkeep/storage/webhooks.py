"""SQL for webhooks, and for the processes that take turns at delivering them."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple

from rowkeep.storage.database import Connection, Database, Insert, Parameters, Source

# The most that is kept for one webhook, unless its store's history is larger anyway.
BACKLOG_BYTES = 2**30


class WebhookRecord(Struct):
    id: str
    store: int
    url: str
    types: bytes  # JSON
    prefix: str | None
    secret: str
    created_at: int
    delivered: int
    failed: int = 0
    attempts: int = 0
    last_error: str | None = None
    next_attempt_at: int | None = None
    owner: str | None = None
    owned_until: int | None = None


class Webhook(Struct):
    """A webhook's line, with where its store stands."""

    record: WebhookRecord
    workspace: str
    slug: str
    revision: int


_FIELDS = WebhookRecord.__struct_fields__
_ADD = Insert.into("rk_webhooks", " ".join(_FIELDS))
_SELECT = (
    f"SELECT s.workspace, s.slug, s.revision, {', '.join(f'w.{name}' for name in _FIELDS)}"
    " FROM rk_webhooks w JOIN rk_stores s ON s.id = w.store"
)
_UNATTENDED = "failed = 0 AND coalesce(owned_until, 0) <= ? AND coalesce(next_attempt_at, 0) <= ?"


def _select(source: Source, condition: str, parameters: Parameters) -> list[Webhook]:
    lines = source.query(f"{_SELECT} WHERE {condition}", parameters)
    return [Webhook(WebhookRecord(*line[3:]), *line[:3]) for line in lines]


def find(source: Source, hook: str) -> Webhook | None:
    return next(iter(_select(source, "w.id = ?", (hook,))), None)


def in_workspace(source: Source, workspace: str) -> list[Webhook]:
    return _select(source, "s.workspace = ? ORDER BY s.slug, w.created_at, w.id", (workspace,))


def count_pending(source: Source, record: WebhookRecord) -> int:
    """Counted, since a restore leaves a gap in the revisions."""
    sql = "SELECT count(*) FROM rk_changes WHERE store = ? AND revision > ?"
    return int(source.query(sql, (record.store, record.delivered))[0][0])


def add(connection: Connection, record: WebhookRecord) -> None:
    connection.insert(_ADD, [astuple(record)])


def remove(connection: Connection, hook: str) -> None:
    connection.execute("DELETE FROM rk_webhooks WHERE id = ?", (hook,))


def resume(connection: Connection, hook: str) -> None:
    connection.execute(
        "UPDATE rk_webhooks SET failed = 0, attempts = 0, last_error = NULL, next_attempt_at = NULL"
        " WHERE id = ? AND (failed = 1 OR attempts > 0)",
        (hook,),
    )


def skip_to(connection: Connection, hook: str, revision: int, why: str) -> None:
    connection.execute(
        "UPDATE rk_webhooks SET delivered = ?, last_error = ? WHERE id = ?", (revision, why, hook)
    )


def unattended(source: Source, now: int, limit: int) -> list[str]:
    """The webhooks that are due, and that no live process is delivering."""
    sql = f"SELECT id FROM rk_webhooks WHERE {_UNATTENDED} ORDER BY id LIMIT ?"
    return [hook for (hook,) in source.query(sql, (now, now, limit))]


def take(connection: Connection, hooks: Sequence[str], owner: str, now: int, until: int) -> None:
    """Leaves alone those that another process took first."""
    connection.execute_many(
        f"UPDATE rk_webhooks SET owner = ?, owned_until = ? WHERE id = ? AND {_UNATTENDED}",
        [(owner, until, hook, now, now) for hook in hooks],
    )


def find_owned(connection: Connection, hook: str, owner: str) -> WebhookRecord | None:
    """Locks the line, so that what is saved next overwrites nobody's change."""
    sql = f"SELECT {', '.join(_FIELDS)} FROM rk_webhooks WHERE id = ? AND owner = ?{connection.for_update}"
    found = connection.query(sql, (hook, owner))
    return WebhookRecord(*found[0]) if found else None


def save_state(connection: Connection, record: WebhookRecord) -> None:
    first = _FIELDS.index("delivered")
    assignments = ", ".join(f"{name} = ?" for name in _FIELDS[first:])
    connection.execute(
        f"UPDATE rk_webhooks SET {assignments} WHERE id = ?", (*astuple(record)[first:], record.id)
    )


def fail_overgrown(database: Database) -> None:
    """Marks as failed the webhooks whose backlog has passed the ceiling, which lets it be trimmed."""
    overgrown = database.query(
        "SELECT id, delivered FROM (SELECT w.id, w.delivered, s.history_bytes, s.logged_bytes -"
        " (SELECT c.logged_bytes FROM rk_changes c WHERE c.store = w.store AND c.revision > w.delivered"
        " ORDER BY c.revision LIMIT 1) AS backlog"
        " FROM rk_webhooks w JOIN rk_stores s ON s.id = w.store WHERE w.failed = 0) AS backlogs"
        " WHERE backlog > ? AND backlog > history_bytes ORDER BY id",
        (BACKLOG_BYTES,),
    )
    if overgrown:
        why = f"its undelivered changes passed the ceiling of {BACKLOG_BYTES:,} bytes"
        with database.writing() as connection:
            connection.execute_many(
                "UPDATE rk_webhooks SET failed = 1, last_error = ?, next_attempt_at = NULL, owner = NULL,"
                " owned_until = NULL WHERE id = ? AND delivered = ?",
                [(why, *line) for line in overgrown],
            )
