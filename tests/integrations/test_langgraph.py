"""RowkeepStore, through LangGraph's own interface."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp

import rowkeep
from rowkeep.integrations.langgraph import RowkeepStore

ALICE = ("users", "alice")


class Chat(TypedDict):
    user: str
    said: str
    known: Annotated[list[str], operator.add]


def remember(state: Chat, runtime: Runtime):
    namespace = ("users", state["user"])
    earlier = runtime.store.search(namespace, filter={"kind": "fact"})
    runtime.store.put(namespace, f"fact-{len(earlier)}", {"kind": "fact", "text": state["said"]})
    return {"known": [item.value["text"] for item in earlier]}


async def remember_async(state: Chat, runtime: Runtime):
    namespace = ("users", state["user"])
    earlier = await runtime.store.asearch(namespace, filter={"kind": "fact"})
    await runtime.store.aput(namespace, f"fact-{len(earlier)}", {"kind": "fact", "text": state["said"]})
    return {"known": [item.value["text"] for item in earlier]}


@pytest.fixture(params=["embedded", "remote"])
def address(request, shared_target, workspace, direct):
    if request.param == "embedded":
        return {"target": shared_target, "workspace": workspace}
    token = direct.create_token("agent", ["read", "write"]).token
    return {"target": request.getfixturevalue("server").url, "token": token}


@pytest.fixture
def timed(tmp_path, clock):
    with rowkeep.open(tmp_path / "state.db", clock=clock) as db:
        yield db


@pytest.fixture
def memory(timed):
    return RowkeepStore(timed)


@pytest.mark.parametrize("node", [remember, remember_async])
@pytest.mark.parametrize("open_handle", [rowkeep.open, rowkeep.open_async])
def test_a_compiled_graph_remembers_each_user_between_connections(address, direct, open_handle, node):
    async def say(user, said):
        db = open_handle(**address)
        graph = StateGraph(Chat).add_node("remember", node).add_edge(START, "remember")
        compiled, state = (
            graph.compile(store=RowkeepStore(db.acting_as("chat"))),
            {"user": user, "said": said},
        )
        try:
            return (compiled.invoke(state) if node is remember else await compiled.ainvoke(state))["known"]
        finally:
            await db.transport.close_async()

    assert asyncio.run(say("alice", "I am vegetarian")) == []
    assert asyncio.run(say("alicia", "I like steak")) == []
    assert asyncio.run(say("alice", "I live in Lyon")) == ["I am vegetarian"]
    row = direct.store("langgraph").get("users.alice..fact-1")
    assert (row.data["text"], row.written_by.workflow) == ("I live in Lyon", "chat")


def test_batches_refreshes_and_listings_work_wherever_the_data_is(address, direct):
    with rowkeep.open(**address) as db:
        memory = RowkeepStore(db)
        memory.batch([PutOp(("users", f"u{n % 70}"), f"k{n}", {"n": n}, ttl=60) for n in range(140)])
        memory.batch([PutOp(("users", "u1"), "k1", None), PutOp(("users", "u1"), "absent", None)])
        before = direct.store("langgraph").get("users.u2..k2").expires_at
        assert [item.key for item in memory.search(("users",), filter={"n": {"$lt": 3}})] == ["k0", "k2"]
        assert direct.store("langgraph").get("users.u2..k2").expires_at > before
        assert memory.list_namespaces() == sorted(("users", f"u{n}") for n in range(70))


def test_namespaces_match_by_whole_label(memory):
    for namespace in (ALICE, (*ALICE, "work"), ("users", "alice2"), ("users", "al%"), ("Users", "alice")):
        memory.put(namespace, "k", {})
    assert [item.namespace for item in memory.search(ALICE)] == [ALICE, (*ALICE, "work")]
    assert [item.namespace for item in memory.search(("users", "al%"))] == [("users", "al%")]
    assert memory.search(("users", "al")) == []


def test_every_page_of_namespaces_is_in_the_order_of_labels_and_not_of_keys(memory):
    labels = ["a", "a-b", "a b", "a-b-c", "-", "b"]
    namespaces = sorted([(a,) for a in labels] + [(a, b) for a in labels for b in labels])
    memory.batch([PutOp(namespace, key, {}) for namespace in namespaces for key in "xyz"])
    for offset, namespace in enumerate(namespaces):
        assert memory.list_namespaces(offset=offset, limit=1) == [namespace]


def test_a_dot_in_a_label_cannot_reach_another_namespace(memory):
    memory.put(ALICE, "k", {"secret": 1})
    with pytest.raises(InvalidNamespaceError):
        memory.batch([GetOp(("users.alice",), "k")])
    assert memory.get(("users",), "alice..k") is None


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    "read",
    [
        lambda memory, **options: memory.get(ALICE, "0", **options),
        lambda memory, **options: next(iter(memory.search(ALICE, **options)), None),
    ],
)
def test_a_read_starts_the_ttl_again_and_leaves_the_item_as_it_was(memory, clock, read, count):
    memory.batch([PutOp(ALICE, str(n), {"n": n}, ttl=2) for n in range(count)])
    written = read(memory, refresh_ttl=False)
    for _ in range(3):
        clock.advance(119)
        assert read(memory) == written
    clock.advance(119)
    assert read(memory, refresh_ttl=False) == written
    clock.advance(1)
    assert read(memory) is None
    assert memory.list_namespaces() == []


def test_a_search_refreshes_only_what_it_returns(memory, clock):
    for key in "abc":
        memory.put(ALICE, key, {}, ttl=1)
    clock.advance(30)
    memory.search(ALICE, offset=1, limit=1)
    clock.advance(30)
    assert [item.key for item in memory.search(ALICE)] == ["b"]


def test_the_ttl_config_gives_the_default_and_can_turn_refreshing_off(timed, clock):
    memory = RowkeepStore(timed, ttl={"default_ttl": 0.5, "refresh_on_read": False})
    memory.put(ALICE, "brief", {})
    memory.put(ALICE, "lasting", {}, ttl=None)
    clock.advance(29)
    assert len(memory.search(ALICE)) == 2
    clock.advance(1)
    assert [item.key for item in memory.search(ALICE)] == ["lasting"]


def test_a_refresh_leaves_a_row_that_was_just_rewritten_and_still_covers_the_others(
    timed, clock, monkeypatch
):
    memory, rival = RowkeepStore(timed), RowkeepStore(timed.acting_as("rival"))
    for key in "abc":
        memory.put(ALICE, key, {}, ttl=1)
    execute = timed.transport.execute

    def rewrite_after_the_listing(op):
        result = execute(op)
        if op.op == "list":
            rival.put(ALICE, "b", {"kept": True})
        return result

    clock.advance(30)
    monkeypatch.setattr(timed.transport, "execute", rewrite_after_the_listing)
    memory.search(ALICE)
    clock.advance(59)
    assert [item.key for item in rival.search(ALICE, refresh_ttl=False)] == ["a", "b", "c"]
    clock.advance(1)
    assert [item.key for item in rival.search(ALICE)] == ["b"]


def test_a_semantic_query_is_ignored(memory):
    memory.put(ALICE, "diet", {"text": "vegetarian"}, index=["text"])
    assert [(item.key, item.score) for item in memory.search(ALICE, query="cars")] == [("diet", None)]


def test_a_range_matches_only_values_of_its_own_type(memory):
    for key, value in enumerate([{"at": "2030-02-01"}, {"at": "2029-01-01"}, {"at": 5}, {"at": "7"}, {}]):
        memory.put(ALICE, str(key), value)
    assert [item.key for item in memory.search(ALICE, filter={"at": {"$gt": "2030", "$lt": "2031"}})] == ["0"]
    assert [item.key for item in memory.search(ALICE, filter={"at": {"$gt": 1}})] == ["2"]


def test_batches_searches_and_listings_may_be_longer_than_a_page(memory):
    labels = [("docs", f"g{n % 3}", f"d-{n % 500}") for n in range(2_500)]
    memory.batch([PutOp(namespace, str(n), {"n": n, "odd": [n % 2]}) for n, namespace in enumerate(labels)])
    everything = memory.search(("docs",), limit=3_000)
    assert sorted(item.value["n"] for item in everything) == list(range(2_500))
    odd = [item for item in everything if item.value["n"] % 2]
    assert memory.search((), filter={"odd": [1]}, offset=1_100, limit=20) == odd[1_100:1_120]
    assert memory.list_namespaces(limit=9_999) == sorted(set(labels))
    assert memory.list_namespaces(offset=495, limit=10) == sorted(set(labels))[495:505]
    assert memory.list_namespaces(max_depth=2) == [("docs", "g0"), ("docs", "g1"), ("docs", "g2")]
    assert memory.list_namespaces(suffix=("d-99",), max_depth=1) == [("docs",)]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda memory: memory.put(ALICE, "k", {}, ttl=0), "ttl must be between"),
        (lambda memory: memory.put(ALICE, "k", {}, ttl="5m"), "number of minutes"),
        (lambda memory: memory.put(ALICE, "k", ["a"]), "must be a mapping"),
        (lambda memory: memory.batch([PutOp(ALICE, "a", {}), PutOp(ALICE, "b", {"x": b""})]), "not JSON"),
        (lambda memory: memory.search(ALICE, filter={"n": {"$in": [1]}}), "not a LangGraph filter operator"),
        (lambda memory: memory.search(ALICE, filter="n=1"), "filter must be a dict"),
        (lambda memory: memory.search(ALICE, limit=-1), "not negative"),
        (lambda memory: RowkeepStore("state.db"), "rowkeep.open"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(memory, mistake, cause):
    with pytest.raises(rowkeep.Invalid, match=cause):
        mistake(memory)
    assert memory.search(()) == []
