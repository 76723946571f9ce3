"""Operations that start, show and undo runs."""

from typing import Any

from rowkeep.model import limits
from rowkeep.model.names import check_name
from rowkeep.model.operations.base import Limit, Operation, Repeatable
from rowkeep.model.runs import RunChanges, RunInfo, RunList, RunResult, Undone
from rowkeep.model.values import json_copy


class RunFlow(Operation[RunResult]):
    """Run a flow, given as YAML text or as an object. Its steps act with the caller's scopes."""

    scope = None
    writes = True

    flow: str | dict[str, Any]
    input: dict[str, Any] | None = None
    file: str | None = None  # its name, for error positions and as the default identifier

    def __post_init__(self) -> None:
        if self.file is not None:
            check_name(self.file, "file")
        self.input = json_copy(self.input, "input", limits.REQUEST_BYTES)


class RunStep(Operation[RunResult]):
    """Run one node of a flow."""

    scope = None
    writes = True

    node: dict[str, Any]
    input: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        self.input = json_copy(self.input, "input", limits.REQUEST_BYTES)


class ListRuns(Operation[RunList]):
    """List runs, latest first."""

    scope = "history"

    limit: Limit = 100
    cursor: str | None = None


class RunLookup[R](Operation[R]):
    scope = "history"

    run: str

    def __post_init__(self) -> None:
        check_name(self.run, "run")


class DescribeRun(RunLookup[RunInfo]):
    """Read a run's record."""


class ListRunChanges(RunLookup[RunChanges]):
    """List what a run wrote."""

    limit: Limit = 100
    cursor: str | None = None


class UndoRun(Repeatable[Undone]):
    """Put back what a run changed, as new changes. Rows that others wrote since are skipped and named."""

    run: str
    dry_run: bool = False

    def __post_init__(self) -> None:
        Repeatable.__post_init__(self)
        check_name(self.run, "run")
