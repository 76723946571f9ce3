"""The steps that a run took, as its result and its record list them."""

from msgspec.structs import replace

from rowkeep.flows import limits
from rowkeep.flows.errors import Halt, Oversize, Problem, Revoked
from rowkeep.model.errors import RowkeepError
from rowkeep.model.runs import RunError, StepRecord

# The engine's messages can quote a path, a store or an argument that came from a value.
_WITHOUT_VALUES = {
    "invalid": "an argument is ill-typed, or makes no sense for the row",
    "too_large": "an argument or the row is past a limit",
    "schema_violation": "the data breaks the store's schema",
    "row_cap": "the store is at its row cap",
    "store_not_found": "the workspace has no such store",
    "forbidden": "the token lacks a scope, or is limited to other stores",
    "secret_key": "the key to the sensitive fields is missing or wrong",
    "unavailable": "storage failed or is overloaded",
}


class Failure(Exception):
    """A step's error, in full for the caller and without values for the record."""

    def __init__(self, node: str, error: RowkeepError) -> None:
        self.fatal = isinstance(error, Halt | Revoked)
        self.cause = error
        self.full = RunError(node, error.code, error.message, error.details)
        self.recorded = (
            self.full
            if isinstance(error, Problem | Oversize | Halt | Revoked)
            else RunError(node, error.code, _WITHOUT_VALUES.get(error.code, "the operation was refused"))
        )

    def in_item(self, position: int) -> None:
        """Names the item of a `for_each` whose chain failed."""
        self.full, self.recorded = (
            RunError(
                each.node, each.code, f"item {position}: {each.message}", each.details | {"item": position}
            )
            for each in (self.full, self.recorded)
        )


class Trail:
    """Lists the first steps one by one, and counts later ones by node and exit, so that it stays small."""

    def __init__(self) -> None:
        self._steps: list[tuple[StepRecord, RunError | None]] = []
        self._counted: dict[tuple[str, str], StepRecord] = {}

    def add(self, node: str, kind: str, way_out: str, seconds: float, failure: Failure | None) -> None:
        if len(self._steps) >= limits.LISTED_STEPS and (step := self._counted.get((node, way_out))):
            step.count += 1
            step.duration_ms += seconds * 1000
            return
        step = StepRecord(node, kind, way_out, seconds * 1000, failure.full if failure else None)
        if len(self._steps) >= limits.LISTED_STEPS:
            self._counted[node, way_out] = step
        self._steps.append((step, failure.recorded if failure else None))

    def finish(self) -> tuple[list[StepRecord], list[StepRecord]]:
        """For the caller, and for the record."""
        for step, _ in self._steps:
            step.duration_ms = round(step.duration_ms, 3)
        recorded = [replace(step, error=error) if error else step for step, error in self._steps]
        return [step for step, _ in self._steps], recorded
