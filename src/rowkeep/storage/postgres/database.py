"""A PostgreSQL database, with Rowkeep's tables in the schema `rowkeep`."""

from datetime import datetime

from rowkeep.model.errors import Invalid
from rowkeep.model.times import Clock, from_micros
from rowkeep.storage import tables
from rowkeep.storage.database import Connection, Database, Parameters, Record, Source
from rowkeep.storage.postgres import failures
from rowkeep.storage.postgres.link import Broken, Refused
from rowkeep.storage.postgres.pool import Pool
from rowkeep.storage.postgres.statements import ColumnTypes
from rowkeep.storage.postgres.transaction import CLOCK, Transaction

_OLDEST_VERSION = 15
_COLUMNS = (
    "SELECT c.relname::text, a.attname::text, t.typname::text FROM pg_depend d"
    " JOIN pg_class c ON c.oid = d.objid JOIN pg_attribute a ON a.attrelid = c.oid"
    " JOIN pg_type t ON t.oid = a.atttypid WHERE d.refclassid = 'pg_namespace'::regclass"
    " AND d.refobjid = (SELECT oid FROM pg_namespace WHERE nspname = 'rowkeep')"
    " AND d.classid = 'pg_class'::regclass AND c.relkind = 'r' AND a.attnum > 0"
)


class PostgresDatabase(Database):
    def __init__(self, url: str, clock: Clock | None = None) -> None:
        self._pool = Pool(url)
        self._clock = clock
        self._column_types: ColumnTypes = {}
        try:
            self._check_server()
            if self._format(self) != tables.FORMAT:
                with self.writing() as connection:
                    self._migrate(connection)
                self._format(self)
        except BaseException:
            self.close()
            raise

    def _check_server(self) -> None:
        ((version, encoding),) = self.query(
            "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')"
        )
        if version < _OLDEST_VERSION:
            raise Invalid(f"Rowkeep needs PostgreSQL {_OLDEST_VERSION} or later, and this is {version}")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise Invalid(f"this database's encoding is {encoding}: create one with ENCODING 'UTF8'")

    def _format(self, source: Source) -> int:
        self._column_types = {(table, column): kind for table, column, kind in source.query(_COLUMNS)}
        if not self._column_types:
            return 0
        if ("rk_meta", "value") not in self._column_types:
            raise Invalid("the schema rowkeep holds another program's tables")
        found = tables.read_meta(source, "format")
        tables.check_format(found)
        return found

    def _migrate(self, connection: Connection) -> None:
        # Servers that start together take turns, and all but the first find nothing left to do.
        connection.lock_name("migration")
        # An administrator may have made the schema, for a role that is not allowed to.
        if not connection.query("SELECT 1 FROM pg_namespace WHERE nspname = 'rowkeep'"):
            connection.execute("CREATE SCHEMA rowkeep")
        # Taking a lock makes this session notice a schema that another has just created.
        connection.execute("LOCK pg_catalog.pg_am IN ACCESS SHARE MODE")
        found = self._format(connection)
        tables.migrate(connection, found, text='TEXT COLLATE "C"', blob="BYTEA", clustered="")
        for table, column, kind in connection.query(_COLUMNS):
            if kind == "bytea":  # statistics keep samples, which would outlive a purge
                connection.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")

    def query(self, sql: str, parameters: Parameters = ()) -> list[Record]:
        try:
            link, found = self._pool.start("query", [(sql, parameters)])
        except (Broken, Refused) as error:
            raise failures.before_commit(self._pool, error) from None
        self._pool.finish("query", link)
        return found[0] if found else []

    def now(self) -> datetime:
        return self._clock() if self._clock else from_micros(self.query(f"SELECT {CLOCK}")[0][0])

    def reading(self) -> Transaction:
        return Transaction(self._pool, "snapshot", self._column_types, self._clock)

    def writing(self) -> Transaction:
        return Transaction(self._pool, "write", self._column_types, self._clock)

    def tidy(self) -> None:
        """Autovacuum does it."""

    def scrub(self) -> None:
        """Old row versions and the WAL are out of a client's reach."""

    def close(self) -> None:
        self._pool.close()
