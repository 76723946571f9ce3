"""`rowkeep mcp` as a real process, over stdio and HTTP, on each kind of target."""

import socket
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

import rowkeep
from tests.integrations.agents import connected, over_http
from tests.integrations.programs import ROWKEEP, eventually, http_client, mcp_over_http

TRIAGER = Implementation(name="triager", version="1")
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture(scope="module", params=["database", "remote"])
def place(request, shared_target):
    return shared_target if request.param == "database" else request.getfixturevalue("server").url


@pytest.fixture(scope="module")
def url(place, secret_key, tmp_path_factory):
    with mcp_over_http(tmp_path_factory.mktemp("mcp"), place, env={"ROWKEEP_SECRET_KEY": secret_key}) as url:
        yield url


@pytest.fixture
def tickets(direct):
    direct.create_store("tickets", schema={"properties": {"card": {"sensitive": True}}})
    for number, text in enumerate(["refund please", "hello", "refund again"]):
        direct.store("tickets").put(number, {"text": text, "status": "new", "card": "4242"})
    return direct.store("tickets")


def triage(agent):
    """Works through a queue as an agent would, and returns the card numbers that it saw."""
    assert [each["slug"] for each in agent.call("list_stores")["stores"]] == ["tickets"]
    seen = set()
    while claims := agent.call("claim", store="tickets", lease="5m", where={"status": "new"})["claims"]:
        row, lease_token = claims[0]["row"], claims[0]["lease_token"]
        team = "billing" if "refund" in row["data"]["text"] else "support"
        held = {"store": "tickets", "key": row["key"], "lease_token": lease_token}
        assert agent.call("renew", **held, lease="5m")["applied"]
        assert agent.call("merge", **held, data={"status": team}, release=True)["applied"]
        agent.call("increment", store="teams", key=team, field="open")
        agent.call("append", store="teams", key=team, field="tickets", items=[row["key"]])
        seen.add(row["data"]["card"])
    return seen


def over_stdio(place, *options, mode="auto", **env):
    process = StdioServerParameters(command=ROWKEEP, args=["mcp", "--db", place, *options], env=env)
    return connected(lambda: Client(process, client_info=TRIAGER, mode=mode))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_agent_works_a_queue_over_stdio_and_its_session_can_be_undone(
    place, direct, workspace, tickets, secret_key, mode
):
    env = {"ROWKEEP_SECRET_KEY": secret_key}
    if place.startswith("http"):
        env = {"ROWKEEP_TOKEN": direct.create_token("agent", ["admin"]).token}
    with over_stdio(place, "--workspace", workspace, mode=mode, **env) as agent:
        assert triage(agent) == {rowkeep.MASK}
    billing = direct.store("teams").get("billing")
    assert (billing.data, billing.written_by.workflow) == ({"open": 2, "tickets": ["0", "2"]}, "triager")
    direct.undo_run(billing.written_by.run)
    assert [row.data["status"] for row in tickets.scan()] == ["new"] * 3


@pytest.mark.parametrize(("mode", "workflow"), [("auto", "triager"), ("legacy", "mcp")])
def test_an_agent_works_a_queue_over_http(url, direct, tickets, mode, workflow):
    token = direct.create_token("agent", ["admin"]).token
    with over_http(url, token, {"Rowkeep-Run": "r-1"}, client_info=TRIAGER, mode=mode) as agent:
        assert triage(agent) == {rowkeep.MASK}
    assert tickets.get(1).data == {"text": "hello", "status": "support", "card": "4242"}
    assert tickets.get(1).written_by == rowkeep.Writer(workflow, "r-1", "agent")


def test_each_request_has_the_scopes_and_stores_of_its_own_token(url, direct, tickets):
    reading = direct.create_token("reader", ["read"], ["tickets"]).token
    writing = direct.create_token("writer", ["write"]).token
    with over_http(url, reading) as reader, over_http(url, writing) as writer:
        assert list(reader.tools()) == ["list_stores", "describe_store", "get", "list"]
        assert writer.tools().keys().isdisjoint({"get", "history", "claim"})
        assert writer.call("merge", store="tickets", key="0", data={"n": 1})["row"] is None
        assert reader.call("get", store="tickets", key="0")["row"]["data"]["n"] == 1
        assert reader.error("delete", store="tickets", key="0")["code"] == "forbidden"
        assert reader.error("list", store="other")["code"] == "forbidden"


def test_a_request_without_a_live_token_is_refused(url, direct):
    def status(authorization):
        headers = {"Accept": "application/json, text/event-stream"}
        with http_client(headers=headers) as client:
            return client.post(
                url, json=PING, headers=authorization and {"Authorization": authorization}
            ).status_code

    token = direct.create_token("agent", ["read"]).token
    assert [status(each) for each in (None, "Bearer", "Bearer rk_wrong", f"Basic {token}")] == [401] * 4
    assert status(f"Bearer {token}") == 200
    direct.revoke_token("agent")
    assert eventually(lambda: status(f"Bearer {token}") == 401)


def test_http_listens_on_loopback_and_turns_away_pages_of_other_sites(url, direct):
    headers = {"Authorization": f"Bearer {direct.create_token('agent', ['read']).token}"}
    assert url.startswith("http://127.0.0.1:")
    with http_client(headers=headers) as client:
        assert client.post(url, json=PING, headers={"Origin": "https://example.com"}).status_code == 403


def test_options_and_a_token_limit_a_stdio_session(tmp_path):
    path = str(tmp_path / "state.db")
    with rowkeep.open(path) as db:
        token = db.create_token("notes-only", ["read", "write"], ["notes"]).token
    with over_stdio(path, "--agent", "scribe", "--allow-bulk-delete", ROWKEEP_TOKEN=token) as agent:
        assert "delete_where" in agent.tools()
        assert agent.call("put", store="notes", key="k", data={})["row"]["written_by"]["workflow"] == "scribe"
        assert agent.error("get", store="other", key="k")["code"] == "forbidden"
    with over_stdio(path, "--read-only") as agent:
        assert "put" not in agent.tools()


def failure_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 1
    return done.stderr


def test_a_port_that_is_taken_is_a_plain_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        message = failure_of(ROWKEEP, "mcp", "--http", "--port", str(taken.getsockname()[1]))
    assert "cannot listen" in message
    assert "Traceback" not in message


def test_a_missing_extra_is_named():
    without = "import sys; sys.modules.update(dict.fromkeys(['mcp', 'uvicorn', 'langgraph'])); "
    message = failure_of(
        sys.executable, "-c", without + "from rowkeep.cli import main; sys.exit(main(['mcp']))"
    )
    assert "rowkeep[mcp]" in message
    assert "Traceback" not in message
    assert "rowkeep[langgraph]" in failure_of(
        sys.executable, "-c", without + "import rowkeep.integrations.langgraph"
    )
