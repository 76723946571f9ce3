"""Rowkeep: the state store for workflows, bots and agents."""

from rowkeep.client import open, open_async
from rowkeep.client.handles import AsyncDatabase, AsyncStore, Database, Store
from rowkeep.client.transfer import restore
from rowkeep.model.errors import (
    Conflict,
    CursorExpired,
    Forbidden,
    Invalid,
    LeaseLost,
    LockTimeout,
    NotFound,
    RowCap,
    RowkeepError,
    SchemaViolation,
    SecretKeyError,
    StoreNotFound,
    TooLarge,
    Unauthorized,
    Unavailable,
)
from rowkeep.model.results import Page, Write
from rowkeep.model.rows import Change, Row, Writer
from rowkeep.model.values import MASK

__all__ = [
    "MASK",
    "AsyncDatabase",
    "AsyncStore",
    "Change",
    "Conflict",
    "CursorExpired",
    "Database",
    "Forbidden",
    "Invalid",
    "LeaseLost",
    "LockTimeout",
    "NotFound",
    "Page",
    "Row",
    "RowCap",
    "RowkeepError",
    "SchemaViolation",
    "SecretKeyError",
    "Store",
    "StoreNotFound",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Write",
    "Writer",
    "open",
    "open_async",
    "restore",
]
