"""The MCP tools, through the official client."""

import json

import pytest
from mcp import Client, MCPError

import rowkeep
from rowkeep.integrations.mcp import Policy
from rowkeep.integrations.mcp.bounds import ANSWER_CHARACTERS
from rowkeep.integrations.mcp.server import build_server
from tests.integrations.agents import connected

SECRET_PIN = {"properties": {"pin": {"sensitive": True}}}


@pytest.fixture
def db(tmp_path, secret_key):
    with rowkeep.open(tmp_path / "state.db", secret_key=secret_key) as db:
        yield db


def agent_on(db, **policy):
    return connected(lambda: Client(build_server(Policy(**policy), lambda context: db.transport)))


@pytest.fixture
def agent(db):
    with agent_on(db) as agent:
        yield agent


def test_tools_are_named_as_the_operations_and_plainly_typed(agent):
    tools = agent.tools()
    assert {"get", "put", "merge", "increment", "list", "delete", "acquire", "claim"} < tools.keys()
    for name, tool in tools.items():
        assert tool.description
        assert name == "list_stores" or tool.input_schema["required"][0] == "store"
        for schema in tool.input_schema["properties"].values():
            assert schema["type"] in ("string", "integer", "number", "boolean", "object", "array")
            assert schema["description"]
    kinds = {name: each["type"] for name, each in tools["increment"].input_schema["properties"].items()}
    assert (kinds["key"], kinds["by"], kinds["ttl"]) == ("string", "number", "string")
    assert tools["put"].input_schema["properties"]["if_version"]["type"] == "integer"


def test_a_miss_and_an_unmet_condition_are_answers_and_not_errors(agent):
    assert agent.call("get", store="s", key="k") == {"found": False, "row": None}
    agent.call("put", store="s", key="k", data={"id": 2**70})
    again = agent.call("put", store="s", key="k", data={}, if_absent=True)
    assert (again["applied"], again["reason"], again["row"]["data"]) == (False, "exists", {"id": 2**70})


def test_the_id_that_n8n_adds_is_ignored(agent):
    assert agent.call("increment", store="s", key="k", field="n", toolCallId="call_1")["value"] == 1


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("put", {"key": "k", "data": {}, "tll": "1h"}, "unknown argument 'tll'"),
        ("put", {"key": "k"}, "missing argument `data`"),
        ("put", {"key": "k", "data": {}, "ttl": "soon"}, "ttl must be a duration"),
        ("delete", {"key": "k", "purge": True}, "unknown argument 'purge'"),
        ("list", {"limit": 101}, "at most 100"),
        ("list", {"limit": "many"}, "limit"),
        ("get", {"key": "k", "cursor": "x"}, "data_cursor"),
    ],
)
def test_a_mistake_is_an_error_that_names_it(agent, db, tool, arguments, cause):
    error = agent.error(tool, store="s", **arguments)
    assert error["code"] == "invalid"
    assert cause in error["message"]
    assert db.list_stores() == []


def test_an_operation_that_is_no_tool_cannot_be_called(agent, db):
    with pytest.raises(MCPError, match="no tool named"):
        agent.call("create_token", name="mine", scopes=["admin"])
    assert db.list_tokens() == []


def test_bulk_delete_is_off_until_it_is_asked_for(agent, db):
    db.store("s").put("k", 1)
    assert "delete_where" not in agent.tools()
    assert "--allow-bulk-delete" in agent.error("delete_where", store="s", all=True)["message"]
    with agent_on(db, bulk_delete=True) as trusted:
        assert trusted.error("delete_where", store="s")["code"] == "invalid"
        assert trusted.call("delete_where", store="s", prefix="k")["deleted"] == 1


def test_read_only_neither_offers_nor_runs_a_tool_that_writes(agent, db):
    with agent_on(db, read_only=True) as reader:
        assert list(reader.tools()) == ["list_stores", "describe_store", "get", "list", "history"]
        for name in agent.tools().keys() - reader.tools().keys():
            assert "read-only" in reader.error(name, store="s", key="k")["message"]


def test_secrets_are_masked_and_survive_being_written_back(agent, db):
    db.create_store("cards", schema=SECRET_PIN)
    db.store("cards").put("k", {"pin": "canary-1234"})
    data = agent.call("get", store="cards", key="k")["row"]["data"]
    answers = [
        agent.call("put", store="cards", key="k", data=data | {"seen": True}),
        agent.call("list", store="cards"),
        agent.call("history", store="cards", key="k"),
        agent.call("claim", store="cards", lease="1m"),
    ]
    assert data == {"pin": rowkeep.MASK}
    assert "canary" not in json.dumps(answers)
    assert db.store("cards").get("k").data == {"pin": "canary-1234", "seen": True}


def test_bounds_cannot_find_a_secret(agent, db):
    db.create_store("cards", schema=SECRET_PIN)
    db.store("cards").put("k", {"pin": 1234})
    assert (
        agent.error("increment", store="cards", key="k", field="pin", by=0, max=5_000)["code"] == "forbidden"
    )


def pages(agent, tool, field, **arguments):
    answer = agent.call(tool, **arguments)
    yield from answer[field]
    while answer["cursor"]:
        answer = agent.call(tool, **arguments, cursor=answer["cursor"])
        yield from answer[field]


def test_long_pages_are_cut_short_and_their_cursors_skip_nothing(agent, db):
    for n in range(40):
        db.store("s").put(f"{n:02}", {"text": "é" * 300 * n})
        db.store("s").put("busy", {"text": "x" * 300 * n})
    rows = list(pages(agent, "list", "rows", store="s", limit=100, where={"$key": {"$ne": "busy"}}))
    assert [len(row["data"]["text"]) for row in rows] == [300 * n for n in range(40)]
    changes = pages(agent, "history", "changes", store="s", key="busy", limit=100)
    assert [len(change["after"]["data"]["text"]) for change in changes] == [300 * n for n in range(40)][::-1]


def test_stores_are_listed_in_pages(agent, db):
    db.transaction([{"op": "put", "store": f"s{n:03}", "key": "k", "data": 1} for n in range(130)])
    assert [each["slug"] for each in pages(agent, "list_stores", "stores")] == [
        f"s{n:03}" for n in range(130)
    ]


def test_a_row_that_is_too_long_is_read_in_parts_of_one_version(agent, db):
    data = {"text": '"😀\\' * ANSWER_CHARACTERS}
    row = agent.call("put", store="s", key="k", data=data)["row"]
    first_cursor, text = row["data_cursor"], row["data_part"]
    assert "data" not in row
    while row["data_cursor"]:
        row = agent.call("get", store="s", key="k", cursor=row["data_cursor"])["row"]
        text += row["data_part"]
    assert json.loads(text) == data
    db.store("s").merge("k", {"n": 1})
    assert "has changed" in agent.error("get", store="s", key="k", cursor=first_cursor)["message"]


def test_claims_of_long_rows_keep_their_lease_tokens(agent, db):
    for n in range(10):
        db.store("s").put(n, "x" * ANSWER_CHARACTERS)
    claims = agent.call("claim", store="s", lease="1h", limit=10)["claims"]
    assert [bool(db.store("s").release(each["row"]["key"], each["lease_token"])) for each in claims] == [
        True
    ] * 10


def test_a_long_schema_is_left_out_and_named(agent, db):
    db.create_store("s", schema={"description": "x" * ANSWER_CHARACTERS})
    answer = agent.call("describe_store", store="s")
    assert (answer["slug"], answer["omitted"]) == ("s", ["schema"])
