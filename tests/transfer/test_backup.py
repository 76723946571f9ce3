import io
import threading

import apsw
import pytest

import rowkeep
from rowkeep.storage import dump


def backup_of(db):
    out = io.BytesIO()
    db.backup(out)
    return io.BytesIO(out.getvalue())


@pytest.fixture(params=["sqlite", "postgres"])
def other_target(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "other.db"
    return request.getfixturevalue("postgres").new_database()


def test_a_backup_covers_every_table_and_column(local, tmp_path):
    file = apsw.Connection(str(tmp_path / "local.db"))
    names = [name for (name,) in file.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
    columns = {name: [each[1] for each in file.execute(f"PRAGMA table_info({name})")] for name in names}
    file.close()
    kept = {name: each for name, each in columns.items() if name not in dump.TRANSIENT}
    assert kept == {name: table.columns.split() for name, table in dump.TABLES.items()}


def test_an_installation_moves_between_databases(target, other_target, secret_key, with_secret):
    def state(db):
        store = db.store("things")
        found = store.list(tags=["t"], where={"user": "ann"})
        return found, store.history("a"), db.list_tokens(), db.list_runs(), db.describe_store("things").id

    with rowkeep.open(target, workspace="second", secret_key=secret_key) as db:
        db.create_store("things", schema=with_secret, indexes=["user"])
        store = db.acting_as("sync", "r1").store("things")
        store.put("a", {"user": "al", "password": "hunter11"})
        store.put("a", {"user": "ann", "password": "hunter22"}, tags=["t"], ttl="1h", idempotency_key="once")
        db.store("gone").put("x", 1)
        db.delete_store("gone")
        token, lease = db.create_token("bot", ["read"]).token, store.acquire("a", "1h")
        before = state(db)
    with rowkeep.open(target) as db:  # without the secret key
        backup = backup_of(db)
    summary = rowkeep.restore(backup, other_target, secret_key=secret_key)
    assert (summary.stores, summary.rows, summary.needs_secret_key, summary.secret_key_problem) == (
        1,
        1,
        True,
        None,
    )
    with rowkeep.open(other_target, workspace="second", secret_key=secret_key) as db:
        assert state(db) == before
        assert db.check().faults == []
        store = db.acting_as("sync", "r1").store("things")
        again = store.put(
            "a", {"user": "ann", "password": "hunter22"}, tags=["t"], ttl="1h", idempotency_key="once"
        )
        assert again.replayed
        assert store.renew("a", lease.lease_token, "1h")
    with rowkeep.open(other_target, token=token) as db:
        assert db.store("things").get("a").data["password"] == rowkeep.MASK


def test_a_backup_taken_during_writes_holds_no_half_transaction(target, tmp_path):
    def move(db):
        db.transaction([{"op": "increment", "store": slug, "key": "k", "field": "n"} for slug in ("a", "z")])

    def keep_moving():
        while not stop.is_set():
            move(db)

    with rowkeep.open(target) as db:
        move(db)
        stop, writer, out = threading.Event(), threading.Thread(target=keep_moving), io.BytesIO()
        writer.start()
        try:
            db.backup(out, progress=lambda *_: move(db))
        finally:
            stop.set()
            writer.join()
    rowkeep.restore(out, tmp_path / "copy.db")
    with rowkeep.open(tmp_path / "copy.db") as copy:
        n = copy.store("a").get("k").data["n"]
        assert copy.store("z").get("k").data["n"] == n == len(copy.store("z").changes(limit=1000).changes)
        assert copy.check().faults == []


def test_a_restore_overwrites_only_when_told_and_never_repeats_a_version(target):
    with rowkeep.open(target) as db:
        store = db.store("things")
        kept = store.put("a", "kept").row
        backup = backup_of(db)
        lost = [store.put("a", "lost").row.version, db.store("later").put("b", 1).row.version]
        db.update_store("things", schema={"type": "string"})
        assert store.get("a", cached=True).data == "lost"
        with pytest.raises(rowkeep.Conflict, match="--replace"):
            rowkeep.restore(backup, target)
        assert store.get("a").data == "lost"
        rowkeep.restore(backup, target, replace=True)
        assert (store.get("a"), db.store("later").get("b")) == (kept, None)
        fresh = [store.put("a", 5).row.version, db.store("later").put("b", 2).row.version]
        assert min(fresh) > max(lost)
        assert [each.after.data for each in store.changes(after=kept.version).changes] == [5]
        with pytest.raises(rowkeep.CursorExpired):
            store.changes(after=lost[0])


def test_a_damaged_backup_changes_nothing(local, tmp_path):
    local.store("things").put("a", 1)
    whole = backup_of(local).getvalue()
    local.store("things").put("a", 2)
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(40, len(whole), 37)]
    for content in [whole[:size] for size in (*range(0, len(whole), 29), len(whole) - 1)] + flipped:
        with pytest.raises(rowkeep.Invalid):
            rowkeep.restore(io.BytesIO(content), tmp_path / "local.db", replace=True)
    with pytest.raises(rowkeep.Invalid, match="upgrade Rowkeep"):
        rowkeep.restore(io.BytesIO(b"Rowkeep backup 2\n"), tmp_path / "local.db", replace=True)
    assert local.store("things").get("a").data == 2


def test_an_interrupted_restore_changes_nothing(target):
    def interrupt(stage, done, total):
        if stage == "Restoring" and done == total:
            raise KeyboardInterrupt

    with rowkeep.open(target) as db:
        backup = backup_of(db.store("things").put("a", 1) and db)
        db.store("things").put("a", 2)
        with pytest.raises(KeyboardInterrupt):
            rowkeep.restore(backup, target, replace=True, progress=interrupt)
        assert db.store("things").get("a").data == 2


def test_a_restore_says_when_the_secret_key_is_missing(local, with_secret, tmp_path):
    local.create_store("things", schema=with_secret)
    assert "ROWKEEP_SECRET_KEY" in rowkeep.restore(backup_of(local), tmp_path / "copy.db").secret_key_problem


def test_a_token_backs_up_only_its_own_workspace(direct, connect, shared_target, workspace, local, tmp_path):
    with rowkeep.open(shared_target, workspace=f"{workspace}-other") as other:
        other.acting_as("theirs", "theirs").store("theirs").put(
            "theirs", 1, tags=["theirs"], idempotency_key="k"
        )
        other.create_token("theirs", ["read"])
    direct.store("things").put("a", 1)
    db = connect(direct.create_token("admin", ["admin"]).token)
    summary = db.backup(file := tmp_path / "ours.rowkeep")
    assert (summary.workspace, summary.stores, summary.rows, db.check().stores) == (workspace, 1, 1, 1)
    rowkeep.restore(file, tmp_path / "copy.db")
    assert b"theirs" not in (tmp_path / "copy.db").read_bytes()
    with rowkeep.open(tmp_path / "copy.db", workspace=workspace) as copy:
        assert copy.store("things").get("a").data == 1
    local.store("things").put("a", 1)
    with pytest.raises(rowkeep.Conflict, match="would discard 'default'"):
        rowkeep.restore(file, tmp_path / "local.db", replace=True)


def test_a_backup_replaces_no_file_but_an_earlier_backup(local, tmp_path):
    local.backup(file := tmp_path / "nightly.rowkeep")
    local.store("things").put("a", 1)
    assert local.backup(file).rows == rowkeep.restore(file, tmp_path / "copy.db").rows == 1
    assert file.stat().st_mode & 0o077 == 0
    for write, name in ((local.backup, "copy.db"), (local.store("things").export, "local.db")):
        with pytest.raises(rowkeep.Conflict, match="left alone"):
            write(tmp_path / name)
