"""Finds a selection's rows in order, within one snapshot, reading as few others as the indexes allow."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import batched, chain, groupby, islice
from operator import itemgetter

from rowkeep.engine import planner, rules
from rowkeep.engine.config import ENTRY_BYTES, StoreConfig
from rowkeep.engine.documents import read_row
from rowkeep.model.operations.bulk import Selection
from rowkeep.model.ordering import ABSENT, Position, sort_bytes
from rowkeep.model.rows import Row
from rowkeep.model.times import to_micros
from rowkeep.storage import entries, rows
from rowkeep.storage.database import Connection, Record
from rowkeep.storage.entries import Span
from rowkeep.storage.rows import KeyRange
from rowkeep.storage.stores import StoreRecord

type Match = tuple[Row, bytes]  # masked, with its document
type Sieve = Callable[[Iterator[Match]], Iterator[Match]]

_FEW = 2_000  # entries that are cheap to count, and whose rows are cheap to sort
_LONGEST_STEP = 4_096
_KEY, _DOC = itemgetter(-2), itemgetter(-1)
_INVERTED = bytes(range(255, -1, -1))


class _Wasteful(Exception):
    """A walk of the sort's index has read more rows than another index leaves in all."""


def selects(selection: Selection, row: Row) -> bool:
    return (
        row.key.startswith(selection.prefix)
        and (not selection.tags or all(tag in row.tags for tag in selection.tags))
        and selection.filter.matches(row)
    )


def refuse_sensitive(selection: Selection, config: StoreConfig) -> None:
    for field in selection.filter.fields:
        config.refuse_sensitive(field, "filtered")
    config.refuse_sensitive(selection.sort, "sorted")


