"""Operations on many keys: reads by list or filter, bulk deletes, claims, the feed and transactions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct

from rowkeep.model import limits
from rowkeep.model.errors import Invalid
from rowkeep.model.filters import Field, Filter
from rowkeep.model.names import check_key, check_tags, check_text
from rowkeep.model.operations.base import Duration, Key, Limit, Natural, Operation, Positive, Repeatable, Tags
from rowkeep.model.operations.keyed import Acquire, Keyed
from rowkeep.model.results import Claims, Deleted, Feed, FoundMany, HistoryPage, Outcomes, Page
from rowkeep.model.times import check_duration, check_wait

Where = dict[str, Any] | None

if TYPE_CHECKING:
    type Keys = Sequence[Key]
    type Members = Sequence[Any]  # callers pass mappings, and `parse` makes operations of them
else:
    Keys = Annotated[list[Key], Meta(max_length=limits.BATCH_ITEMS)]
    Members = Annotated[list[Keyed], Meta(max_length=limits.BATCH_ITEMS)]


class Selection(Struct, frozen=True):
    """Which rows an operation is about, and in what order."""

    prefix: str
    tags: list[str]
    filter: Filter
    sort: Field
    descending: bool

    @classmethod
    def of(cls, request: List | DeleteWhere | Claim) -> Selection:
        sort = getattr(request, "sort", None) or "$key"
        return cls(
            check_text(request.prefix, "prefix", max_bytes=limits.KEY_BYTES) if request.prefix else "",
            check_tags(request.tags) if request.tags else [],
            Filter(request.where),
            Field.parse(sort.removeprefix("-")),
            sort.startswith("-"),
        )


class GetMany(Operation[FoundMany]):
    """Read several rows as they stood at one moment."""

    scope = "read"

    store: str
    keys: Keys

    def __post_init__(self) -> None:
        self.keys = [check_key(key) for key in self.keys]


class List(Operation[Page], gc=True, dict=True):
    """List rows by key prefix, tags (all of them) and a filter. `count` adds the number of all matches."""

    scope = "read"

    store: str
    prefix: str | None = None
    tags: Tags = None
    where: Where = None
    sort: str | None = None
    limit: Limit = 100
    cursor: str | None = None
    offset: Natural = 0
    count: bool = False

    def __post_init__(self) -> None:
        self.selection = Selection.of(self)


class DeleteWhere(Repeatable[Deleted], gc=True, dict=True):
    """Delete the rows that match. With no condition, it needs `all`."""

    store: str
    prefix: str | None = None
    tags: Tags = None
    where: Where = None
    purge: bool = False
    all: bool = False

    def __post_init__(self) -> None:
        Repeatable.__post_init__(self)
        self.selection = selection = Selection.of(self)
        # An empty condition is most often a variable that was never filled in.
        given = [
            bool(condition) for condition in (self.prefix, self.tags, self.where) if condition is not None
        ]
        open_ended = ("$prefix", "$contains", "$gt", "$gte", "$nin")
        given += [
            each.operand not in ("", []) for each in selection.filter.required if each.operator in open_ended
        ]
        if not self.all and not (given and all(given)):
            raise Invalid("delete_where needs a prefix, tags or where, none of them empty; or all=true")


class Claim(Repeatable[Claims], gc=True, dict=True):
    """Lease matching rows that nobody holds, waiting up to `wait` for one: a work queue."""

    store: str
    lease: Duration
    prefix: str | None = None
    tags: Tags = None
    where: Where = None
    sort: str | None = None
    limit: Limit = 1
    wait: Duration = None

    def __post_init__(self) -> None:
        Repeatable.__post_init__(self)
        self.selection = Selection.of(self)
        self.lease = check_duration(self.lease, "lease")
        self.wait = check_wait(self.wait)


class History(Operation[HistoryPage]):
    """List one key's changes, newest first."""

    scope = "history"

    store: str
    key: Key
    limit: Limit = 100
    cursor: Positive | None = None

    def __post_init__(self) -> None:
        self.key = check_key(self.key)


class Changes(Operation[Feed]):
    """List the store's changes after a revision, in commit order, waiting up to `wait` for one."""

    scope = "history"

    store: str
    after: Natural = 0
    limit: Limit = 100
    wait: Duration = None

    def __post_init__(self) -> None:
        self.wait = check_wait(self.wait)


class Transaction(Repeatable[Outcomes]):
    """Apply keyed operations in order, on any stores of the workspace: all or none."""

    scope = None  # each member has its own

    operations: Members

    def __post_init__(self) -> None:
        Repeatable.__post_init__(self)
        for position, member in enumerate(self.operations):
            if member.writes and member.idempotency_key is not None:
                raise Invalid("idempotency_key belongs on the transaction").in_operation(position)
            if type(member) is Acquire and member.wait:
                raise Invalid("a transaction cannot wait for a lease").in_operation(position)

    def read_result(self, answer: Any) -> Outcomes:
        outcomes = Repeatable.read_result(self, answer)
        pairs = zip(self.operations, outcomes.results, strict=False)
        outcomes.results = [member.read_result(result) for member, result in pairs]
        return outcomes
