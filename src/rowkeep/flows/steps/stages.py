"""Save Data and its sibling stages. A group is a store, a record is a row, and its keys are fields."""

from typing import Any

from msgspec import Struct, to_builtins

from rowkeep.flows.errors import BadFlow, Place, Problem, unknown
from rowkeep.flows.language.comparisons import ROUTE_COMPARISONS
from rowkeep.flows.language.scope import Evaluator
from rowkeep.flows.language.values import as_decimal
from rowkeep.flows.params import Param, any_value, key_list, key_value
from rowkeep.flows.run import Run
from rowkeep.flows.steps.base import (
    COMPLETE,
    FALSE,
    KEY,
    NAME,
    NOT_FOUND,
    NUMBER,
    OBJECT,
    ORDER,
    WHERE,
    Exit,
    Family,
    as_name,
    as_names,
    whole_number,
)
from rowkeep.model import limits
from rowkeep.model.names import check_slug
from rowkeep.model.operations.bulk import List
from rowkeep.model.operations.keyed import Delete, Get, Increment, Merge
from rowkeep.model.paths import format_path
from rowkeep.model.times import FOREVER, check_duration

STEPS = Family()

_CACHE_PREFIX = "cache::"
_NAMED_TTLS: dict[str, float | str] = {"@forever": FOREVER, "@1_hour": 3_600, "@24_hours": 86_400}
_MISS = Exit(NOT_FOUND, COMPLETE)
_PAST_MAX = Exit(FALSE, Problem("the counter would pass max, and the node has no on_false"))


class Group(Struct, frozen=True):
    store: str
    cached: bool


def _as_group(value: Any, name: str) -> Group:
    text = as_name(value, name)
    return Group(check_slug(text.removeprefix(_CACHE_PREFIX), name), text.startswith(_CACHE_PREFIX))


def _as_ttl(value: Any, name: str) -> float | str:
    if type(value) is str and value in _NAMED_TTLS:
        return _NAMED_TTLS[value]
    if (minutes := as_decimal(value)) is None:
        raise Problem(f'{name} must be a number of minutes, "@forever", "@1_hour" or "@24_hours"')
    return check_duration(float(minutes * 60), name)


def _as_some_keys(value: Any, name: str) -> list[str]:
    # An empty list is most often a variable that was never filled in, and must not come to mean "all".
    if keys := as_names([value] if type(value) is str else value, name):
        return keys
    raise Problem(f"{name} must name at least one key; leave it out to mean the whole record")


def _conditions(written: Any, place: Place) -> Evaluator:
    """Evaluates as far as the first that is false, so that one condition can guard the next."""
    if type(written) is not list or not written:
        raise BadFlow(place, "conditions must be a list of [left, operator, right]")
    tests = []
    for position, condition in enumerate(written):
        here = (*place, position)
        if type(condition) is not list or len(condition) != 3:
            raise BadFlow(here, "a condition must be [left, operator, right]")
        left, sign, right = condition
        if type(sign) is not str or sign not in ROUTE_COMPARISONS:
            raise BadFlow(here, unknown("operator", sign, ROUTE_COMPARISONS))
        tests.append((any_value(left, (*here, 0)), ROUTE_COMPARISONS[sign], any_value(right, (*here, 2))))
    return lambda scope: all(compare(left(scope), right(scope)) for left, compare, right in tests)


_GROUP = Param(_as_group, key_value)
_TTL = Param(_as_ttl)
_SOME_KEYS = Param(_as_some_keys, key_list)


def _load(run: Run, group: Group, record: str, keys: dict[str, Any]) -> None:
    for name, value in keys.items():
        run.set_variable(name, value)
        run.origins[name] = (run.node, group.store, record)


def _paths(names: Any) -> list[str]:
    return [format_path((name,)) for name in names]


def _some_to_save(fixed: dict[str, Any]) -> None:
    if fixed.get("keys") == {}:
        raise Problem("keys must hold at least one key")


