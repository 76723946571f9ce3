import pytest

from rowkeep.flows import limits
from tests.flows.building import assign, chain, completed, failed, node

FOREVER = node("route_flow", conditions=[[1, "=", 1]], on_complete="n0")


def test_a_loop_that_never_ends_is_stopped_whatever_its_error_exit_says(local):
    result = local.run_flow(chain(FOREVER | {"on_failure": "n0"}))
    assert (result.error.code, result.error.details) == ("too_large", {"limit": limits.CHAIN_STEPS})
    assert sum(step.count for step in result.steps) == limits.CHAIN_STEPS + 1


def test_nested_loops_share_one_limit_on_steps(local, monkeypatch):
    monkeypatch.setattr(limits, "RUN_STEPS", 5000)
    outer, inner = (node("for_each", items="{{items}}", do=name) for name in ("inner", "leaf"))
    error = failed(local, outer, inner=inner, leaf=assign(), given={"items": [0] * 1000})
    assert "a run takes at most 5,000 steps" in error.message


def test_loops_nest_only_so_deep(local):
    loops = {f"l{depth}": node("for_each", items=[1], do=f"l{depth + 1}") for depth in range(500)}
    assert "nested at most 10 deep" in failed(local, loops["l0"], **loops, l500=assign()).message


def test_a_run_has_a_time_limit(local, monkeypatch):
    monkeypatch.setattr(limits, "RUN_SECONDS", 0)
    assert "lasts at most" in failed(local, FOREVER).message


@pytest.mark.parametrize(
    ("grow", "message"),
    [
        (assign(x="{{x}}{{x}}"), "longer than 4,194,304 characters"),
        (assign(x="{{ x | toJson }}"), "128 MiB"),
        (assign(x=["{{x}}", "{{x}}"]), "128 MiB"),
        (assign(x=["{{x}}"]), "nested more than 120 deep"),
        (node("set_fields", fields={"a": "{{payload}}", "b": "{{payload}}"}), "128 MiB"),
        (node("change_data", keys={"@Uuid": "{{long}}."}), "128 MiB"),
        ({"type": "notify", "messages": ["{{long}}."]}, "128 MiB"),
        (node("operation", op="put", store="s", key="k", data=["{{long}}"] * 5000), "128 MiB"),
        (assign(x="{{ long | replace('', '" + "y" * 1000 + "', 'g') }}"), "longer than"),
        (assign(x="{{ long | split('') | join('" + "y" * 1000 + "') }}"), "longer than"),
        (assign(x="{{ long | replace('(x?){900}y', '') }}"), "too costly"),
    ],
    ids=range(11),
)
def test_a_value_cannot_grow_without_bound(local, grow, message):
    error = failed(local, grow, FOREVER, given={"x": "x", "long": "x" * 1_000_000})
    assert (error.code, message in error.message) == ("too_large", True)


def test_a_loop_cannot_collect_without_bound(local):
    copy = node("set_fields", fields={"copy": "{{long}}."})
    error = failed(
        local, node("for_each", items=[0] * 1000, do="copy"), copy=copy, given={"long": "x" * 10**6}
    )
    assert "a run holds at most 128 MiB" in error.message


def test_a_pattern_cannot_backtrack_for_ever(local):
    match = node("system/matchExpression", expression='text ~= "^(a+)+$"', text="a" * 5000 + "!")
    assert "is false" in failed(local, match).message


def test_a_loop_over_100_000_items_gives_every_result_and_keeps_a_small_record(local):
    result = completed(
        local,
        node("for_each", items="{{items}}", do="label"),
        label=node("set_fields", fields={"n": "{{payload}}", "of": "@length({{first}})"}, on_complete="hold"),
        hold=assign(all="{{items}}"),
        given={"items": list(range(100_000)), "first": [0]},
    )
    assert result.payload["results"] == [{"n": n, "of": 1} for n in range(100_000)]
    steps = local.describe_run(result.run).steps
    assert (len(steps), sum(step.count for step in steps)) == (limits.LISTED_STEPS + 3, 200_001)
