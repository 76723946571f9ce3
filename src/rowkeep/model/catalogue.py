"""Descriptions of stores, workspaces, tokens and webhooks."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from rowkeep.model import limits
from rowkeep.model.callers import Scope
from rowkeep.model.rows import ChangeType


class StoreSettings(Struct, kw_only=True):
    name: str
    schema: dict[str, Any] | None = None
    row_cap: int | None = None
    default_ttl: str | None = None
    indexes: list[str] = []
    history: str = "7d"
    history_bytes: int = limits.DEFAULT_HISTORY_BYTES


class StoreInfo(StoreSettings, kw_only=True):
    """A store's settings and size."""

    id: str
    slug: str
    row_count: int
    revision: int
    sensitive: list[str]
    created_at: datetime


class StoreList(Struct):
    stores: list[StoreInfo]


class WorkspaceInfo(Struct):
    """`run_url` links a run to the platform that made it, through `{workflow}` and `{run}`."""

    name: str
    run_url: str | None
    created_at: datetime


class WorkspaceList(Struct):
    workspaces: list[WorkspaceInfo]


class Access(Struct):
    """What the caller may do. `token` is the token's name, and null for a direct handle."""

    workspace: str
    token: str | None
    scopes: list[Scope]
    stores: list[str] | None


class TokenInfo(Struct):
    id: str
    name: str
    scopes: list[Scope]
    stores: list[str] | None
    created_at: datetime


class NewToken(TokenInfo):
    """A token, with the text that is shown only this once."""

    token: str


class TokenList(Struct):
    tokens: list[TokenInfo]


class WebhookInfo(Struct, kw_only=True):
    """A webhook and how its deliveries stand. `cursor` is the last revision that it is done with."""

    id: str
    store: str
    url: str
    types: list[ChangeType] | None
    prefix: str | None
    state: Literal["active", "retrying", "failed"]
    cursor: int
    pending: int
    attempts: int
    last_error: str | None
    next_attempt_at: datetime | None
    created_at: datetime


class NewWebhook(WebhookInfo, kw_only=True):
    """A webhook, with the signing secret that is shown only this once."""

    secret: str


class WebhookList(Struct):
    webhooks: list[WebhookInfo]
