"""A full disk, a read-only folder, a file cut short, a clock that jumps back, a client that leaves."""

import json
import random
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

import rowkeep
from rowkeep.client.local import open_engine
from tests.server.support import eventually, open_requests
from tests.support import hardships
from tests.support.expecting import put_all, refused
from tests.support.hardships import files_limited_to, fill, filler
from tests.support.killing import in_a_process
from tests.support.postgres import running_cluster


def assert_holds_exactly(db, count):
    assert [row.data for row in db.store("rows").scan()] == [filler(number) for number in range(count)]
    assert db.check().faults == []


@pytest.mark.parametrize("room", [700_000, 1_234_567, 9_000_000])
def test_a_full_disk_refuses_writes_serves_reads_and_recovers_on_sqlite(tmp_path, room):
    count = in_a_process(hardships.fill_then_free, tmp_path / "state.db", room)
    with rowkeep.open(tmp_path / "state.db") as db:
        assert_holds_exactly(db, count)


def test_a_full_disk_refuses_writes_serves_reads_and_recovers_on_postgres():
    with running_cluster() as cluster, rowkeep.open(cluster.new_database()) as db:
        cluster.stop("fast")
        with files_limited_to(16 * 2**20):  # one segment of its log; it keeps the limit that it starts with
            cluster.start()
        count = fill(db)
        assert_holds_exactly(db, count)
        cluster.stop()
        cluster.start()
        assert_holds_exactly(db, count)
        assert db.store("rows").put("more", filler(0))


def test_a_backup_to_a_full_disk_leaves_the_one_before(target, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    with rowkeep.open(target) as db:
        db.backup(folder / "nightly")
        before = (folder / "nightly").read_bytes()
        put_all(db, "rows", {number: filler(number) for number in range(5)})
    with refused("unavailable", "cannot write"):
        in_a_process(hardships.back_up, target, folder / "nightly", 100_000)
    assert [path.read_bytes() for path in folder.iterdir()] == [before]


@pytest.mark.parametrize("exists", [True, False])
def test_a_read_only_folder_is_named_and_left_alone(exists):
    with tempfile.TemporaryDirectory() as name:  # any user may reach it
        folder = Path(name)
        if exists:
            with rowkeep.open(folder / "state.db") as db:
                db.store("rows").put("a", 1)
            (folder / "state.db").chmod(0o444)
        before = {path: path.read_bytes() for path in folder.iterdir()}
        folder.chmod(0o555)
        with refused("unavailable", "state.db"):
            in_a_process(hardships.write_without_privileges, folder / "state.db")
        assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_that_was_cut_short_is_never_taken_for_a_smaller_database(tmp_path):
    with rowkeep.open(tmp_path / "whole.db") as db:
        put_all(db, "rows", {number: filler(number)[:3_000] for number in range(100)})
    whole, rng = (tmp_path / "whole.db").read_bytes(), random.Random(0)
    sizes = [1, 16, 99, 100, 4_096, len(whole) - 4_096, len(whole) - 1_000]
    for size in sizes + rng.sample(range(1, len(whole) - 4_096), 20):
        (cut := tmp_path / f"{size}.db").write_bytes(whole[:size])
        with suppress(rowkeep.Invalid, rowkeep.Unavailable), rowkeep.open(cut) as db:
            assert db.check().faults, size
        assert cut.read_bytes() == whole[:size]


def test_a_log_that_was_cut_short_loses_only_whole_commits_from_its_end(tmp_path):
    with rowkeep.open(tmp_path / "live.db") as db:
        db.transaction(
            both := [{"op": "increment", "store": slug, "key": "k", "field": "n"} for slug in "ab"]
        )
    with rowkeep.open(tmp_path / "live.db") as db:
        for _ in range(20):
            db.transaction(both)
        log = (tmp_path / "live.db-wal").read_bytes()
        in_a_process(shutil.copy, tmp_path / "live.db", tmp_path / "base")  # closing it here would drop locks
    counts = []
    for size in [*sorted(random.Random(0).sample(range(len(log)), 15)), len(log)]:
        (tmp_path / f"{size}.db-wal").write_bytes(log[:size])
        with rowkeep.open(shutil.copy(tmp_path / "base", tmp_path / f"{size}.db")) as db:
            counts.append(db.store("a").get("k").data["n"])
            assert (db.store("b").get("k").data["n"], db.check().faults) == (counts[-1], [])
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] == 21


def test_a_clock_that_jumps_back_undoes_nothing_that_was_committed(target, clock):
    with rowkeep.open(target, clock=clock) as db, open_engine(target, clock=clock) as engine:
        store = db.store("rows")
        store.put("timer", 1, ttl="1m")
        first = store.acquire("job", "1m")
        clock.advance(120)
        second, before = store.acquire("job", "1m"), store.put("kept", 1, idempotency_key="once").row
        engine.upkeep.step()
        clock.advance(-86_400)

        assert store.get("timer") is None
        assert not store.put("job", 1, lease_token=first.lease_token)
        assert not store.acquire("job", "1m")
        assert store.release("job", second.lease_token)
        assert store.put("kept", 1, idempotency_key="once").replayed
        assert store.put("kept", 2).row.version > before.version
        assert [each.after.data for each in store.history("kept").changes] == [2, 1]
        store.put("late", 1, ttl="1s")
        clock.advance(2 * 86_400)
        engine.upkeep.step()
        assert [each.key for each in store.changes().changes if each.type == "expired"] == ["timer", "late"]
        assert db.check().faults == []


def test_changes_made_after_the_clock_jumped_back_take_no_younger_history_along(target, clock):
    with rowkeep.open(target, clock=clock) as db, open_engine(target, clock=clock) as engine:
        db.store("rows").put("young", 1)
        clock.advance(-30 * 86_400)
        db.store("rows").put("misdated", 1)
        clock.advance(30 * 86_400)
        engine.upkeep.step()
        assert len(db.store("rows").history("young").changes) == 1


ROWS = 300
UPLOADS = {
    "/v1/transaction": json.dumps(
        {"operations": [{"op": "put", "store": "rows", "key": key, "data": 1} for key in range(ROWS)]}
    ),
    "/v1/stores/rows/import?format=csv&key=id": "id,n\n" + "".join(f"k{key},1\n" for key in range(ROWS)),
}


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("path", UPLOADS)
def test_a_client_that_leaves_mid_request_writes_all_or_nothing(server, direct, path, chunked):
    token, body = direct.create_token("leaver", ["write"]).token, UPLOADS[path]
    head = f"POST {path} HTTP/1.1\r\nhost: here\r\nauthorization: Bearer {token}\r\n"
    lines = body.splitlines(keepends=True)
    if chunked:
        body = "".join(f"{len(line):x}\r\n{line}\r\n" for line in lines) + "0\r\n\r\n"
    head += "transfer-encoding: chunked\r\n\r\n" if chunked else f"content-length: {len(body)}\r\n\r\n"

    def send_and_leave(text):
        with socket.create_connection(("127.0.0.1", server.port), timeout=90) as connection:
            connection.sendall(text.encode())
            connection.shutdown(socket.SHUT_WR)
            with suppress(ConnectionResetError):
                connection.recv(1)  # until the server has seen the end
        eventually(lambda: open_requests(server) == 0)
        return direct.store("rows").list(count=True).total

    for size in (len(body) - 5, *random.Random(0).sample(range(len(body) - 5), 4)):
        assert send_and_leave(head + body[:size]) == 0
    assert send_and_leave(head + body) in (0, ROWS)
