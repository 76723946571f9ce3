"""The Python interface: `open`, and the handles that it gives."""

import os
from pathlib import Path

from rowkeep.client.handles import AsyncDatabase, Database
from rowkeep.client.transport import Transport
from rowkeep.model.callers import DEFAULT_WORKSPACE
from rowkeep.model.errors import Invalid
from rowkeep.model.names import check_slug, check_text
from rowkeep.model.times import Clock

type Target = str | os.PathLike[str] | None


def resolve_target(target: Target = None) -> str:
    """The target, else `ROWKEEP_DB`, else a file in the user's data folder."""
    if target is None:
        target = os.environ.get("ROWKEEP_DB") or None
    if target is None:
        import platformdirs

        target = platformdirs.user_data_path("rowkeep") / "rowkeep.db"
    if not isinstance(target, str | Path | os.PathLike) or os.fspath(target) in ("", ":memory:"):
        raise Invalid("the database must be a file's path, a postgresql:// URL or an http(s):// URL")
    return os.fspath(target)


def is_remote(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def _connect(
    target: Target, token: str | None, workspace: str, secret_key: str | None, clock: Clock | None
) -> Transport:
    target = resolve_target(target)
    check_slug(workspace, "a workspace's name")
    for name, text in (("the database's address", target), ("token", token), ("secret_key", secret_key)):
        if text is not None:
            check_text(text, name)
    if is_remote(target):
        from rowkeep.client.remote import RemoteTransport

        return RemoteTransport.connect(target, token or os.environ.get("ROWKEEP_TOKEN"), workspace)
    from rowkeep.client.local import LocalTransport

    return LocalTransport.connect(target, token, workspace, secret_key, clock)


def open(
    target: Target = None,
    *,
    token: str | None = None,
    workspace: str = DEFAULT_WORKSPACE,
    secret_key: str | None = None,
    clock: Clock | None = None,
) -> Database:
    """Opens a SQLite file, a `postgresql://` URL, or the `http(s)://` address of a server.

    A server needs a `token` (or `ROWKEEP_TOKEN`); on a database, one limits the handle to its scopes.
    `secret_key` stands in for `ROWKEEP_SECRET_KEY`, and `clock` for the time of day, in tests.
    """
    return Database(_connect(target, token, workspace, secret_key, clock))


def open_async(
    target: Target = None,
    *,
    token: str | None = None,
    workspace: str = DEFAULT_WORKSPACE,
    secret_key: str | None = None,
    clock: Clock | None = None,
) -> AsyncDatabase:
    """Like `open`, with awaitable operations."""
    return AsyncDatabase(_connect(target, token, workspace, secret_key, clock))
