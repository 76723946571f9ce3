"""Checks every row of a file as the store would, before any is written."""

from typing import Any

from msgspec import Struct

from rowkeep.engine import rules
from rowkeep.model import limits
from rowkeep.model.errors import Conflict, Invalid, RowCap, RowkeepError
from rowkeep.model.names import check_key
from rowkeep.model.operations import parse
from rowkeep.model.operations.keyed import Put, PutRow
from rowkeep.model.paths import format_path, parse_path, value_at, with_value
from rowkeep.model.rows import Row
from rowkeep.model.values import MASK, MISSING, check_size, deep_merge, encode, json_copy
from rowkeep.transfer.destination import Destination
from rowkeep.transfer.duplicates import Duplicates
from rowkeep.transfer.reading import Entry, Reading, quoted


class Plain(Struct, tag_field="op", tag="plain", gc=False):
    """A row with only a key and data, both checked."""

    key: str
    data: Any

    def as_put(self, store: str) -> Put:
        put = Put(store, self.key, None)
        put.data = self.data  # set afterwards, or it would be checked and copied a second time
        return put


type Write = Plain | PutRow


class Vetting:
    def __init__(self, reading: Reading, destination: Destination, duplicates: Duplicates) -> None:
        self._destination, self._duplicates = destination, duplicates
        self._config, self._summary, self._problems = reading.config, reading.summary, reading.problems
        self._mode = reading.options.on_existing
        self._now = destination.now
        cap = self._config.settings.row_cap
        self._room = None if cap is None else max(0, cap - destination.row_count)
        self._needs_rows = destination.row_count > 0 and (
            self._mode != "replace"
            or self._summary.dry_run
            or cap is not None
            or bool(self._config.sensitive)
        )

    def check(self, entries: list[Entry]) -> list[Write]:
        """The writes for the entries that pass. The summary counts what they would do."""
        lines, writes = [], []
        # Text, numbers and booleans from a table are JSON as they stand, so only their size can be wrong.
        types = self._summary.types.values()
        sound = bool(types) and "json" not in types and len(encode(entries)) <= limits.DATA_BYTES
        for line, key, data, parts in entries:
            try:
                if write := self._write_for(key, data, parts, sound):
                    lines.append(line)
                    writes.append(write)
                else:
                    self._summary.expired += 1
            except RowkeepError as error:
                self._problems.add(line, error)
        self._summary.rows += len(entries)
        keys = [str(write.key) for write in writes]
        self._duplicates.add(lines, keys)
        rows: list[Row | None] = [None] * len(keys)
        if self._needs_rows:
            rows = self._destination.current(keys, secrets=bool(self._config.sensitive))
        for line, write, current in zip(lines, writes, rows, strict=True):
            try:
                self._check_against_store(write, current)
            except RowkeepError as error:
                self._problems.add(line, error)
        return writes

    def check_keys(self) -> None:
        column = self._summary.key
        advice = f"; if {column!r} is not the key, pass --key" if column and column != "key" else ""
        for line, key, first in self._duplicates:
            self._problems.add(line, f"duplicate key {quoted(key)}, first used on line {first}{advice}")
            if self._problems.enough:
                return

    def _write_for(self, key: Any, data: Any, parts: dict[str, Any] | None, sound: bool) -> Write | None:
        """None for a row whose deadline has passed."""
        if key is None or key == "":
            raise Invalid(f"the key ({self._summary.key or 'its name'}) is blank")
        if parts is None:
            return Plain(check_key(key), data if sound else json_copy(data))
        self._check_masks(parts.pop("masked", None), data)
        if self._mode != "merge":  # which keeps the deadline that a row has
            parts.setdefault("expires_at", self._destination.default_deadline)
        write = parse(PutRow, parts | {"store": self._destination.slug, "key": check_key(key), "data": data})
        if write.expires_at or write.field_expires_at:
            if (left := rules.as_of(rules.put_row(write, None, self._now, None), self._now)) is None:
                return None
            write.data, write.field_expires_at = left.data, left.field_expires_at
        return write

    def _check_masks(self, masked: Any, data: Any) -> None:
        for name in masked if isinstance(masked, list) else ():
            path = parse_path(str(name))
            if value_at(data, path) == MASK and path not in self._config.sensitive:
                raise Invalid(
                    f"{name!r} is masked, and this store holds no such secret; export with --secrets"
                )

    def _check_against_store(self, write: Write, current: Row | None) -> None:
        summary, data = self._summary, write.data
        if current is None:
            summary.created += 1
            if self._room is not None and summary.created == self._room + 1:
                cap = self._config.settings.row_cap
                raise RowCap(f"the store's cap of {cap:,} rows leaves room for only {self._room:,} new ones")
        elif self._mode == "fail":
            raise Conflict(f"the store has the key {quoted(current.key)} already")
        elif self._mode == "skip":
            summary.skipped += 1
            return
        else:
            summary.updated += 1
            if self._mode == "merge":
                if getattr(write, "field_expires_at", None):
                    raise Invalid("field deadlines cannot be merged into a row; use --on-existing replace")
                data = deep_merge(current.data, data)
        if schema := self._config.schema:
            data = self._with_secrets(data, current)
            schema.check(data)
            if needed := schema.required_among(data, getattr(write, "field_expires_at", None) or ()):
                raise Invalid(f"the schema requires {min(needed)!r}, so it cannot have a deadline of its own")
        if data is not write.data:
            check_size(data, encode(data), "the row's data")

    def _with_secrets(self, data: Any, current: Row | None) -> Any:
        for path in self._config.sensitive:
            if value_at(data, path) == MASK:
                if current is None or (secret := value_at(current.data, path)) is MISSING:
                    name = format_path(path)
                    raise Invalid(
                        f"{name!r} is masked, and there is no stored secret to keep; export with --secrets"
                    )
                data = with_value(data, path, secret)
        return data
