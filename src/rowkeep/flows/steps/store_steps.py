"""Save to store and its sibling steps. Each reads the payload, and its output is the next payload."""

from typing import Any

from msgspec import Struct, to_builtins

from rowkeep.flows.errors import Place
from rowkeep.flows.params import Param, as_list, key_value, path_fields, path_value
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
from rowkeep.model.operations.bulk import List
from rowkeep.model.operations.keyed import Get, Merge, Put
from rowkeep.model.paths import Path, parse_path, with_value
from rowkeep.model.values import MISSING

STEPS = Family()
DO = "do"

type Assignments = list[tuple[Path, Any]]


class Loop(Struct):
    """Asks the runner to follow the `do` route once for each item."""

    items: list[Any]


def _as_path(value: Any, name: str) -> str:
    parse_path(path := as_name(value, name))
    return path


_STORE = Param(lambda value, name: check_store(as_name(value, name)), key_value)
_ASSIGNMENTS = Param(build=path_fields)


def assigned(base: dict[str, Any], assignments: Assignments) -> dict[str, Any]:
    fields = dict(base)
    for path, value in assignments:
        fields[path[0]] = with_value(fields.get(path[0], MISSING), path, value, 1)
    return fields


@STEPS.step("save_to_store", store=_STORE, mode=one_of(("replace", "merge")), key=KEY, data=_ASSIGNMENTS)
def save_to_store(run: Run, store: str, key: str, data: Assignments, mode: str = "replace") -> None:
    slug = run.existing_store(store, "write")
    row = run.call(
        Merge if mode == "merge" else Put, {"store": slug, "key": key, "data": assigned({}, data)}
    ).row
    written, at = (row.data, to_builtins(row.updated_at)) if row else (None, None)  # no row without `read`
    run.set_payload({"key": key, "data": written, "mode": mode, "store_slug": slug, "updated_at": at})


@STEPS.step("get_from_store", store=_STORE, key=KEY)
def get_from_store(run: Run, store: str, key: str) -> None:
    slug = run.existing_store(store, "read")
    row = run.call(Get, {"store": slug, "key": key}).row
    data, at = (row.data, to_builtins(row.updated_at)) if row else (None, None)
    run.set_payload(
        {"found": row is not None, "key": key, "data": data, "store_slug": slug, "updated_at": at}
    )


@STEPS.step(
    "list_rows", store=_STORE, where=WHERE, missing=Param(_as_path, path_value), limit=PAGE_SIZE, cursor=VALUE
)
def list_rows(
    run: Run,
    store: str,
    where: dict[str, Any] | None = None,
    missing: str | None = None,
    limit: int = 100,
    cursor: Any = None,
) -> None:
    if missing is not None:
        lacking = {missing: {"$exists": False}}
        where = {"$and": [where, lacking]} if where else lacking
    slug = run.existing_store(store, "read")
    page = run.call(List, {"store": slug, "where": where, "limit": limit, "cursor": cursor})
    run.set_payload({"rows": to_builtins(page.rows), "cursor": page.cursor})


@STEPS.step("set_fields", fields=_ASSIGNMENTS)
def set_fields(run: Run, fields: Assignments) -> None:
    run.set_payload(assigned(run.payload if type(run.payload) is dict else {}, fields))


def _plan_for_each(written: dict[str, Any], place: Place) -> Plan:
    check_names(written, place, ("items", DO), ("items", DO))
    items = Param(as_list).compile(written["items"], (*place, "items"))
    return Plan(lambda run: Loop(items(run)), {DO: Route(written[DO], (*place, DO))})


STEPS["for_each"] = StepType(_plan_for_each)
