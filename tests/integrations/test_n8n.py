"""The example workflows in a real n8n. To run them, set ROWKEEP_TEST_N8N to the `n8n` program."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import pytest

import rowkeep
from tests.integrations.n8n import LOGIN, running_n8n
from tests.integrations.programs import EXAMPLES, eventually, mcp_over_http, opted_in
from tests.support.servers import running_server

pytestmark = pytest.mark.timeout(1800)

AWKWARD = 'a "quoted" {{ 1 + 1 }} \\ 客户/😀\n'


def examples(url="http://127.0.0.1:8787"):
    texts = (path.read_text() for path in sorted((EXAMPLES / "n8n").glob("*.json")))
    return [json.loads(text.replace("http://127.0.0.1:8787", url)) for text in texts]


def mcp_workflow(url):
    """A webhook that hands its body to n8n's own MCP client, as the arguments of `increment`."""
    credentials = {"httpBearerAuth": {"id": "rowkeepToken", "name": "Rowkeep token"}}
    tool = {"__rl": True, "mode": "id", "value": "increment"}
    call = {"endpointUrl": url, "authentication": "bearerAuth", "tool": tool, "inputMode": "json"}
    hook = {"httpMethod": "POST", "path": "mcp", "authentication": "basicAuth", "responseMode": "lastNode"}
    webhook = next(node for node in examples()[0]["nodes"] if "webhookId" in node)
    client = {
        "name": "MCP",
        "type": "@n8n/n8n-nodes-langchain.mcpClient",
        "typeVersion": 1.1,
        "position": [240, 0],
        "parameters": call | {"jsonInput": "={{ JSON.stringify($json.body) }}"},
        "credentials": credentials,
    }
    return {
        "id": "mcp",
        "name": "MCP",
        "nodes": [webhook | {"webhookId": "mcp", "parameters": hook}, client],
        "connections": {webhook["name"]: {"main": [[{"node": "MCP", "type": "main", "index": 0}]]}},
    }


@pytest.fixture(scope="module")
def program():
    return opted_in("ROWKEEP_TEST_N8N")


@pytest.fixture(scope="module")
def service(program, tmp_path_factory):
    with running_server(str(tmp_path_factory.mktemp("rowkeep") / "state.db")) as server:
        yield server


@pytest.fixture(scope="module")
def db(service):
    with rowkeep.open(service.url, token=service.token) as db:
        yield db


@pytest.fixture(scope="module")
def n8n(program, service, db, tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("n8n"), db.create_token("n8n", ["read", "write"]).token
    with (
        mcp_over_http(folder, service.url) as mcp_url,
        running_n8n(program, folder, [*examples(service.url), mcp_workflow(mcp_url)], token) as client,
    ):
        for store, path in (("bursts", "rowkeep-debounce-ended"), ("sla-timers", "rowkeep-sla-timer-ended")):
            db.create_store(store)
            address = client.base_url.join(path).copy_with(username=LOGIN[0], password=LOGIN[1])
            db.create_webhook(store, str(address), types=["expired"])
        yield client


def overlapping(n8n, path, body, count):
    with ThreadPoolExecutor(20) as pool:
        return list(pool.map(lambda _: n8n.post(path, json=body), range(count)))


def test_every_example_uses_stock_nodes_and_names_its_workflow_and_execution():
    nodes = [node for workflow in examples() for node in workflow["nodes"]]
    calls = [node["parameters"] for node in nodes if node["type"].endswith(".httpRequest")]
    assert len(examples()) == 6
    assert all(node["type"].startswith("n8n-nodes-base.") for node in nodes)
    for call in calls:
        headers = {each["name"]: each["value"] for each in call["headerParameters"]["parameters"]}
        assert headers["Rowkeep-Workflow"] == "={{ $workflow.id }}"
        assert headers["Rowkeep-Run"] == "={{ $execution.id }}"


def test_dedupe_lets_one_of_many_copies_through(n8n, db):
    answers = [each.json() for each in overlapping(n8n, "rowkeep-dedupe", {"id": AWKWARD}, 20)]
    writer = db.store("seen-events").get(AWKWARD).written_by
    assert answers.count({"duplicate": False}) == 1
    assert answers.count({"duplicate": True, "first_execution": writer.run}) == 19
    assert (writer.workflow, writer.run.isdigit(), writer.token) == ("rowkeepDedupe", True, "n8n")


def test_a_thousand_increments_from_overlapping_executions_total_a_thousand(n8n, db):
    answers = overlapping(n8n, "rowkeep-counter", {"name": "invoices"}, 1_000)
    assert sorted(each.json()["count"] for each in answers) == list(range(1, 1_001))
    assert db.store("counters").get("invoices").data == {"count": 1_000}
    runs = [int(change.written_by.run) for change in db.store("counters").changes(limit=1_000).changes]
    assert len(set(runs)) == 1_000


def test_the_lock_lets_one_execution_at_a_time_read_and_write(n8n, db):
    answers = [each.json() for each in overlapping(n8n, "rowkeep-lock", {"name": "crm"}, 12)]
    done = sorted(each["syncs"] for each in answers if each["done"])  # on a slow machine, some may give up
    assert len(done) > 1
    assert done == list(range(1, len(done) + 1))
    assert db.store("locks").get("crm").data == {"syncs": len(done)}
    assert db.store("locks").acquire("crm", "5m")
    busy = n8n.post("rowkeep-lock", json={"name": "crm"})
    assert (busy.status_code, busy.json()["reason"]) == (409, "busy")


def test_the_rate_limit_allows_five_calls_for_each_user(n8n):
    answers = overlapping(n8n, "rowkeep-rate-limit", {"user": "ada"}, 12)
    assert sorted(each.status_code for each in answers) == [200] * 5 + [429] * 7
    assert all(0 < int(each.headers["retry-after"]) <= 60 for each in answers if each.status_code == 429)
    assert n8n.post("rowkeep-rate-limit", json={"user": "bob"}).json() == {"allowed": True}


def test_debounce_hands_over_each_burst_whole(n8n, db):
    texts = ["hi", AWKWARD, "bye"]
    queued = [
        n8n.post("rowkeep-debounce", json={"chat": "c-1", "text": text}).json()["queued"] for text in texts
    ]

    def answered():
        rows = sorted(db.store("answered-bursts").scan(), key=lambda row: row.version)
        return [row.data["messages"] for row in rows]

    eventually(lambda: list(chain.from_iterable(answered())) == texts)
    assert len(answered()) == queued.count(1)  # one burst, unless the machine stalled between messages


def test_the_sla_timer_fires_only_for_a_ticket_that_stays_open(n8n, db):
    late = {"id": "T-2", "status": "open", "sla": "1s"}
    due = n8n.post("rowkeep-sla-timer", json={"id": "T-1", "status": "open"}).json()["due"]
    assert n8n.post("rowkeep-sla-timer", json={"id": "T-1", "status": "pending"}).json()["due"] == due
    assert n8n.post("rowkeep-sla-timer", json={"id": "T-1", "status": "closed"}).json() == {"stopped": True}
    due = n8n.post("rowkeep-sla-timer", json=late).json()["due"]
    breaches = eventually(lambda: db.store("sla-breaches").list().rows)
    assert [row.data for row in breaches] == [{"ticket": late, "due": due}]


def test_the_mcp_client_of_n8n_calls_a_tool(n8n, db):
    answer = n8n.post("mcp", json={"store": "agent", "key": "k", "field": "n", "toolCallId": "call_1"})
    assert answer.status_code == 200, answer.text
    row = db.store("agent").get("k")
    assert (row.data, row.written_by.token) == ({"n": 1}, "n8n")
