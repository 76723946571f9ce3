import pytest

from tests.flows.building import chain, completed, exits, failed, node

NEW_YEAR_MS = 1893456000000
NOOP = node("system/noop")


def put(**params):
    usual = {"collection": "c", "key": "k", "data": {"a": 1}, "expiresIn": 1, "expiresInUnit": "hours"}
    return node("dataStorage/set", **usual | params)


def get(**params):
    return node("dataStorage/get", **{"collection": "c", "key": "k"} | params)


def result_of(db, step, given=None):
    return completed(db, step, given=given).state["node"]["n0"]


def test_set_gives_the_item_and_another_bot_gets_the_same(timed):
    item = result_of(timed, put(tags=["b", 1]))
    assert item == {
        "_id": item["_id"],
        "collection": "c",
        "key": "k",
        "data": {"a": 1},
        "tags": ["1", "b"],
        "expiresAt": NEW_YEAR_MS + 3_600_000,
        "createdAt": NEW_YEAR_MS,
        "updatedAt": NEW_YEAR_MS,
    }
    other = timed.run_flow(
        chain(get(), {"type": "notify", "messages": ["%state:node.n0.data.a%!"]}) | {"identifier": "b"}
    )
    assert (other.state["node"]["n0"], other.messages) == (item, ["1!"])


def test_set_replaces_data_tags_and_expiry_and_keeps_the_id(local, clock):
    first = result_of(local, put(tags=["a"], expiresInUnit="days"))
    clock.advance(1)
    second = result_of(local, put(data=[0], expiresInUnit="minutes"))
    assert second == first | {
        "data": [0],
        "tags": [],
        "expiresAt": NEW_YEAR_MS + 61_000,
        "updatedAt": NEW_YEAR_MS + 1000,
    }
    assert result_of(local, put(collection="d"))["_id"] != first["_id"]
    assert result_of(local, get())["data"] == [0]


def test_a_missing_or_expired_item_is_null_and_left_out_of_items_and_total(timed, clock):
    assert result_of(timed, get()) is None
    completed(timed, put(), put(key="longer", expiresIn=2))
    clock.advance(3600)
    assert result_of(timed, get()) is None
    listed = result_of(timed, node("dataStorage/list", collection="c"))
    assert ([item["key"] for item in listed["items"]], listed["total"]) == (["longer"], 1)


def test_list_needs_every_tag_and_pages_by_100(local):
    completed(
        local,
        node("for_each", items=list(range(100, 220)), do="add"),
        put(tags=["a"]),
        add=put(key="{{payload}}", tags=["a", "b"]),
    )
    for params, size, total in [
        ({}, 100, 121),
        ({"limit": 1000}, 121, 121),
        ({"tags": ["a", "b"], "skip": 115}, 5, 120),
    ]:
        listed = result_of(local, node("dataStorage/list", collection="c", **params))
        assert (len(listed["items"]), listed["total"]) == (size, total)


def test_tags_that_render_to_nothing_do_not_list_everything(local):
    for tags in ("%chat:nope%", ["%chat:nope%"]):
        assert failed(local, node("dataStorage/list", collection="c", tags=tags)).code == "invalid"


def test_delete_of_a_missing_item_takes_on_failure_if_there_is_one(local):
    delete = node("dataStorage/delete", collection="c", key="k")
    result = completed(local, put(), delete, delete, delete | {"on_failure": "gone"}, gone=NOOP)
    assert [result.state["node"][name] for name in ("n1", "n2")] == [{"deleted": True}, {"deleted": False}]
    assert exits(result)[2:4] == [("n2", "on_complete"), ("n3", "on_failure")]


LIMITS = [
    (put(expiresInUnit="days"), "expiresIn", 7, 7.001),
    (put(expiresInUnit="hours"), "expiresIn", "168", 169),
    (put(expiresInUnit="minutes"), "expiresIn", 10080, 10081),
    (put(), "expiresIn", 1, 0),
    (put(), "expiresInUnit", "days", "weeks"),
    (put(), "collection", "c" * 100, "c" * 101),
    (put(), "collection", "A_b-1", "a.b"),
    (node("dataStorage/delete", key="k"), "collection", "A_b-1", "a b"),
    (get(), "collection", "any name!", "c" * 101),
    (put(), "key", "😀" * 200, "k" * 201),
    (get(), "key", "k" * 200, "k" * 201),
    (put(), "tags", ["t" * 100], ["t" * 101]),
    (put(), "tags", list(range(50)), list(range(51))),
    (node("dataStorage/list", collection="c"), "limit", 1000, 1001),
]


@pytest.mark.parametrize(("step", "name", "allowed", "refused"), LIMITS, ids=range(len(LIMITS)))
def test_a_limit_holds_in_the_check_and_in_the_run(local, step, name, allowed, refused):
    def with_value(value):
        return step | {"params": step["params"] | {name: value}}

    completed(local, with_value(allowed))
    with pytest.raises(ValueError, match=name.removesuffix("s")):
        local.run_step(with_value(refused))
    assert failed(local, with_value("%chat:v%"), given={"chat": {"v": refused}}).node == "n0"


@pytest.mark.parametrize("name", ["expiresIn", "expiresInUnit"])
def test_set_requires_its_expiry(local, name):
    step = put()
    del step["params"][name]
    with pytest.raises(ValueError, match=f"missing parameter: {name}"):
        local.run_step(step)


