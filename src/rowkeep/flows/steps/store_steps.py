"""Save to store and its sibling steps. Each reads the payload, and its output is the next payload."""

from typing import Any

from msgspec import Struct, to_builtins

from rowkeep.flows.errors import Place
from rowkeep.flows.params import PATH, Param, as_list, key_value, path_fields
from rowkeep.flows.run import Run
from rowkeep.flows.steps.base import (
    KEY,
    PAGE_SIZE,
    VALUE,
    WHERE,
    Family,
    Plan,
    Route,
    StepType,
    as_name,
    check_names,
    one_of,
)
from rowkeep.model.names import check_store
from rowkeep.model.operations import parse
from rowkeep.model.operations.admin import DescribeStore
from rowkeep.model.operations.bulk import List
from rowkeep.model.operations.keyed import Get, Merge, Put
from rowkeep.model.paths import Path, format_path, with_value
from rowkeep.model.values import MISSING

STEPS = Family()
DO = "do"

type Assignments = list[tuple[Path, Any]]


class Loop(Struct):
    """Asks the runner to follow the `do` route once for each item."""

    items: list[Any]


_STORE = Param(lambda value, name: check_store(as_name(value, name)), key_value)
_ASSIGNMENTS = Param(build=path_fields)


def _require_store(run: Run, store: str) -> None:
    """To the engine an unknown store reads as empty, and to these steps it is an error."""
    run.call(DescribeStore, {"store": store})


def assigned(base: dict[str, Any], assignments: Assignments) -> dict[str, Any]:
    fields = dict(base)
    for path, value in assignments:
        name = path[0]
        fields[name] = value if len(path) == 1 else with_value(fields.get(name, MISSING), path, value, 1)
    return fields


@STEPS.step("save_to_store", store=_STORE, mode=one_of(("replace", "merge")), key=KEY, data=_ASSIGNMENTS)
def save_to_store(run: Run, store: str, key: str, data: Assignments, mode: str = "replace") -> None:
    kind: type[Put | Merge] = Merge if mode == "merge" else Put
    op = parse(kind, {"store": store, "key": key, "data": assigned({}, data)})
    row = run.write_in_existing(op).row
    slug = op.store  # the engine has turned an id into its slug
    written, at = (row.data, to_builtins(row.updated_at)) if row else (None, None)  # no row without `read`
    run.set_payload({"key": key, "data": written, "mode": mode, "store_slug": slug, "updated_at": at})


@STEPS.step("get_from_store", store=_STORE, key=KEY)
def get_from_store(run: Run, store: str, key: str) -> None:
    op = parse(Get, {"store": store, "key": key})
    row = run.engine.execute(run.caller, op).row
    slug = op.store
    if row is None:
        _require_store(run, slug)
    data, at = (row.data, to_builtins(row.updated_at)) if row else (None, None)
    run.set_payload(
        {"found": row is not None, "key": key, "data": data, "store_slug": slug, "updated_at": at}
    )


@STEPS.step("list_rows", store=_STORE, where=WHERE, missing=PATH, limit=PAGE_SIZE, cursor=VALUE)
def list_rows(
    run: Run,
    store: str,
    where: dict[str, Any] | None = None,
    missing: Path | None = None,
    limit: int = 100,
    cursor: Any = None,
) -> None:
    if missing is not None:
        lacking = {format_path(missing): {"$exists": False}}
        where = {"$and": [where, lacking]} if where else lacking
    page = run.call(List, {"store": store, "where": where, "limit": limit, "cursor": cursor})
    if not page.rows:
        _require_store(run, store)
    run.set_payload({"rows": to_builtins(page.rows), "cursor": page.cursor})


@STEPS.step("set_fields", fields=_ASSIGNMENTS)
def set_fields(run: Run, fields: Assignments) -> None:
    run.set_payload(assigned(run.payload if type(run.payload) is dict else {}, fields))


def _plan_for_each(written: dict[str, Any], place: Place) -> Plan:
    check_names(written, place, ("items", DO), ("items", DO))
    items = Param(as_list).compile(written["items"], (*place, "items"))
    return Plan(lambda run: Loop(items(run)), {DO: Route(written[DO], (*place, DO))})


STEPS["for_each"] = StepType(_plan_for_each)
