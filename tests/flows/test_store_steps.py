import pytest

import rowkeep
from rowkeep.model.values import MASK
from tests.flows.building import assign, completed, exits, failed, node


@pytest.fixture
def fees(local):
    local.create_store("fees")
    return local.store("fees")


def write(data, **params):
    return node("save_to_store", **{"store": "fees", "key": "k", "data": data} | params)


def test_the_output_is_the_row_as_written_with_types_kept_and_paths_nested(local, fees):
    data = {"fee_cents": "{{ payload.fee }}", "address.city": "P", "address.zips": "{{ zips }}", r"a\.b": 1}
    result = completed(local, write(data, key="{{ fips }}"), given={"fips": 41051, "fee": 7600, "zips": [1]})
    assert result.payload == {
        "key": "41051",
        "data": {"fee_cents": 7600, "address": {"city": "P", "zips": [1]}, "a.b": 1},
        "mode": "replace",
        "store_slug": "fees",
        "updated_at": "2030-01-01T00:00:00Z",
    }
    assert (fees.get("41051").written_by.workflow, fees.get("41051").written_by.run) == ("test", result.run)


def test_replace_drops_other_fields_and_a_second_run_adds_no_row(local, fees):
    fees.put("k", {"old": 1})
    for _ in range(2):
        last = completed(local, write({"new": 1}))
    assert [(row.data, row.written_by.run) for row in fees.scan()] == [({"new": 1}, last.run)]


def test_merge_keeps_other_fields_merges_maps_and_gives_the_whole_row(local, fees):
    fees.put("k", {"notes": "n", "map": {"a": 1}, "list": [1, 2], "n": 1})
    result = completed(
        local, write({"map.b": 2, "list": [3], "n": 2}, mode="merge"), assign(x="{{payload.data.notes}}")
    )
    assert result.payload["data"] == {"notes": "n", "map": {"a": 1, "b": 2}, "list": [3], "n": 2}
    assert result.variables["x"] == "n"


def test_dots_in_input_do_not_nest(local, fees):
    given = {"email": "a@b.c", "row": {"x.y": 1}}
    completed(local, write({"seen.{{email}}": 1}), write("{{row}}", mode="merge"), given=given)
    assert fees.get("k").data == {"seen": {"a@b.c": 1}, "x.y": 1}


def test_a_store_is_named_by_slug_or_id_and_only_in_the_runs_workspace(db, shared_target, workspace):
    own = db.create_store("fees").id
    assert completed(db, write({"a": 1}, store=own)).payload["store_slug"] == "fees"
    with rowkeep.open(shared_target, workspace=f"{workspace}-other") as other:
        foreign = other.create_store("theirs").id
    for store in ("theirs", foreign):
        for step in (write({}), node("get_from_store", key="k"), node("list_rows")):
            assert failed(db, step | {"params": step["params"] | {"store": store}}).code == "store_not_found"
    assert [store.slug for store in db.list_stores()] == ["fees"]


def test_a_store_that_is_deleted_during_a_run_is_not_made_again(local, fees):
    error = failed(
        local, write({"a": 1}), node("operation", op="delete_store", store="fees"), write({"a": 2})
    )
    assert (error.node, error.code, local.list_stores()) == ("n2", "store_not_found", [])


def test_a_schema_violation_lists_every_violation_and_writes_nothing(local):
    local.create_store("fees", schema={"required": ["url"], "properties": {"fee": {"type": "integer"}}})
    error = failed(local, write({"fee": "x"}))
    assert error.code == "schema_violation"
    assert sorted(each["path"] for each in error.details["violations"]) == ["fee", "url"]
    assert local.store("fees").get("k") is None


def test_a_sensitive_field_is_encrypted_at_rest_and_masked_for_a_masked_reader(local, tmp_path):
    local.create_store("fees", schema={"properties": {"pin": {"sensitive": True}}})
    completed(local, write({"pin": "{{pin}}"}), given={"pin": "open-sesame"})
    assert not any(b"open-sesame" in path.read_bytes() for path in tmp_path.iterdir())
    read = node("get_from_store", store="fees", key="k")
    assert completed(local.masked(), read).payload["data"] == {"pin": MASK}
    assert completed(local, read).payload["data"] == {"pin": "open-sesame"}


