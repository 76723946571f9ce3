"""Damaged input gets an error that names its cause: never a crash, a 500 or a damaged database."""

import json
import random
import re
from pathlib import Path
from urllib.parse import quote

import pytest

import rowkeep
from rowkeep.model.operations import OPERATIONS, parse
from rowkeep.server.rest import RESOURCES
from tests.server.support import bearer
from tests.support.doors import operation_route
from tests.support.examples import DATA, STORE, furnish
from tests.support.long_runs import LONG
from tests.support.mutants import mutate, mutate_text
from tests.support.tally import Tally

pytestmark = pytest.mark.timeout(3_600 if LONG else 300)

INPUT = {"n": 3, "text": " a,b ", "chat": {"list": [{"x": 2}, {"x": 1}], "name": "Ada", "at": 1e12}}
TEMPLATES = [
    "Hi {{ chat.list[0].x }} {{ chat['name'] | default('you') | toUpperCase }} @NowIso",
    "{{ text | trim | split(',') | slice(0, -1) | join('-') }}{{ missing | default(n) }}",
    '%chat:list|sort("x")|column("x")|reverse|flatten(1)|toJson(true)|jsonParse|length%',
    '%chat:name|replace("(a|d)+", "$1$&", "gi")|encodeURI|decodeURI|parseInt|typeof%',
    '%time:now-5d("yyyy-MM-dd HH:mm ZZ","Europe/Paris")% %chat:at|formatDate("kkkk WW", "utc")%',
]
FORMULAS = ["@calc(({{n}} + 0.1) * 2 ^ 3 % 7 / -n)", "@calc(@length(@upper('a{{text}}')) ** 2 - 1e3)"]
CONDITIONS = ['a + 1 > 1 and (b in ("x", "y") or not c)', 'b ~= "^x|y+" or strlen(b) == wordCount(b) * 2']
FILTERS = [
    {"n": {"$gte": 1, "$lt": 2.5}, "$or": [{"note": {"$prefix": "p"}}, {"list": {"$contains": "x"}}]},
    {"$and": [{"$not": {"a.b": {"$exists": True}}}, {"n": {"$in": [1, "1", None]}}], "note": {"$ne": []}},
    {"$updated_at": {"$gt": "2020-01-01T00:00:00Z"}, "$key": {"$nin": ["a"]}, "n": 1},
]
FLOWS = [path.read_text() for path in sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))]

# What all of them ask for in their first lines.
FLOW_INPUT = {
    name: value
    for given in re.findall(r"--input '(.*)'", "".join(FLOWS))
    for name, value in json.loads(given).items()
}


def render(db, text):
    return db.run_step({"type": "change_data", "params": {"keys": {"made": text}}}, INPUT)


def judge(db, text):
    params = {"expression": text, "a": 2, "b": "x", "c": False}
    return db.run_step(
        {"type": "func", "func_type": "system", "func_id": "matchExpression", "params": params}
    )


def run_example(db, text):
    return db.run_flow(text + "\n", FLOW_INPUT)


def use_path(db, path):
    db.store(STORE).list(sort=path, where={path: {"$exists": False}})
    db.store(STORE).merge("b", unset=[path])
    db.store(STORE).increment("b", path)


def use_duration(db, text):
    db.store(STORE).put("timed", {"n": 1}, ttl=text)
    db.store(STORE).append("timed", "list", [], ttl="1h", max_ttl=text)
    db.update_store(STORE, history=text)


def use_instant(db, text):
    db.store(STORE).list(where={"$expires_at": {"$lt": text}})
    db.store(STORE).put("timed", {"at": "2000-01-01T00:00:00Z"}, expires_at=text)
    db.store(STORE).advance("timed", "at", text)


def listings(db):
    store = db.store(STORE)
    return {
        "k": lambda cursor: store.list(limit=1, cursor=cursor),
        "s": lambda cursor: store.list(limit=1, cursor=cursor, sort="-n"),
        "r": lambda cursor: db.list_runs(1, cursor),
        "c": lambda cursor: db.list_run_changes("run-1", 1, cursor),
    }


def cursors(db):
    """Each after the letter of its listing."""
    db.acting_as(run="run-2").store(STORE).put("e", DATA)
    return [letter + page(None).cursor for letter, page in listings(db).items()]


def use_cursor(db, text):
    pages = listings(db)
    pages.get(text[:1], pages["k"])(text[1:])


# Valid inputs, their use, and how many damaged ones a long run makes on SQLite.
PARSERS = {
    "templates": (TEMPLATES, render, 14_000),
    "formulas": (FORMULAS, render, 8_000),
    "conditions": (CONDITIONS, judge, 6_000),
    "filters": (FILTERS, lambda db, where: db.store(STORE).list(where=where, count=True), 25_000),
    "paths": (["a.b.c", "a\\.b.c", "list.0", "password.x"], use_path, 3_000),
    "durations": (["90s", "1.5 h", "500ms", "7d", "forever"], use_duration, 10_000),
    "instants": (["2031-01-31T09:00:00.123456+02:00", "9999-12-31T23:59:59Z"], use_instant, 10_000),
    "cursors": (cursors, use_cursor, 15_000),
    "flow files": (FLOWS, run_example, 1_500),
}