def test_a_stored_value_lives_only_in_its_run(local):
    show = {"type": "notify", "messages": ["%state:store.order%"]}
    stores = [node("system/storeValue", key=f"order.{name}", value=1) for name in ("a", "b")]
    snapshot = node("system/storeValue", key="all", value="%state:store%")
    result = completed(local, *stores, snapshot, show)
    assert (result.messages, list(result.state["store"]["all"])) == (['{"a":1,"b":1}'], ["order"])
    assert completed(local, show).messages == [""]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("merge", {"a": 2, "kept": 1, "m": {"x": 2, "y": 1, "z": 2}, "new": 2}),
        ("replace", {"a": 2, "m": {"x": 2, "z": 2}, "new": 2}),
        ("assign", {"a": 2, "kept": 1, "m": {"x": 2, "z": 2}, "new": 2}),
        ("defaults", {"a": 1, "kept": 1, "m": {"x": 1, "y": 1}, "new": 2}),
        ("defaultsDeep", {"a": 1, "kept": 1, "m": {"x": 1, "y": 1, "z": 2}, "new": 2}),
    ],
)
def test_crm_data_is_kept_for_one_chat_across_runs(local, mode, expected):
    ana, read = {"chat": {"_id": "ana"}}, node("system/storeValue", key="crm", value="%chat:crmData%")
    seeded = {"chat": {"_id": "ana", "crmData": {"a": 0, "kept": 1}}}
    completed(local, node("chat/updateCrmData", data={"a": 1, "m": {"x": 1, "y": 1}}), given=seeded)
    update = node("chat/updateCrmData", data={"a": 2, "m": {"x": 2, "z": 2}, "new": 2}, mergingMode=mode)
    assert completed(local, update, given=ana).chat["crmData"] == expected
    assert completed(local, read, given=ana).state["store"]["crm"] == expected
    assert completed(local, read, given={"chat": {"_id": "bo"}}).state["store"]["crm"] == {}
    assert "chat._id is missing" in failed(local, update).message


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("n == 5 and n != 6", True),
        ('n == "5"', False),
        ("n < 5 or n > 5", False),
        ("n <= 5 and n >= 5", True),
        ("n + 1 - 2 * 3 / 6 == 5", True),
        ("0.1 + 0.2 == 0.3", True),
        ("not n == 4", True),
        ("digits > 9", True),
        ("n in (4, 5)", True),
        ("n not in (5)", False),
        ('"a" in tags and tags in ("a", "b", "c")', True),
        ('text ~= "^[Hh]i\\s"', True),
        ("exists(nothing)", False),
        ("exists(zero) and not empty(zero)", True),
        ("empty(nothing) and empty(item.list)", True),
        ("strlen(text) == 8 and wordCount(text) == 2", True),
        ('includes(tags, "b") and startsWith(text, "Hi")', True),
        ("isNumber(digits) and not isNumber(text)", True),
        ("exists(nothing) and nothing + 1 > 0", False),
        ("tags.1 == 'b'", True),
        ("'<%chat:x%>' == '<>'", True),
    ],
)
def test_match_expression_routes_on_its_truth(local, expression, holds):
    operands = {
        "n": 5,
        "zero": 0,
        "digits": "10",
        "text": "Hi there",
        "tags": ["a", "b"],
        "item": {"list": []},
    }
    match = node(
        "system/matchExpression", expression=expression, nothing="%chat:x%", on_failure="no", **operands
    )
    step = completed(local, match, no=NOOP).steps[0]
    assert (step.exit, step.error) == ("on_complete" if holds else "on_failure", None)


def test_a_false_expression_without_on_failure_fails_the_run(local):
    assert "has no on_failure" in failed(local, node("system/matchExpression", expression="1 > 2")).message


@pytest.mark.parametrize(("value", "target"), [(" vip ", "a"), (1, "b"), (None, "blank"), ("VIP", "other")])
def test_switch_routes_on_the_trimmed_text(local, value, target):
    switch = node("system/switchNode", input="%chat:v%", cases={"vip": "a", "1": "b"}, empty="blank")
    nodes = dict.fromkeys(("a", "b", "blank", "other"), NOOP)
    for way_out in ("on_failure", "on_complete"):
        result = completed(local, switch | {way_out: "other"}, given={"chat": {"v": value}}, **nodes)
        assert result.steps[-1].node == target


def test_a_prompt_takes_its_answer_from_the_input(local):
    choices = [{"title": "Sales", "on_select": "sales"}, {"title": "Help", "id": 2}]
    menu = {"type": "prompt", "prompt_type": "choice", "messages": ["Which?"], "choices": choices}
    echo = {"type": "notify", "messages": ["%state:node.n0.text%"]}
    for answer, last in [("Sales", "sales"), ("2", "n1")]:
        result = completed(local, menu, echo, sales=echo, given={"answers": {"n0": answer}})
        assert (result.messages, result.steps[-1].node) == (["Which?", answer], last)
    assert "no answers.n0" in failed(local, menu, sales=echo).message
    assert "any choice" in failed(local, menu, sales=echo, given={"answers": {"n0": "x"}}).message


@pytest.mark.parametrize("ending", ["handoff", "resolved", "back_to_agent"])
def test_a_bot_file_keeps_its_own_keys_and_ends_at_a_built_in_route(local, ending):
    last = NOOP | {"agent": "a@b.c", "department": "sales", "title": "x", "on_complete": ending}
    flow = chain(node("for_each", items=[1, 2], do="last"), NOOP, last=last) | {
        "apiVersion": "v1.1",
        "title": "Bot",
    }
    result = local.run_flow(flow)
    assert (result.status, [step.node for step in result.steps]) == ("completed", ["last", "n0"])


def test_an_input_may_have_a_state_that_is_not_for_bots(local):
    assert completed(local, NOOP, given={"state": "OR", "chat": 1}).variables == {"state": "OR", "chat": 1}
