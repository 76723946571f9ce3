"""Records, single steps, concurrency, storage failures and scopes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import httpx2
import msgspec
import pytest

import rowkeep
from rowkeep.model.errors import Invalid
from tests.flows.building import EXAMPLES, assign, chain, completed, exits, failed, node, save


def test_a_run_is_recorded_and_can_be_undone(db):
    result = completed(db, save({"a": 1}), node("route_flow", conditions=[[1, "=", 2]]))
    record = db.describe_run(result.run)
    assert (record.workflow, record.status, record.stores, record.steps) == (
        "test",
        "completed",
        ["g"],
        result.steps,
    )
    assert exits(record) == [("n0", "on_complete"), ("n1", "on_false")]
    db.undo_run(result.run)
    assert db.store("g").get("r") is None


@pytest.mark.parametrize(
    "step",
    [
        node("save_to_store", store="strict", key="k", data={"{{v}}": "{{v}}"}),
        node("save_to_store", store="{{v}}", key="k", data={}),
        save({"a": 1}, group="{{v}}!"),
        save({"a": 1}, ttl="{{v}}"),
        assign(a="@calc({{v}})"),
        node("operation", op="create_token", name="t", scopes=["{{v}}"]),
        node("query_data", group="g", where={"a": {"${{v}}": 1}}),
        node("system/matchExpression", expression="'a' ~= pattern", pattern="({{v}}"),
        node("system/switchNode", input="{{v}}", cases={"canary": "n1"}),
    ],
)
def test_a_record_holds_no_value_even_in_its_errors(local, step):
    local.create_store("strict", schema={"additionalProperties": False, "properties": {"a": {}}})
    result = local.run_flow(chain(step, assign(a="{{nope}}")), {"v": "canary"})
    record = local.describe_run(result.run)
    assert (record.status, record.error.code) == ("failed", result.error.code)
    assert b"canary" not in msgspec.json.encode(record)


def test_a_single_step_names_its_exit_and_reports_its_error(db):
    count = node("increment_number", group="g", record="{{id}}", key="n", max=1, ttl=5, on_false="elsewhere")
    assert db.run_step(count, {"id": 1}).variables == {"id": 1, "n": 1}
    assert exits(db.run_step(count, {"id": 1})) == [("step", "on_false")]
    unnamed = db.run_step(count | {"name": "limit", "on_failure": "elsewhere"})
    assert (unnamed.status, unnamed.error.node) == ("failed", "limit")
    with pytest.raises(Invalid, match="cannot be a single step"):
        db.run_step(node("for_each", items=[], do="step"))


def test_steps_under_a_platforms_run_add_to_one_record(db):
    platform = db.acting_as("fee-sync", "r-81")
    platform.store("g").put("first", 1)
    assert [platform.run_step(save({"a": 1}) | {"name": name}).run for name in "ab"] == ["r-81"] * 2
    record = db.describe_run("r-81")
    assert (record.workflow, [step.node for step in record.steps]) == ("fee-sync", ["a", "b"])


def test_a_token_cannot_overwrite_the_record_of_another(connect, direct):
    direct.acting_as(run="theirs").run_step(assign(a=1))
    direct.acting_as(run="only-writes").store("private").put("k", 1)
    limited = connect(direct.create_token("t", ["write"], stores=["g"]).token)
    for run in ("theirs", "only-writes"):
        before = direct.describe_run(run)
        assert limited.acting_as(run=run).run_step(save({"a": 1})).run != run
        assert direct.describe_run(run) == before


def test_twenty_concurrent_runs_lose_no_increment_and_no_merge(shared_target, server, workspace, direct):
    direct.create_store("rows")
    flow = chain(
        node("increment_number", group="g", record="r", key="n", ttl="@forever"),
        node("save_to_store", store="rows", mode="merge", key="k", data={"seen.{{id}}": "{{n}}"}),
        save({"key{{id}}": 1}),
        node("chat/updateCrmData", data={"{{id}}": 1}, mergingMode="defaults"),
    )
    token, together = direct.create_token("t", ["read", "write"]).token, threading.Barrier(20)
    with rowkeep.open(server.url, token=token) as remote, ThreadPoolExecutor(20) as pool:

        def run(number):
            together.wait()
            return (remote if number % 2 else direct).run_flow(flow, {"id": number, "chat": {"_id": "c"}})

        assert [result.error for result in pool.map(run, range(20))] == [None] * 20
    assert direct.store("g").get("r").data == {"n": 20} | {f"key{number}": 1 for number in range(20)}
    assert sorted(direct.store("rows").get("k").data["seen"].values()) == list(range(1, 21))
    assert len(direct.store("chat.crm_data").get("c").data) == 20


def _break_inserts(target, table):
    """Makes the database itself fail, part of the way through a commit."""
    trigger = f"CREATE TRIGGER broken BEFORE INSERT ON {table} FOR EACH ROW"
    if not target.startswith("postgres"):
        with closing(apsw.Connection(target)) as connection:
            connection.execute(f"{trigger} BEGIN SELECT RAISE(ABORT, 'disk'); END")
        return
    import psycopg

    with psycopg.connect(target) as connection:
        connection.execute(
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql"
            " AS $$BEGIN RAISE 'disk' USING ERRCODE = 'disk_full'; END$$"
        )
        connection.execute(f"{trigger} EXECUTE FUNCTION fail()")


def test_a_storage_failure_takes_the_error_exit_and_saves_no_key(target):
    with rowkeep.open(target) as db:
        completed(db, save({"a": {"old": 1}}))
        _break_inserts(target, "rk_changes")
        both = save({"a": {"new": 1}, "b": 2})
        handled = completed(
            db, both | {"on_failure": "oops"}, assign(passed=True), oops=assign(why="{{error.code}}")
        )
        assert handled.variables == {"why": "unavailable"}
        assert exits(handled) == [("n0", "on_failure"), ("oops", "on_complete")]
        assert failed(db, both).code == "unavailable"
        assert completed(db, both | {"on_failure": "n1"}, assign(passed=True)).variables == {"passed": True}
        assert db.store("g").get("r").data == {"a": {"old": 1}}


def test_a_run_that_cannot_be_recorded_still_gives_its_result(target, caplog):
    with rowkeep.open(target) as db:
        db.list_runs()
        _break_inserts(target, "rk_runs")
        assert failed(db, save({"a": 1})).code == "unavailable"
    assert "could not be recorded" in caplog.text


READS = [
    node("fetch_data", group="g", record="r"),
    node("query_data", group="g", where={}),
    node("get_from_store", store="g", key="r"),
    node("list_rows", store="g"),
    node("dataStorage/get", collection="g", key="r"),
    node("dataStorage/list", collection="g"),
    node("operation", op="transaction", operations=[{"op": "get", "store": "g", "key": "r"}]),
]
WRITES = [
    save({"a": 1}),
    node("increment_number", group="g", record="r", key="n", ttl=1),
    node("save_to_store", store="g", key="r", mode="merge", data={"a": 1}),
    node("operation", op="merge", store="g", key="r", data={}),
    node("dataStorage/set", collection="g", key="r", data=1, expiresIn=1, expiresInUnit="days"),
    node("dataStorage/delete", collection="g", key="r"),
    node("delete_data", group="g", record="r"),
]
OTHERS = [
    node("operation", op="history", store="g", key="r"),
    node("operation", op="create_token", name="wider", scopes=["admin"]),
    node("operation", op="delete_store", store="g"),
]


def test_a_flow_can_do_nothing_that_its_token_cannot(connect, direct):
    row = direct.store("g").put("r", {"private": "canary"}).row
    crm = node("chat/updateCrmData", data={})
    for number, (scopes, stores, steps) in enumerate(
        [
            (["read"], None, [*WRITES, *OTHERS, crm]),
            (["write"], None, READS + OTHERS),
            (["admin"], ["h"], [*READS, *WRITES, *OTHERS, crm]),
        ]
    ):
        db = connect(direct.create_token(f"t{number}", scopes, stores=stores).token)
        assert {failed(db, step, given={"chat": {"_id": 1}}).code for step in steps} == {"forbidden"}
    assert direct.store("g").get("r") == row


def test_a_token_without_read_writes_but_sees_nothing_stored(connect, direct):
    direct.store("g").put("r", {"private": "canary", "n": 987653})
    result = completed(connect(direct.create_token("t", ["write"]).token), *WRITES)
    assert b"canary" not in msgspec.json.encode(result)
    assert result.variables["n"] is None


def test_a_run_stops_once_its_token_is_revoked(connect, direct):
    db = connect(direct.create_token("t", ["admin"]).token)
    revoke = node("operation", op="revoke_token", name="t")
    pause = node("operation", op="changes", store="idle", wait=0.6, on_false="n2")
    assert (
        failed(db, revoke, pause, save({"a": 1}, on_failure="again"), again=save({"a": 1})).code
        == "unauthorized"
    )
    assert direct.store("g").get("r") is None


def test_the_http_routes_run_text_and_never_read_a_path(server):
    with httpx2.Client(base_url=server.url, headers={"Authorization": f"Bearer {server.token}"}) as http:
        path = EXAMPLES / "api-cache.yaml"
        assert http.post("/v1/flows/run", json={"flow": path.read_text()}).json()["status"] == "completed"
        assert http.post("/v1/steps/run", json={"node": assign(a=1)}).json()["variables"] == {"a": 1}
        refusal = http.post("/v1/flows/run", json={"flow": str(path), "file": str(path)[-100:]})
    assert refusal.status_code == 400
    assert "a flow must be an object, not text" in refusal.text
