"""Opening and closing a database, and what is not one."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

import rowkeep
from rowkeep import storage
from rowkeep.storage import tables
from tests.support.expecting import put_all, refused


def test_with_no_target_the_environment_or_else_the_data_folder_decides(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with rowkeep.open() as db:
        db.store("things").put("k", 1)
    (default,) = tmp_path.rglob("*.db")
    monkeypatch.setenv("ROWKEEP_DB", str(tmp_path / "new folder/état ?#.db"))
    with rowkeep.open() as named, rowkeep.open(default) as reopened:
        assert (named.store("things").get("k"), reopened.store("things").get("k").data) == (None, 1)
    assert (tmp_path / "new folder/état ?#.db").exists()


@pytest.mark.parametrize(
    "content", [b"key,value\n" * 500, b"{}", b"x", None], ids=["csv", "json", "byte", "sqlite"]
)
def test_a_file_that_is_not_a_rowkeep_database_is_refused_and_left_alone(tmp_path, content):
    path = tmp_path / "other"
    if content:
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("CREATE TABLE customers (name)")
    before = path.read_bytes()
    with refused("invalid", "not a Rowkeep database"):
        rowkeep.open(path).close()
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_a_newer_format_is_refused(target):
    with closing(storage.connect(target)) as database, database.writing() as connection:
        tables.write_meta(connection, "format", tables.FORMAT + 1)
    with refused("invalid", "upgrade"):
        rowkeep.open(target).close()


def test_what_cannot_be_opened_gets_a_rowkeep_error(tmp_path):
    (tmp_path / "file").touch()
    for place in (tmp_path, tmp_path / "file/state.db", "", 5, "redis://", f"{tmp_path}/a\0b"):
        with pytest.raises(rowkeep.RowkeepError):
            rowkeep.open(place).close()
    for options in ({"workspace": "a b"}, {"token": 5}, {"secret_key": 5}):
        with pytest.raises(rowkeep.RowkeepError):
            rowkeep.open(tmp_path / "state.db", **options).close()


def test_a_closed_handle_says_so(db, store):
    store.put("k", 1)
    db.close()
    for attempt in (lambda: store.get("k"), lambda: store.put("k", 2), store.list):
        with refused("unavailable", "closed"):
            attempt()


def test_without_a_server_writers_sweep_expired_rows(target, clock):
    async def write_until_swept():
        async with rowkeep.open_async(target, clock=clock) as db:
            while (await db.describe_store("old")).revision < 1_200:
                await db.store("new").increment("k", "n")
                await asyncio.sleep(0.01)
            return await db.store("new").put("k", "still writing")

    with rowkeep.open(target, clock=clock) as db:
        put_all(db, "old", dict.fromkeys(range(600), 1), ttl=5)
    clock.advance(5)
    assert asyncio.run(write_until_swept())


def test_a_cancelled_write_holds_up_no_other(target):
    async def cancel_half():
        async with rowkeep.open_async(target) as db:
            store = db.store("things")
            tasks = [asyncio.create_task(store.increment("k", "n")) for _ in range(100)]
            await asyncio.sleep(0)
            for task in tasks[::2]:
                task.cancel()
            return [reply.value for reply in await asyncio.gather(*tasks[1::2])]

    assert len(set(asyncio.run(cancel_half()))) == 50
