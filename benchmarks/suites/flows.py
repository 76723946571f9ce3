"""Flows: what a step costs over the bare write, and how `for_each` scales."""

import itertools

import rowkeep
from benchmarks.harness import sample_row, seconds_each
from tests.support.servers import running_server

_CHAIN = 50
_MICROSECONDS = 1e6
_revisions = itertools.count(1)

# Each step writes a row like `sample_row`, from eight templates.
_FIELDS = {name: f"{{{{ row.{name} }}}}" for name in sample_row(0)}
_SAVES = {
    "save_to_store": (
        lambda key: {"type": "save_to_store", "params": {"store": "rows", "key": key, "data": _FIELDS}},
        lambda store, key, row: store.put(key, row),
    ),
    "save_data": (
        lambda key: {
            "type": "save_data",
            "params": {"group": "rows", "record": key, "ttl": "@24_hours", "keys": _FIELDS},
        },
        lambda store, key, row: store.merge(key, row, field_ttl="24h"),
    ),
    "dataStorage set": (
        lambda key: {
            "type": "func",
            "func_type": "dataStorage",
            "func_id": "set",
            "params": {
                "collection": "rows",
                "key": key,
                "data": _FIELDS,
                "expiresIn": 1,
                "expiresInUnit": "days",
            },
        },
        lambda store, key, row: store.put(key, row, ttl="24h"),
    ),
}


def _chain(step, length):
    nodes = {f"n{n}": step(f"{{{{ id }}}}-{n}") | {"on_complete": f"n{n + 1}"} for n in range(length)}
    del nodes[f"n{length - 1}"]["on_complete"]
    return {"nodes": nodes}


def _run(db, flow, given):
    result = db.run_flow(flow, given)
    assert result.error is None, result.error


def _against_bare(bench, db, work, name, length, **target):
    step, write = _SAVES[name]
    flow, store, runs = _chain(step, length), db.store("rows"), bench.size(1000) // length + 1

    def in_flow():
        _run(db, flow, {"id": "flow", "row": sample_row(1, next(_revisions))})

    def bare():
        row = sample_row(1, next(_revisions))
        for n in range(length):
            write(store, f"bare-{n}", row)

    def per_write(work):
        work()  # parses the flow, and creates the rows
        return lambda: seconds_each(work, runs) / length * _MICROSECONDS

    if bench.wants(work):
        bench.measure(work, "µs", per_write(in_flow), "bare write", per_write(bare), **target)


def _scaling(bench, work, body):
    flow = {
        "nodes": {
            "each": {"type": "for_each", "params": {"items": "{{ items }}", "do": "body"}},
            "body": body,
        }
    }

    def per_item(count):
        items = [{"id": n, "name": f"Customer {n}"} for n in range(count)]
        with rowkeep.open(str(bench.path("loop.db"))) as db:
            db.create_store("rows")
            return seconds_each(lambda: _run(db, flow, {"items": items})) / count * _MICROSECONDS

    if bench.wants(work):
        small, large = per_item(bench.size(10_000)), per_item(bench.size(100_000))
        bench.record(work, "µs", [large], "10,000 items", [small], at_most=1.5)


def run(bench):
    with rowkeep.open(str(bench.path("steps.db"))) as db:
        db.create_store("rows")
        for name in _SAVES:
            _against_bare(bench, db, f"{name} step in a flow of {_CHAIN}", name, _CHAIN, at_most=2)
        # The run's record is a commit of its own, which a flow of one step cannot spread.
        _against_bare(bench, db, "whole run of one save, with its record", "save_to_store", 1)
    if bench.wants(work := "whole run of one save over HTTP"):
        with (
            running_server(str(bench.path("served.db"))) as server,
            rowkeep.open(server.url, token=server.token) as db,
        ):
            db.create_store("rows")
            _against_bare(bench, db, work, "save_to_store", 1)
    shape = {"type": "set_fields", "params": {"fields": {"label": "#{{ payload.id }}"}}}
    _scaling(bench, "for_each item of 100,000, no writes", shape)
    save = {"store": "rows", "key": "{{ payload.id }}", "data": {"name": "{{ payload.name }}"}}
    _scaling(bench, "for_each item of 100,000, saving each", {"type": "save_to_store", "params": save})
