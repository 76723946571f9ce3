"""The one meaning of `where`. Storage may narrow the candidates, but this decides what matches."""

import operator
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

from rowkeep.model import limits
from rowkeep.model.errors import Invalid, TooLarge
from rowkeep.model.names import check_key
from rowkeep.model.ordering import sort_bytes
from rowkeep.model.paths import Path, parse_path, value_at
from rowkeep.model.rows import Row
from rowkeep.model.times import check_instant
from rowkeep.model.values import MISSING, is_number, json_copy, same

type Test[T] = Callable[[T], bool]

_ROW_FIELDS = ("$key", "$created_at", "$updated_at", "$expires_at")
_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_RANGES, "$in", "$nin", "$exists", "$contains", "$prefix", "$not")


class Field(Struct, frozen=True):
    """What a filter, sort or index looks at: a path in the data, or (with no path) a part of the row."""

    name: str
    path: Path | None

    @classmethod
    @lru_cache(maxsize=4096)
    def parse(cls, name: str) -> Field:
        if name in _ROW_FIELDS:
            return cls(name, None)
        if name.startswith("$"):
            known = ", ".join(_ROW_FIELDS)
            raise Invalid(rf"{name[:50]!r} is none of {known}; write \$ to start a field's name with $")
        return cls(name, parse_path(name))

    def read(self, row: Row) -> Any:
        if self.path is not None:
            return value_at(row.data, self.path)
        return getattr(row, self.name[1:]) or MISSING

    def operand(self, value: Any) -> Any:
        if self.path is not None:
            return json_copy(value, "a filter's value")
        if self.name == "$key":
            return value if value == "" else check_key(value)
        return MISSING if value is None else check_instant(value, self.name)


class Condition(Struct, frozen=True):
    field: Field
    operator: str
    operand: Any


class Filter:
    """A compiled `where`. Every match meets all of `required`, which is what an index can use."""

    def __init__(self, where: dict[str, Any] | None) -> None:
        self.required: list[Condition] = []
        self.fields: set[Field] = set()
        self._conditions = 0
        self.matches: Test[Row] = self._all_of(where, required=True) if where else lambda row: True

    def _count_condition(self) -> None:
        self._conditions += 1
        if self._conditions > limits.FILTER_CONDITIONS:
            limit = limits.FILTER_CONDITIONS
            raise TooLarge(f"a filter has at most {limit} conditions", limit=limit)

    def _all_of(self, where: Any, *, required: bool) -> Test[Row]:
        if not isinstance(where, dict) or not where:
            raise Invalid("$and and $or take a list of non-empty filters, and $not takes one")
        return _every(test for name, wanted in where.items() for test in self._clause(name, wanted, required))

    def _clause(self, name: Any, wanted: Any, required: bool) -> Iterator[Test[Row]]:
        if not isinstance(name, str):
            raise Invalid("a filter's field names must be text")
        if name not in ("$and", "$or", "$not"):
            yield from self._field_tests(Field.parse(name), wanted, required)
            return
        self._count_condition()
        if name == "$not":
            yield _negated(self._all_of(wanted, required=False))
        elif not isinstance(wanted, list | tuple) or not wanted:
            raise Invalid(f"{name} takes a non-empty list of filters")
        elif name == "$and":
            yield from (self._all_of(part, required=required) for part in wanted)
        else:
            choices = [self._all_of(part, required=False) for part in wanted]
            yield lambda row: any(choice(row) for choice in choices)

    def _field_tests(self, field: Field, wanted: Any, required: bool) -> Iterator[Test[Row]]:
        self.fields.add(field)
        has_operators = isinstance(wanted, dict) and any(str(name).startswith("$") for name in wanted)
        for name, operand in (wanted if has_operators else {"$eq": wanted}).items():
            self._count_condition()
            if name == "$not":
                yield _negated(_every(self._field_tests(field, operand, required=False)))
                continue
            condition = Condition(field, name, _checked_operand(field, name, operand))
            if required:
                self.required.append(condition)
            yield _on_field(field, _value_test(name, condition.operand))


def _checked_operand(field: Field, name: Any, operand: Any) -> Any:
    if name not in _OPERATORS:
        raise Invalid(f"{str(name)[:50]!r} is not a filter operator; use {', '.join(_OPERATORS)}")
    if name == "$exists":
        if not isinstance(operand, bool):
            raise Invalid("$exists takes true or false")
        return operand
    if name in ("$in", "$nin"):
        if not isinstance(operand, list | tuple):
            raise Invalid(f"{name} takes a list")
        if len(operand) > limits.BATCH_ITEMS:
            raise TooLarge(f"{name} takes at most {limits.BATCH_ITEMS:,} values", limit=limits.BATCH_ITEMS)
        return [field.operand(choice) for choice in operand]
    operand = field.operand(operand)
    if name == "$prefix" and not isinstance(operand, str):
        raise Invalid("$prefix takes text")
    if name in _RANGES and not (is_number(operand) or isinstance(operand, str | datetime)):
        raise Invalid(f"{name} takes a number or text")
    return operand


def _value_test(name: str, operand: Any) -> Test[Any]:
    match name:
        case "$eq":
            return lambda value: same(value, operand)
        case "$ne":
            return _negated(_value_test("$eq", operand))
        case "$in":
            choices = set(map(sort_bytes, operand))
            return lambda value: sort_bytes(value) in choices
        case "$nin":
            return _negated(_value_test("$in", operand))
        case "$exists":
            return lambda value: (value is not MISSING) is operand
        case "$prefix":
            return lambda value: type(value) is str and value.startswith(operand)
        case "$contains":
            return lambda value: _contains(value, operand)
    compare = _RANGES[name]
    kinds = (int, float) if is_number(operand) else (type(operand),)
    return lambda value: type(value) in kinds and compare(value, operand)


def _contains(value: Any, operand: Any) -> bool:
    if type(value) is list:
        return any(same(item, operand) for item in value)
    return type(value) is str and type(operand) is str and operand in value


def _on_field(field: Field, test: Test[Any]) -> Test[Row]:
    read = field.read
    return lambda row: test(read(row))


def _negated[T](test: Test[T]) -> Test[T]:
    return lambda subject: not test(subject)


def _every(tests: Iterable[Test[Row]]) -> Test[Row]:
    first, *others = tests
    if not others:
        return first
    rest = _every(others)
    return lambda row: first(row) and rest(row)