@pytest.fixture
def alone(target, secret_key, receiver):
    with rowkeep.open(target, secret_key=secret_key) as db:
        furnish(db, receiver.url)
        yield db


@pytest.mark.parametrize("parser", PARSERS)
def test_no_damaged_text_crashes_a_parser(parser, backend, alone, capsys):
    seeds, use, long_count = PARSERS[parser]
    seeds, rng, tally = seeds(alone) if callable(seeds) else seeds, random.Random(backend), Tally()
    for seed in seeds:
        tally.call(use, alone, seed)
    assert parser in ("paths", "flow files") or not tally.refused
    for _ in range(long_count // (1 if backend == "sqlite" else 5) // (1 if LONG else 50)):
        seed = rng.choice(seeds)
        tally.call(use, alone, mutate_text(rng, seed, seeds) if type(seed) is str else mutate(rng, seed))
    assert alone.check().faults == []
    tally.conclude(capsys, f"{parser} on {backend}")


def damaged_requests(rng, db, receiver, each, **options):
    """Webhooks are left out, so that no made-up address is ever called; and so is waiting."""
    examples = furnish(db, receiver.url)
    del examples["create_webhook"]
    for op, arguments in examples.items():
        names = [name for name in OPERATIONS[op].__struct_fields__ if name != "wait"] or ["unknown"]
        for _ in range(each):
            yield op, arguments, mutate(rng, arguments, names, **options)


def test_no_damaged_argument_crashes_an_operation(backend, target, secret_key, receiver, capsys):
    rng, tally = random.Random(backend), Tally()
    for number in range({"sqlite": 40, "postgres": 15}[backend] if LONG else 1):
        with rowkeep.open(target, workspace=f"w{number}", secret_key=secret_key) as db:
            for op, _, arguments in damaged_requests(rng, db, receiver, 25):
                tally.call(
                    lambda op, given: db.transport.execute(parse(OPERATIONS[op], given)), op, arguments
                )
    with rowkeep.open(target, secret_key=secret_key) as db:
        assert db.check().faults == []
    tally.conclude(capsys, f"arguments on {backend}")


def as_text(value):
    return value if type(value) is str else json.dumps(value)


def damaged_http(rng, op, valid, damaged):
    """The damage goes in the JSON's values or its text, a form, a header, or a REST route's URL."""
    path, body = operation_route(op, valid)
    fields = {name: value for name, value in damaged.items() if name in body or name not in valid}
    texts = {name: as_text(value) for name, value in fields.items()}
    header = rng.choice(
        ("rowkeep-run", "rowkeep-workflow", "rowkeep-mask", "idempotency-key", "content-type")
    )
    text = quote(mutate_text(rng, "UTF-8''a%20b; charset=utf-8"), safe="%';=").encode()
    choices = [
        ("POST", path, {"content": json.dumps(fields)}),
        ("POST", path, {"content": mutate_text(rng, json.dumps(body))}),
        ("POST", path, {"data": texts}),
        ("POST", path, {"json": body, "headers": {header: text}}),
    ]
    for resource in (each for each in RESOURCES if each.kind.op == op):
        path, query = resource.path.replace(":text", ""), {name: as_text(damaged[name]) for name in damaged}
        for name in (name for name in valid if f"{{{name}}}" in resource.path.replace(":text", "")):
            path = path.replace(f"{{{name}}}", quote(query.pop(name, ""), safe=""))
        choices += [(resource.method, path, {"content": query.pop("data", ""), "params": query})] * 2
    return rng.choice(choices)


def test_no_damaged_request_gets_a_500(backend, http, shared_target, workspace, secret_key, receiver, capsys):
    rng, tally = random.Random(backend), Tally()
    for number in range(15 if LONG else 1):
        with rowkeep.open(shared_target, workspace=f"{workspace}-{number}", secret_key=secret_key) as db:
            admin, user = (db.create_token(each[0], each).token for each in (["admin"], ["read", "write"]))
            for op, valid, damaged in damaged_requests(rng, db, receiver, 20 if LONG else 8, only_json=True):
                method, path, options = damaged_http(rng, op, valid, damaged)
                # Without `admin`, a flow cannot make a webhook either.
                headers = bearer(user if op.startswith("run_") else admin) | options.pop("headers", {})
                tally.note(http.request(method, path, headers=headers, **options), op, options, headers)
    tally.conclude(capsys, f"HTTP requests on {backend}")
