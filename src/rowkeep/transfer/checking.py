"""Verifies that a database's rows, indexes, counts, history and secrets agree, without changing any."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from rowkeep.engine import documents, rules
from rowkeep.engine.config import TAGS_PATH
from rowkeep.engine.core import Core
from rowkeep.engine.engine import Engine
from rowkeep.engine.schemas import summarise
from rowkeep.model.callers import Caller
from rowkeep.model.errors import Invalid, SecretKeyError, Unavailable
from rowkeep.model.paths import format_path, value_at
from rowkeep.model.rows import Row
from rowkeep.model.times import to_micros
from rowkeep.model.values import MASK, MISSING
from rowkeep.storage import audit, stores
from rowkeep.storage.database import Connection, Record
from rowkeep.transfer.backup import reach_of
from rowkeep.transfer.messages import CheckReport, Fault, Progress, no_progress

_MOST_FAULTS = 100
_PROGRESS_STEP = 4_096


def check(engine: Engine, caller: Caller, progress: Progress = no_progress) -> CheckReport:
    workspace = reach_of(caller, "check")
    core, report = engine.core, CheckReport()
    try:
        with core.database.reading() as connection:
            if workspace is None:
                _check_installation(core, connection, report)
            try:
                core.keyring.verify(connection)
                has_key = True
            except SecretKeyError as error:
                has_key = False
                _add(report, Fault(f"no secret can be decrypted: {error}"))
            for record in (
                stores.in_workspace(connection, workspace) if workspace else stores.everywhere(connection)
            ):
                _StoreCheck(core, connection, record, report, has_key=has_key).run(progress)
    except Unavailable as error:
        _add(report, Fault(error.message))
    return report


def _add(report: CheckReport, fault: Fault) -> None:
    report.ok = False
    if len(report.faults) < _MOST_FAULTS:
        report.faults.append(fault)


def _check_installation(core: Core, connection: Connection, report: CheckReport) -> None:
    connection.take_its_time()
    for message in audit.sqlite_faults(connection) if core.database.path else ():
        _add(report, Fault(f"the file is damaged: {message}"))
    for table, count in audit.orphans(connection).items():
        _add(report, Fault(f"{count:,} lines of {table} belong to no store"))


def _tally(sums: Counter[str], entries: Iterable[Record]) -> None:
    """Sums hashes by path, which compares two sets of any size in constant memory."""
    for entry in entries:
        sums[entry[1]] += hash(tuple(entry)) % 2**64 + 1


class _StoreCheck:
    def __init__(
        self,
        core: Core,
        connection: Connection,
        record: stores.StoreRecord,
        report: CheckReport,
        *,
        has_key: bool,
    ) -> None:
        self._core, self._connection, self._record = core, connection, record
        self._report, self._has_key = report, has_key

    def _fault(self, message: str, key: str | None = None) -> None:
        _add(self._report, Fault(message, self._record.workspace, self._record.slug, key))

    def run(self, progress: Progress) -> None:
        connection, record, report = self._connection, self._record, self._report
        report.stores += 1
        try:
            self._config = self._core.configs.of(connection, record)
        except IndexError, msgspec.DecodeError, Invalid:
            self._fault("the store's settings are missing or unreadable")
            return
        wanted, found, count = Counter[str](), Counter[str](), 0
        for count, (key, due, ends, doc) in enumerate(audit.rows(connection, record.id), 1):
            if (row := self._check_row(key, due, ends, doc)) and (row.tags or self._config.indexes):
                _tally(wanted, self._config.entries(record.id, row))
            if count % _PROGRESS_STEP == 0:
                progress("Checking", report.rows + count, None)
        report.rows += count
        if count != record.row_count:
            self._fault(f"the store counts {record.row_count:,} rows, but holds {count:,}")
        _tally(found, audit.entries(connection, record.id))
        for path in sorted(wanted | found):
            if wanted[path] != found[path]:
                self._fault(
                    f"the index of {'tags' if path == TAGS_PATH else repr(path)} does not match the rows"
                )
        for revision, key, *docs in audit.changes(connection, record.id):
            report.changes += 1
            if revision > record.revision:
                self._fault(f"change {revision} is ahead of the store's revision", key)
            for doc in filter(None, docs):
                self._read(key, doc, f"change {revision}")

    def _read(self, key: str, doc: bytes, what: str) -> tuple[Row, Row | None] | None:
        """A document's row as it is stored and, if its secrets open, in clear."""
        try:
            row = documents.read_row(doc)
            sealed = documents.read_sealed(doc) if row.masked else {}
        except msgspec.DecodeError, UnicodeError, TypeError, RecursionError:
            self._fault(f"{what} is unreadable", key)
            return None
        if row.key != key:
            self._fault(f"{what} holds another key, {row.key!r}", key)
        for path in self._config.sensitive:
            if (value := value_at(row.data, path)) is not MISSING and value != MASK:
                self._fault(f"{what} holds {format_path(path)!r} unencrypted", key)
        if not row.masked:
            return row, row
        if set(row.masked) != set(sealed):
            self._fault(f"{what} has lost a secret", key)
        elif self._has_key:
            try:
                clear = self._core.keyring.reveal(self._connection, self._record.id, row, doc)
                self._report.secrets += len(sealed)
                return row, clear
            except (SecretKeyError, Invalid) as error:
                self._fault(f"in {what}, {error}", key)
        return row, None

    def _check_row(self, key: str, due: int | None, ends: int | None, doc: bytes) -> Row | None:
        if (forms := self._read(key, doc, "the row")) is None:
            return None
        row, clear = forms
        if row.version > self._record.revision:
            self._fault("the row's version is ahead of the store's revision", key)
        if row.field_expires_at and type(row.data) is not dict:
            self._fault("the row has deadlines for fields, but no fields", key)
        elif due or ends or row.expires_at or row.field_expires_at:
            deadlines = [at and to_micros(at) for at in (rules.first_deadline(row), rules.end_of(row))]
            if deadlines != [due, ends]:
                self._fault("the index of deadlines does not match the row", key)
        schema = self._config.schema
        violations = schema.violations(clear.data) if schema and clear else None
        # A change of schema passes over what has expired.
        if violations and (due is None or due > to_micros(self._connection.now())):
            self._fault(f"the row breaks the store's schema: {summarise(violations)}", key)
        return row
