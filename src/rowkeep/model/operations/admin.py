"""Operations on stores, workspaces, tokens and webhooks."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, UnsetType

from rowkeep.model import limits
from rowkeep.model.callers import Scope
from rowkeep.model.catalogue import (
    Access,
    NewToken,
    NewWebhook,
    StoreInfo,
    StoreList,
    TokenList,
    WebhookInfo,
    WebhookList,
    WorkspaceInfo,
    WorkspaceList,
)
from rowkeep.model.errors import Invalid, TooLarge
from rowkeep.model.filters import Field
from rowkeep.model.names import check_name, check_slug, check_text
from rowkeep.model.operations.base import Duration, Operation, Positive
from rowkeep.model.paths import format_path
from rowkeep.model.results import Applied
from rowkeep.model.rows import ChangeType
from rowkeep.model.times import FOREVER, check_duration, format_duration
from rowkeep.model.values import encode, json_copy

_URL_CHARACTERS = 2_000


class Administration[R](Operation[R]):
    scope = "admin"
    writes = True


class StoreChange(Administration[StoreInfo], kw_only=True):
    name: str | UnsetType | None = UNSET
    schema: dict[str, Any] | UnsetType | None = UNSET
    row_cap: Positive | UnsetType | None = UNSET
    default_ttl: Duration = UNSET  # type: ignore[assignment]
    indexes: Annotated[list[str], Meta(max_length=limits.INDEXES)] | UnsetType | None = UNSET
    history: Duration = UNSET  # type: ignore[assignment]
    history_bytes: Positive | UnsetType = UNSET

    def __post_init__(self) -> None:
        given = self.settings()
        if given.get("name") is not None:
            check_name(self.name, "name")
        if given.get("schema"):
            self.schema = json_copy(self.schema, "schema")
            if len(encode(self.schema)) > limits.SCHEMA_BYTES:
                raise TooLarge(
                    f"a schema has at most {limits.SCHEMA_BYTES:,} bytes", limit=limits.SCHEMA_BYTES
                )
        if "default_ttl" in given:
            lasting = self.default_ttl in (None, FOREVER)
            self.default_ttl = None if lasting else _spelled(self.default_ttl, "default_ttl")
        if "history" in given and self.history not in ("off", FOREVER):
            self.history = _spelled(self.history, "history")
        if "indexes" in given:
            self.indexes = list(dict.fromkeys(map(_index_name, given["indexes"] or ())))

    def settings(self) -> dict[str, Any]:
        """The settings that the caller gave."""
        names = ("name", "schema", "row_cap", "default_ttl", "indexes", "history", "history_bytes")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not UNSET}


def _spelled(duration: object, what: str) -> str:
    seconds = check_duration(duration, what)
    return duration if isinstance(duration, str) else format_duration(seconds)


def _index_name(text: str) -> str:
    field = Field.parse(check_text(text, "an index", max_bytes=limits.INDEXED_PATH_BYTES))
    if field.name == "$key":
        raise Invalid("$key needs no index")
    return field.name if field.path is None else format_path(field.path)


class CreateStore(StoreChange):
    """Create a store, capped at 100,000 rows unless told otherwise. `if_absent` accepts one that exists."""

    slug: str
    if_absent: bool = False

    def __post_init__(self) -> None:
        StoreChange.__post_init__(self)
        check_slug(self.slug)


class UpdateStore(StoreChange):
    """Change the settings that are given; null removes a schema, cap or default TTL."""

    store: str


class DescribeStore(Operation[StoreInfo]):
    """Read a store's settings and size."""

    scope = "read"

    store: str


class ListStores(Operation[StoreList]):
    """List the stores that the caller may use."""

    scope = "read"


class DeleteStore(Administration[Applied]):
    """Delete a store with its rows, history, leases and webhooks."""

    store: str


class DescribeAccess(Operation[Access]):
    """Tell the caller its workspace, scopes and stores."""

    scope = None


class DescribeWorkspace(Operation[WorkspaceInfo]):
    """Read the workspace's settings."""

    scope = None


class UpdateWorkspace(Administration[WorkspaceInfo]):
    """Set the address of an outside platform's runs, with `{workflow}` and `{run}` in it."""

    run_url: str | None

    def __post_init__(self) -> None:
        if self.run_url is not None:
            check_text(self.run_url, "run_url", max_characters=_URL_CHARACTERS)
            if not self.run_url.startswith(("http://", "https://")):
                raise Invalid("run_url must start with http:// or https://")


class CreateWorkspace(Administration[WorkspaceInfo]):
    """Create a workspace. Only a direct database handle may."""

    name: str

    def __post_init__(self) -> None:
        check_slug(self.name, "a workspace's name")


class ListWorkspaces(Operation[WorkspaceList]):
    """List the workspaces. A token sees only its own."""

    scope = "admin"


class CreateToken(Administration[NewToken]):
    """Make a token, optionally limited to some stores. It can be no wider than the caller."""

    name: str
    scopes: Annotated[list[Scope], Meta(min_length=1)]
    stores: Annotated[list[str], Meta(min_length=1, max_length=limits.BATCH_ITEMS)] | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "a token's name")
        for slug in self.stores or ():
            check_slug(slug)


class ListTokens(Operation[TokenList]):
    """List the tokens that are no wider than the caller."""

    scope = "admin"


class RevokeToken(Administration[Applied]):
    """Revoke a token by name or id. It stops working within a second."""

    name: str

    def __post_init__(self) -> None:
        check_name(self.name, "a token's name")


class CreateWebhook(Administration[NewWebhook]):
    """Deliver the store's changes from now on to a URL: in order, at least once, and signed."""

    store: str
    url: str
    types: Annotated[list[ChangeType], Meta(min_length=1)] | None = None
    prefix: str | None = None

    def __post_init__(self) -> None:
        check_text(self.url, "url", max_characters=_URL_CHARACTERS)
        if self.prefix:
            check_text(self.prefix, "prefix", max_bytes=limits.KEY_BYTES)


class ListWebhooks(Operation[WebhookList]):
    """List webhooks with their delivery state."""

    scope = "admin"


class WebhookChange[R](Administration[R]):
    id: str

    def __post_init__(self) -> None:
        check_name(self.id, "a webhook's id")


class ResumeWebhook(WebhookChange[WebhookInfo]):
    """Try a failed or waiting webhook again now."""


class DeleteWebhook(WebhookChange[Applied]):
    """Delete a webhook, and with it whatever it has not delivered."""
