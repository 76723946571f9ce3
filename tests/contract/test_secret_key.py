"""What reaches the database of a sensitive field, and the key that protects it."""

import shutil

import pytest

import rowkeep
from rowkeep.engine.resealing import rotate_key
from rowkeep.engine.secret_key import generate_key
from tests.support.expecting import put_all, refused

SCHEMA = {"properties": {"pin": {"sensitive": True}}}


def fill(db, rows=1):
    db.create_store("things", schema=SCHEMA)
    put_all(db, "things", {number: {"pin": f"hush-{number}"} for number in range(rows)})
    return db.store("things")


def all_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


@pytest.mark.parametrize("wrong", [generate_key(), "not a key", None], ids=["wrong", "malformed", "missing"])
def test_without_the_right_key_secrets_are_neither_read_nor_written(target, secret_key, wrong):
    with rowkeep.open(target, secret_key=secret_key) as db:
        before = fill(db).list().rows
        with rowkeep.open(target, secret_key=wrong) as other:
            store = other.store("things")
            for attempt in (
                lambda: store.get(0),
                lambda: store.list(),
                lambda: store.put("new", {"pin": "x"}),
                lambda: store.merge(0, {"name": "Ada"}),
                lambda: store.delete(0),
                lambda: other.update_store("things", schema=None),
            ):
                with refused("secret_key", "(?i)key"):
                    attempt()
        assert db.store("things").list().rows == before


def test_the_key_comes_from_the_environment(target, secret_key, monkeypatch, tmp_path):
    with rowkeep.open(target, secret_key=secret_key) as db:
        fill(db)
    monkeypatch.setenv("ROWKEEP_SECRET_KEY", secret_key)
    with rowkeep.open(target) as db:
        assert db.store("things").get(0).data == {"pin": "hush-0"}
    assert not list(tmp_path.glob("*.key"))


def test_sqlite_makes_its_key_once_in_an_owner_only_file(tmp_path):
    with rowkeep.open(tmp_path / "state.db") as db:
        fill(db)
    (key_file,) = tmp_path.glob("*.key")
    assert key_file.stat().st_mode & 0o777 == 0o600
    with rowkeep.open(tmp_path / "state.db") as db:
        assert db.store("things").get(0).data == {"pin": "hush-0"}
    key_file.unlink()
    with rowkeep.open(tmp_path / "state.db") as db, refused("secret_key"):
        db.store("things").put("new", {"pin": "x"})
    assert not key_file.exists()


def test_neither_secrets_nor_tokens_reach_the_files(tmp_path):
    with rowkeep.open(tmp_path / "state.db") as db:
        store = fill(db)
        store.merge(0, {"pin": "hush-new", "name": "plain-name"}, idempotency_key="once")
        token = db.create_token("bot", ["read"]).token
        files = all_bytes(tmp_path)
    assert b"plain-name" in files
    assert b"hush" not in files and token.encode() not in files


def test_marking_a_field_later_leaves_no_plaintext_in_the_files(tmp_path):
    with rowkeep.open(tmp_path / "state.db") as db:
        db.create_store("things", indexes=["pin"])
        put_all(db, "things", {number: {"pin": f"hush-{number}" * 50} for number in range(250)})
        store = db.store("things")
        store.put(0, {"pin": "hush-new"}, idempotency_key="once")
        store.delete(1)
        db.update_store("things", schema=SCHEMA, indexes=[])
        assert store.get(0).data == {"pin": "hush-new"}
        assert b"hush" not in all_bytes(tmp_path)


def test_marking_a_field_later_masks_its_past_too(db, store):
    store.put("k", {"pin": "hush-old"}, idempotency_key="once")
    row = store.put("k", {"pin": "hush-new"}).row
    db.update_store("things", schema=SCHEMA)
    masked = db.masked().store("things")
    replay = masked.put("k", {"pin": "hush-old"}, idempotency_key="once")
    assert "hush" not in repr((masked.get("k"), masked.history("k"), replay))
    assert store.get("k") == row
    db.update_store("things", schema=None)
    assert masked.get("k") == row


def test_after_rotation_only_the_new_key_opens_rows_history_and_replies(target, secret_key):
    new_key = generate_key()
    with rowkeep.open(target, secret_key=secret_key) as db:
        store = fill(db, rows=250)
        reply = store.merge(0, {"pin": "hush-new"}, idempotency_key="once")
        before = list(store.scan()), store.changes(limit=1_000)
        rotate_key(db.transport.engine.core, new_key)
        assert store.get(0) == reply.row
    with rowkeep.open(target, secret_key=new_key) as db:
        store = db.store("things")
        assert (list(store.scan()), store.changes(limit=1_000)) == before
        assert store.merge(0, {"pin": "hush-new"}, idempotency_key="once").row == reply.row
    with rowkeep.open(target, secret_key=secret_key) as db, refused("secret_key"):
        db.store("things").get(0)


def test_rotating_a_key_file_keeps_other_handles_working_and_retires_the_old_key(tmp_path):
    path, key_file = tmp_path / "state.db", tmp_path / "state.db.key"
    with rowkeep.open(path) as db, rowkeep.open(path) as other:
        store = fill(other)
        shutil.copy(key_file, tmp_path / "old")
        rotate_key(db.transport.engine.core)
        assert store.merge(0, {"name": "Ada"}).row.data == {"pin": "hush-0", "name": "Ada"}
    shutil.copy(tmp_path / "old", key_file)
    with rowkeep.open(path) as db, refused("secret_key"):
        db.store("things").get(0)
