"""The database and the backup of each format still open whole. Their key and token guard nothing."""

import shutil
from pathlib import Path

import apsw
import pytest

import rowkeep
from rowkeep.storage.tables import FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=range(1, FORMAT + 1))
def copy(request, tmp_path):
    return Path(shutil.copytree(FIXTURES / f"format-{request.param}", tmp_path / "copy"))


def assert_whole(target, copy, clock):
    options = {"clock": clock, "secret_key": (copy / "state.db.key").read_text().strip()}
    with rowkeep.open(target, **options) as db:
        people, info = db.store("people"), db.describe_store("people")
        assert db.check().faults == []
        assert (info.name, info.row_cap, info.indexes, info.sensitive) == (
            "People",
            10,
            ["age"],
            ["password"],
        )
        (ada,) = people.scan(tags=["staff"], where={"age": 36})
        assert (ada.data["password"], ada.written_by.run) == ("second", "run-1")
        assert [each.after.data["password"] for each in people.history("ada").changes] == ["second", "first"]
        assert people.put("ada", ada.data, tags=["staff"], idempotency_key="once").replayed
        assert not people.acquire("ada", "1s")
        assert db.describe_workspace().run_url == "https://example.com/runs/{run}"
        assert [hook.prefix for hook in db.list_webhooks()] == ["never"]
        assert {run.status for run in db.list_runs().runs} == {None, "completed"}
        assert len(db.list_run_changes("run-1").changes) == 4
        assert people.get("客户/😀").data == {"age": 2**70, "code": 1}
        clock.advance(60)
        assert people.get("客户/😀").data == {"age": 2**70}
        clock.advance(3_600)
        assert people.get("客户/😀") is None
        assert people.put("new", {}).row.version > info.revision
    with rowkeep.open(target, token=(copy / "token").read_text(), **options) as db:
        assert db.store("people").get("ada").masked == ["password"]
    with rowkeep.open(target, workspace="other", **options) as db:
        assert db.store("people").get("ada").data == "another workspace's"


def test_a_kept_database_has_a_line_in_every_table(copy):
    file = apsw.Connection(str(copy / "state.db"))
    tables = file.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").get
    assert [name for name in tables if not file.execute(f"SELECT count(*) FROM {name}").get] == []
    file.close()


def test_a_kept_database_opens_whole(copy, clock):
    assert_whole(copy / "state.db", copy, clock)


def test_a_kept_backup_restores_whole(copy, target, clock):
    rowkeep.restore(copy / "backup.rowkeep", target)
    assert_whole(target, copy, clock)