def test_a_write_past_the_row_cap_fails_the_step(local, fees):
    assert local.describe_store("fees").row_cap == 100_000
    local.update_store("fees", row_cap=1)
    error = failed(local, write({"a": 1}), write({"a": 2}), write({"a": 3}, key="other"))
    assert (error.node, error.code) == ("n2", "row_cap")


def test_get_from_store_reports_a_miss(local, fees):
    missed = completed(local, node("get_from_store", store="fees", key="k")).payload
    assert missed == {"found": False, "key": "k", "data": None, "store_slug": "fees", "updated_at": None}


def test_list_rows_pages_through_the_rows_that_lack_a_field(local, fees):
    for key, data in enumerate([{"n": 1}, {"n": 1, "out": {"x": None}}, {"n": 2}, {"n": 1}]):
        fees.put(key, data)
    page = node("list_rows", store="fees", where={"n": 1}, missing="out.x", limit=1, cursor="{{cursor}}")
    first = completed(local, page, given={"cursor": None}).payload
    second = completed(local, page, given=first).payload
    assert [row["key"] for row in first["rows"] + second["rows"]] == ["0", "3"]
    assert second["cursor"] is None


def test_set_fields_changes_the_payload_and_leaves_the_variables(local):
    result = completed(local, node("set_fields", fields={"a.c": "{{payload.a.b}}"}), given={"a": {"b": 1}})
    assert (result.payload, result.variables) == ({"a": {"b": 1, "c": 1}}, {"a": {"b": 1}})


def test_loops_nest_and_share_the_variables(local):
    result = completed(
        local,
        node("for_each", items=[[1, 2], [], [3]], do="inner"),
        given={"sum": 0},
        inner=node("for_each", items="{{payload}}", do="add"),
        add=assign(sum="@calc(sum + payload)"),
    )
    assert result.payload == {"results": [{"results": [1, 2]}, {"results": []}, {"results": [3]}]}
    assert result.variables["sum"] == 6


def test_a_failed_item_fails_the_loop_unless_its_chain_handles_it(local):
    loop, halve = node("for_each", items=[2, "x", 4], do="halve"), {"half": "@calc(payload / 2)"}
    error = failed(local, loop, halve=node("set_fields", fields=halve))
    assert (error.node, error.details, error.message[:7]) == ("halve", {"item": 1}, "item 1:")
    skip = node("set_fields", fields={"skipped": "{{error.code}}"})
    handled = completed(local, loop, halve=node("set_fields", fields=halve, on_failure="skip"), skip=skip)
    assert handled.payload == {"results": [{"half": 1}, {"skipped": "invalid"}, {"half": 2}]}
    caught = completed(
        local, loop | {"on_failure": "skip"}, halve=node("set_fields", fields=halve), skip=skip
    )
    assert exits(caught)[-2:] == [("n0", "on_failure"), ("skip", "on_complete")]
    assert caught.payload == {"skipped": "invalid"}


def test_an_operations_result_is_the_payload_and_an_unmet_condition_takes_on_false(local):
    first = node("operation", op="put", store="seen", key="{{id}}", data=1, if_absent=True)
    assert completed(local, first, assign(), given={"id": 7}).payload["row"]["key"] == "7"
    repeat = completed(local, first, assign(), given={"id": 7})
    assert (exits(repeat), repeat.payload["reason"]) == ([("n0", "on_false")], "exists")
    miss = completed(local, node("operation", op="get", store="seen", key="8", on_false="no"), no=assign())
    assert exits(miss) == [("n0", "on_false"), ("no", "on_complete")]


def test_a_flow_can_claim_until_the_queue_is_empty(timed):
    for key in "abc":
        timed.store("jobs").put(key, {})
    claim = "payload.claims.0"
    done = node("operation", op="delete", store="jobs", key=f"{{{{{claim}.row.key}}}}", on_complete="n0")
    done["params"]["lease_token"] = f"{{{{{claim}.lease_token}}}}"
    assert len(completed(timed, node("operation", op="claim", store="jobs", lease="30s"), done).steps) == 7
    assert timed.store("jobs").list().rows == []
