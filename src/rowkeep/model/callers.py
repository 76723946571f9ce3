"""Who is asking, and what they may do."""

from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from rowkeep.model.errors import Forbidden
from rowkeep.model.names import check_name
from rowkeep.model.rows import NOBODY, Writer

type Scope = Literal["read", "write", "history", "secrets", "admin"]

SCOPES: tuple[Scope, ...] = get_args(Scope.__value__)
DEFAULT_WORKSPACE = "default"


class Caller(Struct, frozen=True):
    """The defaults describe a direct database handle, which may do everything."""

    workspace: str = DEFAULT_WORKSPACE
    scopes: frozenset[Scope] = frozenset(SCOPES)  # `admin` comes with all the others
    stores: frozenset[str] | None = None  # slugs; None means every store
    token_id: str | None = None
    writer: Writer = NOBODY
    masks: bool = False  # wants secrets masked although it may read them
    creates_stores: bool = True  # by writing to an unknown slug

    @property
    def sees_secrets(self) -> bool:
        return not self.masks and "secrets" in self.scopes

    def acting_as(self, workflow: str | None = None, run: str | None = None) -> Caller:
        """The same caller under a workflow and run. What is left out stays as it was."""
        writer = Writer(
            self.writer.workflow if workflow is None else check_name(workflow, "workflow"),
            self.writer.run if run is None else check_name(run, "run"),
            self.writer.token,
        )
        return replace(self, writer=writer)

    def masked(self) -> Caller:
        return replace(self, masks=True)

    def may_use(self, slug: str) -> bool:
        return self.stores is None or slug in self.stores

    def require_scope(self, scope: Scope, action: str) -> None:
        if scope not in self.scopes:
            raise Forbidden(f"{action} needs the {scope!r} scope, which this token lacks", scope=scope)

    def require_store(self, slug: str) -> None:
        if not self.may_use(slug):
            raise Forbidden(f"this token is limited to other stores than {slug!r}", store=slug)