@STEPS.step("save_data", verify=_some_to_save, group=_GROUP, record=KEY, ttl=_TTL, keys=OBJECT)
def save_data(run: Run, group: Group, record: str, ttl: float | str, keys: dict[str, Any]) -> None:
    _some_to_save({"keys": keys})  # a record with no keys would have no deadline either
    # A merge would blend a map with the one that is there.
    maps = _paths(name for name, value in keys.items() if type(value) is dict)
    run.call(Merge, {"store": group.store, "key": record, "data": keys, "unset": maps, "field_ttl": ttl})
    _load(run, group, record, keys)


@STEPS.step("fetch_data", NOT_FOUND, group=_GROUP, record=KEY, keys=_SOME_KEYS)
def fetch_data(run: Run, group: Group, record: str, keys: list[str] | None = None) -> Exit | None:
    row = run.call(Get, {"store": group.store, "key": record, "cached": group.cached}).row
    stored = row.data if row else {}
    if type(stored) is not dict:
        raise Problem("the record is a row whose data is not an object, so it has no keys")
    # What this node fetched last time, or this record held earlier, must not pass for its keys now.
    earlier = keys or [
        name
        for name, origin in run.origins.items()
        if origin[0] == run.node or origin[1:] == (group.store, record)
    ]
    for name in earlier:
        run.clear_variable(name)
    _load(run, group, record, {name: stored[name] for name in keys or stored if name in stored})
    found = bool(stored) and all(name in stored for name in keys or ())
    run.set_variable("found", found)
    return None if found else _MISS


@STEPS.step("delete_data", group=_GROUP, record=KEY, keys=_SOME_KEYS)
def delete_data(run: Run, group: Group, record: str, keys: list[str] | None = None) -> None:
    place = {"store": group.store, "key": record}
    if keys is None:
        run.call(Delete, place)
        return
    run.caller.require_scope("write", "delete_data")
    # The record goes with its last key, and only a look at it tells whether these are the last.
    while (row := run.call(Get, place).row) and type(row.data) is dict and row.data.keys() & keys:
        unchanged = place | {"if_version": row.version}
        remaining = row.data.keys() - keys
        if run.call(Merge, unchanged | {"unset": _paths(keys)}) if remaining else run.call(Delete, unchanged):
            return
        run.check_time()


@STEPS.step("increment_number", FALSE, group=_GROUP, record=KEY, key=NAME, by=NUMBER, max=NUMBER, ttl=_TTL)
def increment_number(
    run: Run, group: Group, record: str, key: str, ttl: float | str, by: float = 1, max: float | None = None
) -> Exit | None:
    counter = {"store": group.store, "key": record, "field": format_path((key,))}
    count = run.call(Increment, counter | {"by": by, "max": max, "field_ttl": ttl})
    _load(run, group, record, {key: count.value})
    if count:
        return None
    run.set_variable("retryAfter", count.retry_after)
    return _PAST_MAX


@STEPS.step(
    "query_data",
    group=_GROUP,
    where=WHERE,
    sort=ORDER,
    limit=Param(whole_number(1, limits.LARGEST_COUNT)),
    into=NAME,
)
def query_data(
    run: Run,
    group: Group,
    where: dict[str, Any],
    sort: str | None = None,
    limit: int = limits.LARGEST_COUNT,
    into: str = "results",
) -> None:
    rows: list[Any] = []
    cursor = None
    while len(rows) < limit:
        size = min(limit - len(rows), limits.BATCH_ITEMS)
        page = run.call(
            List, {"store": group.store, "where": where, "sort": sort, "limit": size, "cursor": cursor}
        )
        rows += run.spend(to_builtins(page.rows))
        if not (cursor := page.cursor):
            break
    run.set_variable(into, rows)


@STEPS.step("change_data", keys=OBJECT)
def change_data(run: Run, keys: dict[str, Any]) -> None:
    for name, value in keys.items():
        run.set_variable(name, value)


@STEPS.step("route_flow", FALSE, may_stop=True, conditions=Param(build=_conditions))
def route_flow(run: Run, conditions: bool) -> Exit | None:
    return None if conditions else Exit(FALSE)