class Search:
    """Fields that had lapsed by `now` must have been swept, or the indexes would misplace their rows."""

    def __init__(
        self,
        connection: Connection,
        store: StoreRecord,
        config: StoreConfig,
        selection: Selection,
        now: datetime,
    ) -> None:
        refuse_sensitive(selection, config)
        self._connection, self._store = connection, store
        self._selection, self._now = selection, now
        self._plan = planner.plan(selection, config)
        self._first_step = 128

    def count(self) -> int:
        selection, now = self._selection, to_micros(self._now)
        if selection.tags or selection.filter.fields:
            self._first_step = _LONGEST_STEP
            return sum(1 for _ in self._matches(self._by_key(self._plan.keys)))
        if selection.prefix:
            return rows.count_live(self._connection, self._store.id, self._plan.keys, now)
        return self._store.row_count - rows.count_ended(self._connection, self._store.id, now)

    def position(self, row: Row) -> Position:
        sort = self._selection.sort
        return b"" if sort.name == "$key" else sort_bytes(sort.read(row)), row.key

    def first(self, wanted: int, after: Position | None = None, sieve: Sieve = iter) -> Iterator[Match]:
        """Up to `wanted` matches that come after a position and pass the sieve."""
        self._first_step = min(max(wanted, 8), _LONGEST_STEP)
        sort, keys = self._selection.sort, self._plan.keys
        if sort.name == "$key":
            return islice(
                sieve(self._matches(self._by_key(keys.beyond(after[1]) if after else keys))), wanted
            )
        if self._plan.sorted_span and not self._has_few_candidates():
            return islice(self._by_index_while_cheaper(wanted, after, sieve), wanted)
        return self._sorted(sieve(self._matches(self._by_key(keys))), wanted, after)

    def _matches(self, records: Iterable[Record]) -> Iterator[Match]:
        selection, now = self._selection, self._now
        for doc in map(_DOC, records):
            row = read_row(doc)
            if selects(selection, row) and (
                not (row.expires_at or row.field_expires_at) or rules.as_of(row, now)
            ):
                yield row, doc

    def _size(self, narrowing: planner.Narrowing, most: int = _FEW) -> int:
        return min(
            most, sum(entries.count(self._connection, self._store.id, span, most) for span in narrowing)
        )

    def _has_few_candidates(self, few: int = _FEW) -> bool:
        """Whether something other than the sort's own index narrows the search to a few rows."""
        keys = self._plan.keys
        if (keys.low or keys.high) and rows.count_keys(self._connection, self._store.id, keys, few) < few:
            return True
        return any(self._size(each, few) < few for each in self._plan.rivals)

    # In key order.

    def _by_key(self, keys: KeyRange) -> Iterator[Record]:
        options = self._plan.narrowings
        if not options:
            return self._table(keys)
        if len(options) == 1 and not planner.is_range(options[0]):
            return self._narrowed(options[0], keys)
        size, is_range, best = min(
            ((self._size(each), planner.is_range(each), each) for each in options), key=itemgetter(0, 1)
        )
        return self._wide_range(best, keys) if is_range and size == _FEW else self._narrowed(best, keys)

    def _in_steps(
        self, read: Callable[[KeyRange, int], Iterator[Record]], keys: KeyRange
    ) -> Iterator[Record]:
        step = self._first_step
        while True:
            count = 0
            for record in read(keys, step):
                count += 1
                yield record
            if count < step:
                return
            keys, step = keys.beyond(_KEY(record)), min(step * 4, _LONGEST_STEP)

    def _table(self, keys: KeyRange) -> Iterator[Record]:
        connection, store, hints = self._connection, self._store.id, self._plan.hints
        return self._in_steps(lambda rest, step: rows.walk(connection, store, rest, step, hints), keys)

    def _span(self, span: Span, keys: KeyRange) -> Iterator[Record]:
        connection, store = self._connection, self._store.id
        return self._in_steps(
            lambda rest, step: entries.walk_by_key(connection, store, span, rest, step), keys
        )

    def _narrowed(self, narrowing: planner.Narrowing, keys: KeyRange) -> Iterator[Record]:
        if len(narrowing) == 1:
            return self._span(narrowing[0], keys)
        return heapq.merge(*(self._span(span, keys) for span in narrowing), key=_KEY, reverse=keys.descending)

    def _wide_range(self, narrowing: planner.Narrowing, keys: KeyRange) -> Iterator[Record]:
        """Sorting a wide range by key is slow, so the table is read while matches are dense in it."""
        misses = 0
        for record in self._table(keys):
            yield record
            misses = 0 if selects(self._selection, read_row(_DOC(record))) else misses + 1
            if misses > _FEW:
                self._first_step = _LONGEST_STEP
                yield from self._narrowed(narrowing, keys.beyond(_KEY(record)))
                return

    # In the order of another field. Ties go by key, and rows that lack the field come last either way.

    def _rank(self, position: Position) -> tuple[bool, bytes, str]:
        value, key = position
        if not self._selection.descending:
            return False, value, key
        # The ending makes a value sort after the longer ones that start with it.
        return value == ABSENT, value.replace(b"\0", b"\0\1").translate(_INVERTED) + b"\xff\xff", key

    def _sorted(self, matches: Iterator[Match], wanted: int, after: Position | None) -> Iterator[Match]:
        ranks: Iterator[tuple[bool, bytes, str]] = (self._rank(self.position(row)) for row, _ in matches)
        if after:
            ranks = filter(self._rank(after).__lt__, ranks)
        # Only keys are held while sorting, since rows may be large.
        for chunk in batched((key for *_, key in heapq.nsmallest(wanted, ranks)), 32, strict=False):
            docs = {record[1]: record[5] for record in rows.load(self._connection, self._store.id, chunk)}
            yield from ((read_row(docs[key]), docs[key]) for key in chunk)

    def _by_index_while_cheaper(self, wanted: int, after: Position | None, sieve: Sieve) -> Iterator[Match]:
        """The sort's index may start with rows that another rules out, such as a queue's finished jobs."""
        try:
            for match in self._by_index(wanted, after, sieve):
                after = self.position(match[0])
                yield match
        except _Wasteful:
            yield from self._sorted(sieve(self._matches(self._by_key(self._plan.keys))), wanted, after)

    def _watched(self, walk: Iterator[Record]) -> Iterator[Record]:
        for seen, record in enumerate(walk, 1):
            if seen % _FEW == 0 and (seen // _FEW).bit_count() == 1 and self._has_few_candidates(4 * seen):
                raise _Wasteful
            yield record

    def _by_index(self, wanted: int, after: Position | None, sieve: Sieve) -> Iterator[Match]:
        span = self._plan.sorted_span
        assert span
        start = after and (after[0][:ENTRY_BYTES], after[1] if len(after[0]) < ENTRY_BYTES else "")
        walk = self._falling(span, start) if self._selection.descending else self._rising(span, start)
        # Long values share a cut-off entry, which says nothing of their order.
        for cut_value, records in groupby(
            self._watched(walk), lambda record: len(record[0]) == ENTRY_BYTES and record[0]
        ):
            matches = sieve(self._matches(records))
            yield from self._sorted(matches, wanted, after) if cut_value else matches

    def _rising(self, span: Span, start: Position | None) -> Iterator[Record]:
        value, key = max(start or (b"", ""), (span.low, ""))
        step = self._first_step
        while True:
            count, rest = 0, Span(span.path, value, span.high)
            for record in entries.walk_up(self._connection, self._store.id, rest, key, step):
                count += 1
                yield record
            if count < step:
                return
            value, key, step = record[0], record[1], min(step * 4, _LONGEST_STEP)

    def _falling(self, span: Span, start: Position | None) -> Iterator[Record]:
        def tied(value: bytes, after_key: str = "") -> Iterator[Record]:
            return self._span(Span(span.path, value, value), KeyRange().beyond(after_key))

        if start and start[0] == ABSENT:
            return tied(ABSENT, start[1])
        top, after_key = start if start and start[0] <= span.high else (span.high, "")

        def below(value: bytes) -> Iterator[Record]:
            step = min(self._first_step, 128)
            while found := list(
                entries.walk_down(self._connection, self._store.id, Span(span.path, span.low, value), step)
            ):
                value = found[-1][0]
                for each, ties in groupby(found, itemgetter(0)):
                    # The last value may have more entries, and its lowest keys come first.
                    yield from tied(each) if each == value and len(found) == step else reversed(list(ties))
                step = 128

        absent = tied(ABSENT) if span.high == ABSENT else ()
        return chain(() if top == ABSENT else tied(top, after_key), below(top), absent)
