"""The tables, the SQL that both databases share, and a dialect for each."""

from importlib.util import find_spec
from pathlib import Path

from rowkeep.model.errors import Invalid
from rowkeep.model.times import Clock
from rowkeep.storage.database import Database


def connect(target: str, clock: Clock | None = None) -> Database:
    """Opens a SQLite file or a PostgreSQL URL, creating the tables if need be."""
    if target.startswith(("postgresql://", "postgres://")):
        if find_spec("psycopg") is None:
            raise Invalid("PostgreSQL needs the postgres extra: pip install 'rowkeep[postgres]'")
        from rowkeep.storage.postgres.database import PostgresDatabase

        return PostgresDatabase(target, clock)
    if "://" in target:
        raise Invalid(f"cannot open a {target.partition('://')[0][:20]}:// address as a database")
    from rowkeep.storage.sqlite import SqliteDatabase

    return SqliteDatabase(Path(target), clock)
