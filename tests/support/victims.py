"""Work that goes on, step after step, until its process is killed; and what must hold afterwards.

`done` counts the steps that were acknowledged. After a kill, the work starts again with the next one.
"""

import io
import itertools
from base64 import urlsafe_b64encode
from collections import Counter
from datetime import UTC, datetime
from hashlib import sha256

import rowkeep
from rowkeep.client.local import open_engine
from rowkeep.engine.resealing import rotate_key
from tests.support import ledger
from tests.support.clock import FakeClock
from tests.support.expecting import put_all

KEYS = [f"{number:04}" for number in range(120)]  # more than one step of encrypting takes


def secret_key_of(generation):
    return urlsafe_b64encode(sha256(b"%d" % generation).digest()).decode()


def schema(*, sensitive):
    return {"properties": {"password": {"type": "string", "sensitive": sensitive}}}


def person(key):
    return {"password": f"hunter-{key}", "a": int(key) % 7, "b": int(key) % 5}


def data_in(db):
    return {row.key: row.data for row in db.store("rows").scan()}


class Victim:
    done = 0
    seconds = None  # that a step last took

    def __init__(self, target, folder):
        self.target, self.folder = target, folder
        with self.open() as db:
            self.prepare(db)

    def open(self, **options):
        return rowkeep.open(self.target, secret_key=secret_key_of(0), **options)

    def prepare(self, db):
        db.create_store("rows", name="-1", schema=schema(sensitive=True), indexes=["a"])
        put_all(db, "rows", {key: person(key) for key in KEYS})

    def work(self, step):
        db = self.open()
        for number in itertools.count(self.done):
            with step():
                self.act(db, number)

    def verify(self):
        with self.open() as db:
            assert db.check().faults == []
            self.compare(db)


class Writes(Victim):
    def prepare(self, db):
        db.create_store(ledger.STORES[0], schema={"properties": {"by": {"sensitive": True}}}, indexes=["n"])

    def act(self, db, number):
        ledger.send(db, "w", number)

    def compare(self, db):
        ledger.assert_holds(db, "w", self.done)


class Sweeps(Victim):
    WAVE = 600  # more than one step of a sweep takes
    cursor = verified = 0

    def open(self):
        return super().open(clock=FakeClock())

    def prepare(self, db):
        db.create_store("rows", indexes=["a"])

    def _later(self):
        return open_engine(self.target, clock=lambda: datetime(2030, 1, 2, tzinfo=UTC))

    def work(self, step):
        db, later = self.open(), self._later()
        for number in itertools.count(self.done):
            put_all(db, "rows", {f"{number}/{n}": {"a": n} for n in range(self.WAVE)}, ttl="1h", tags=["t"])
            with step():
                while later.upkeep.step():
                    pass

    def compare(self, db):
        """Once the sweep is finished, every row that was written has expired exactly once."""
        assert not any(int(key.partition("/")[0]) < self.done for key in data_in(db))
        with self._later() as later:
            while later.upkeep.step():
                pass
        keys = {"created": Counter(), "expired": Counter()}
        while feed := db.store("rows").changes(after=self.cursor, limit=1_000):
            self.cursor = feed.cursor
            for change in feed.changes:
                keys[change.type][change.key] += 1
        assert keys["expired"] == keys["created"]
        assert len(keys["expired"]) >= self.WAVE * max(1, self.done - self.verified)
        self.verified = self.done


class Imports(Victim):
    ROWS = 2_100

    def prepare(self, db):
        db.create_store("rows", history="off")
        self.act(db, -1)

    def act(self, db, number):
        lines = ["id,round", *(f"k{line:04},{number}" for line in range(self.ROWS))]
        file = io.BytesIO("\n".join(lines).encode())
        db.store("rows").import_file(file, format="csv", key="id", types={"round": "integer"})

    def compare(self, db):
        """An import that was cut short has written the start of its file, in whole steps."""
        rounds = [data["round"] for data in data_in(db).values()]
        new = rounds.count(self.done)
        assert rounds == [self.done] * new + [self.done - 1] * (self.ROWS - new)
        assert new in (0, 1_000, 2_000, self.ROWS)


class Rotations(Victim):
    """SQLite keeps its key in a file. PostgreSQL is given both keys that it may need by now."""

    def _keys(self):
        both = f"{secret_key_of(self.done)},{secret_key_of(self.done + 1)}"
        return both if self.target.startswith("postgresql:") else None

    def open(self):
        return rowkeep.open(self.target, secret_key=self._keys())

    def work(self, step):
        engine = open_engine(self.target, secret_key=self._keys())
        for number in itertools.count(self.done):
            with step():
                rotate_key(engine.core, self._keys() and secret_key_of(number + 1))

    def compare(self, db):
        history = {each.key: each.after.data for each in db.store("rows").changes(limit=1_000).changes}
        assert data_in(db) == history == {key: person(key) for key in KEYS}


class SchemaChanges(Victim):
    """Even steps decrypt a field and index another, and odd steps change both back."""

    def act(self, db, number):
        odd = number % 2 == 1
        db.update_store("rows", name=str(number), schema=schema(sensitive=odd), indexes=["a" if odd else "b"])

    def compare(self, db):
        info = db.describe_store("rows")
        assert (info.sensitive, info.indexes) in ((["password"], ["a"]), ([], ["b"]))
        assert int(info.name) in (self.done - 1, self.done)
        assert bool(info.sensitive) == (int(info.name) % 2 == 1)
        assert all(row.masked == info.sensitive for row in db.masked().store("rows").scan())
        assert data_in(db) == {key: person(key) for key in KEYS}
        for field in "ab":
            found = [row.key for row in db.store("rows").scan(where={field: 3})]
            assert found == [key for key in KEYS if person(key)[field] == 3]


class Backups(Victim):
    """Each backup replaces the one before, so there must always be a whole one."""

    def prepare(self, db):
        super().prepare(db)
        db.store("steps").put("last", -1)
        db.backup(self.folder / "backup")

    def work(self, step):
        db = self.open()
        for number in itertools.count(self.done):
            db.store("steps").put("last", number)
            with step():
                db.backup(self.folder / "backup")

    def compare(self, db):
        rowkeep.restore(self.folder / "backup", self.folder / "copy.db", replace=True)
        with rowkeep.open(self.folder / "copy.db", secret_key=secret_key_of(0)) as copy:
            assert copy.store("steps").get("last").data in (self.done - 1, self.done)
            assert data_in(copy) == data_in(db) == {key: person(key) for key in KEYS}


class Restores(Victim):
    """Two backups take turns at replacing the database."""

    def prepare(self, db):
        for number in range(2):
            put_all(db, "rows", dict.fromkeys(KEYS, number))
            db.backup(self.folder / f"backup-{number}")

    def act(self, db, number):
        rowkeep.restore(self.folder / f"backup-{number % 2}", self.target, replace=True)

    def compare(self, db):
        assert data_in(db) in (dict.fromkeys(KEYS, 0), dict.fromkeys(KEYS, 1))
