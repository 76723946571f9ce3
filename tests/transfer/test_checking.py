import pytest

import rowkeep
from rowkeep.engine.secret_key import generate_key


@pytest.fixture
def filled(target, secret_key, with_secret):
    with rowkeep.open(target, secret_key=secret_key) as db:
        db.create_store("things", schema=with_secret, indexes=["user"])
        for key in "ab":
            db.store("things").put(key, {"user": key, "password": "hunter22"}, tags=["t"], ttl="1h")
        yield db


def change(db, sql, parameters=()):
    with db.transport.engine.core.database.writing() as connection:
        connection.execute(sql, parameters)


def test_a_sound_database_passes(filled):
    report = filled.check()
    assert report
    assert (report.stores, report.rows, report.changes, report.secrets) == (1, 2, 2, 4)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("UPDATE rk_stores SET row_count = 3", "counts 3 rows, but holds 2"),
        ("UPDATE rk_stores SET revision = 1", "ahead of the store's revision"),
        ("DELETE FROM rk_entries WHERE path = 'user' AND key = 'a'", "index of 'user'"),
        ("UPDATE rk_entries SET key = 'c' WHERE path = '$tags' AND key = 'a'", "index of tags"),
        ("UPDATE rk_rows SET due = NULL", "index of deadlines"),
        ("UPDATE rk_rows SET key = 'c' WHERE key = 'a'", "holds another key"),
        ("UPDATE rk_rows SET store = 1 WHERE key = 'a'", "belong to no store"),
        ("DELETE FROM rk_settings", "settings are missing"),
        ("DELETE FROM rk_keys", "does not decrypt"),
    ],
)
def test_damage_to_the_tables_is_found(filled, target, secret_key, damage, fault):
    change(filled, damage)
    with rowkeep.open(target, secret_key=secret_key) as db:
        report = db.check()
    assert not report
    assert fault in " ".join(each.message for each in report.faults)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ('{"key"', "{key", "unreadable"),
        ('"user":"a"', '"user":1', "breaks the store's schema"),
        (rowkeep.MASK, "hunter22", "'password' unencrypted"),
        ('"sealed":{"password":"', '"sealed":{"password":"AAAA', "does not decrypt"),
        ('"sealed"', '"lost"', "has lost a secret"),
    ],
)
def test_damage_to_a_row_is_found_and_its_key_named(filled, old, new, fault):
    ((doc,),) = filled.transport.engine.core.database.query("SELECT doc FROM rk_rows WHERE key = 'a'")
    change(filled, "UPDATE rk_rows SET doc = ? WHERE key = 'a'", (doc.replace(old.encode(), new.encode()),))
    first = filled.check().faults[0]
    assert (first.store, first.key) == ("things", "a")
    assert fault in first.message


def test_a_wrong_secret_key_is_one_fault(filled, target):
    with rowkeep.open(target, secret_key=generate_key()) as db:
        (fault,) = db.check().faults
    assert "no secret can be decrypted" in fault.message
