import pytest

from rowkeep.model.errors import Invalid
from tests.flows.building import assign, completed, exits, failed, node, save


def fetch(**params):
    return node("fetch_data", **{"group": "g", "record": "r"} | params)


def count(**params):
    return node("increment_number", **{"group": "g", "record": "r", "key": "n", "ttl": 1} | params)


def test_saved_keys_are_variables_at_once_and_can_be_fetched_by_a_later_run(timed):
    first = completed(
        timed, save({"userEmail": "{{email}}"}), assign(to="{{userEmail}}"), given={"email": "a@b.c"}
    )
    assert first.variables["to"] == "a@b.c"
    assert completed(timed, fetch()).variables == {"userEmail": "a@b.c", "found": True}


def test_a_save_replaces_each_named_key_whole_in_one_commit_and_keeps_the_others(timed):
    completed(timed, save({"a.b": {"x": 1}, "kept": 1}), save({"a.b": {"y": 2}, "$new": None}))
    assert timed.store("g").get("r").data == {"a.b": {"y": 2}, "kept": 1, "$new": None}
    assert len(timed.store("g").history("r").changes) == 2


@pytest.mark.parametrize(
    ("ttl", "seconds"), [(5, 300), ("60", 3600), (0.5, 30), ("@1_hour", 3600), ("@24_hours", 86400)]
)
def test_a_ttl_is_minutes_or_a_name(local, clock, ttl, seconds):
    completed(local, save({"a": 1}, ttl), save({"a": 1}, "{{ttl}}", "other"), given={"ttl": ttl})
    clock.advance(seconds - 0.001)
    assert len(local.store("g").list().rows) == 2
    clock.advance(0.001)
    assert local.store("g").list().rows == []


@pytest.mark.parametrize(
    "change",
    [
        {"ttl": 0},
        {"ttl": -1},
        {"ttl": None},
        {"ttl": "5m"},
        {"ttl": 1e30},
        {"record": ""},
        {"keys": {}},
        {"keys": []},
    ],
)
def test_a_save_without_a_usable_record_ttl_or_keys_is_rejected(local, change):
    with pytest.raises(Invalid, match=next(iter(change))):
        local.run_step(save(**{"keys": {"a": 1}} | change))


def test_each_key_keeps_its_own_deadline(timed, clock):
    completed(timed, save({"name": "Al"}), save({"otp": 1, "promoted": 1}, 5), save({"promoted": 2}))
    clock.advance(300)
    assert completed(timed, fetch()).variables == {"name": "Al", "promoted": 2, "found": True}
    clock.advance(50 * 365 * 86400)
    assert timed.store("g").get("r").data["name"] == "Al"


def test_group_record_and_ttl_take_functions(local):
    completed(local, save({"a": 1}, "@calc(2 * 60)", "@Today", "@lower('LOG')"))
    assert local.store("log").get("2030-01-01").field_expires_at["a"].hour == 2


def test_the_cache_prefix_names_the_same_store_and_every_write_is_seen(db):
    cached = fetch(group="cache::g")
    for number, group in enumerate(["g", "cache::g", "g"]):
        assert completed(db, save({"v": number}, group=group)).variables["v"] == number
        assert completed(db, cached, cached).variables["v"] == number


def test_a_missing_key_is_cleared_and_takes_on_not_found(local):
    result = completed(
        local,
        save({"a": 1, "unasked": 2}),
        fetch(keys=["a", "b"], on_not_found="miss"),
        given={"b": "stale"},
        miss=assign(),
    )
    assert result.variables == {"a": 1, "unasked": 2, "found": False}
    assert exits(result)[1] == ("n1", "on_not_found")


def test_a_missing_record_is_cleared_and_completes_without_on_not_found(local):
    result = completed(
        local, save({"a": 1}), node("delete_data", group="g", record="r"), fetch(), assign(z=1)
    )
    assert result.variables == {"found": False, "z": 1}


def test_one_record_never_passes_for_the_next_in_a_loop(local):
    local.store("g").put("al", {"email": "al@example.com"})
    result = completed(
        local,
        node("for_each", items=["al", "bo"], do="look"),
        look=fetch(record="{{payload}}", on_complete="note"),
        note=node("set_fields", fields={"to": "{{ email | default(null) }}"}),
    )
    assert result.payload == {"results": [{"to": "al@example.com"}, {"to": None}]}


