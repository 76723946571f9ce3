"""Short ways to write flows in tests."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def node(kind, /, **params):
    """`kind` is a type, or `func_type/func_id`. Arguments that start with on_ are routes."""
    routes = {name: params.pop(name) for name in list(params) if name.startswith("on_")}
    family, _, function = kind.partition("/")
    head = {"type": "func", "func_type": family, "func_id": function} if function else {"type": kind}
    return head | {"params": params} | routes


def chain(*steps, **others):
    """Nodes n0, n1, … in a line, and others by name."""
    nodes = {f"n{place}": dict(step) for place, step in enumerate(steps)}
    for place in range(len(steps) - 1):
        nodes[f"n{place}"].setdefault("on_complete", f"n{place + 1}")
    return {"identifier": "test", "start_node": "n0", "nodes": nodes | others}


def completed(db, *steps, given=None, **others):
    result = db.run_flow(chain(*steps, **others), given)
    assert (result.status, result.error) == ("completed", None)
    return result


def failed(db, *steps, given=None, **others):
    """The error of a run that must fail."""
    result = db.run_flow(chain(*steps, **others), given)
    assert result.status == "failed"
    return result.error


def assign(**keys):
    return node("change_data", keys=keys)


def save(keys, ttl="@forever", record="r", group="g", **routes):
    return node("save_data", group=group, record=record, ttl=ttl, keys=keys, **routes)


def exits(result):
    return [(step.node, step.exit) for step in result.steps]