def test_the_record_goes_with_its_last_key(timed):
    completed(
        timed, save({"a": 1, "b.c": 2, "d": 3}), node("delete_data", group="g", record="r", keys=["b.c", "z"])
    )
    assert timed.store("g").get("r").data == {"a": 1, "d": 3}
    completed(timed, node("delete_data", group="g", record="r", keys=["a", "d"]))
    assert timed.store("g").get("r") is None


@pytest.mark.parametrize("keys", [None, [], ""])
def test_keys_that_render_to_nothing_do_not_delete_the_record(local, keys):
    delete = node("delete_data", group="g", record="r", keys="{{keys}}")
    assert failed(local, save({"a": 1}), delete, given={"keys": keys}).node == "n1"
    assert local.store("g").get("r").data == {"a": 1}


def test_a_counter_keeps_the_deadline_that_it_was_created_with(timed, clock):
    seen = []
    for pause in (20, 20, 20, 0):
        seen.append(completed(timed, count()).variables["n"])
        clock.advance(pause)
    assert seen == [1, 2, 3, 1]


def test_past_max_a_counter_takes_on_false_or_fails(local):
    result = completed(local, count(by="2", max=3), count(by=2, max=3, on_false="full"), full=assign())
    assert (result.variables, exits(result)[1]) == ({"n": 2, "retryAfter": 60}, ("n1", "on_false"))
    assert "would pass max" in failed(local, count(by=2, max=3)).message


def test_a_query_gives_every_match_unless_it_has_a_limit(local):
    for start in (0, 600):
        puts = [{"op": "put", "store": "g", "key": n, "data": {"n": n}} for n in range(start, start + 600)]
        local.transaction(puts)
    found = completed(
        local,
        node("query_data", group="g", where={"n": {"$gte": "{{least}}"}}),
        node("query_data", group="g", where={}, sort="-n", limit=2, into="top"),
        given={"least": 10},
    ).variables
    assert len(found["results"]) == 1190
    assert [(row["key"], row["data"]) for row in found["top"]] == [
        ("1199", {"n": 1199}),
        ("1198", {"n": 1198}),
    ]


@pytest.mark.parametrize(
    "where", [{"pin": "{{pin}}"}, {"$or": [{"pin": "{{pin}}"}]}, {"pin": {"$not": {"$ne": "{{pin}}"}}}]
)
def test_input_cannot_become_a_filter_operator(local, where):
    local.store("g").put("r", {"pin": 1234})
    query = node("query_data", group="g", where=where)
    assert completed(local, query, given={"pin": {"$ne": None}}).variables["results"] == []
    assert len(completed(local, query, given={"pin": 1234}).variables["results"]) == 1


@pytest.mark.parametrize(
    ("left", "sign", "right", "holds"),
    [
        (1, "=", 1.0, True), ("50", "=", 50, True), ("007", "=", "7", False), (1, "=", True, False),
        (None, "<>", 0, True), ("9", "<", "10", True), (2, "<=", 2, True), ("b", ">", "a", True),
        (None, ">=", 0, False), ([1, 2], "contains", 2, True), ("cat", "contains", "at", True),
        ("cat", "contains", None, False),
    ],
)  # fmt: skip
def test_a_route_compares(local, left, sign, right, holds):
    result = completed(local, node("route_flow", conditions=[[1, "=", 1], [left, sign, right]]), assign())
    assert exits(result) == (
        [("n0", "on_complete"), ("n1", "on_complete")] if holds else [("n0", "on_false")]
    )


def test_a_route_cannot_order_text_and_a_number(local):
    assert "cannot compare text" in failed(local, node("route_flow", conditions=[["abc", ">", 1]])).message


@pytest.mark.parametrize(
    "step",
    [
        save({"a": 1}, record="user:{{id}}"),
        node("save_to_store", store="g", key="user:{{id}}", data={"a": 1}),
        node(
            "dataStorage/set", collection="g", key="user:%chat:id%", data=1, expiresIn=1, expiresInUnit="days"
        ),
        node("operation", op="put", store="g", key="user:{{id}}", data=1),
        node(
            "operation",
            op="transaction",
            operations=[{"op": "put", "store": "g", "key": "u{{id}}", "data": 1}],
        ),
    ],
)
@pytest.mark.parametrize("given", [{}, {"id": None}, {"id": ""}, {"id": " "}, {"id": {}}])
def test_a_key_with_a_missing_or_empty_part_fails_the_step_in_every_family(local, step, given):
    local.create_store("g")
    assert "id" in failed(local, step, given=given | {"chat": given}).message
    assert local.store("g").list().rows == []
