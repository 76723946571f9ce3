"""Keys, data, tags and the other parts of a row."""

import json
import random
from datetime import timedelta
from decimal import Decimal

import pytest

from tests.support.expecting import keys_of, nested, put_all, refused

AWKWARD_KEYS = [
    *("a/b", "a%2Fb", "..", ".", "a+b@example.com", "https://example.com/?q=1#x", "客户/😀", "10.1.2.3"),
    *("a", "A", "a ", " a", "\n", "\x01", "é", "e\u0301", "\uffff", "\U0010ffff", "01001", "1001", "'; --"),
]


def test_a_miss_is_none(store):
    assert store.get("k") is None
    store.put("other", 1)
    assert store.get("k") is None


def test_a_new_row_has_every_field(db):
    fees = db.acting_as(workflow="fee-sync", run="r-81").store("county-fees")
    written = fees.put("41051", {"fee_cents": 7600}, ttl="24h", tags=["oregon"])
    row = fees.get("41051")
    assert row == written.row
    assert (row.key, row.data, row.tags) == ("41051", {"fee_cents": 7600}, ["oregon"])
    assert (row.field_expires_at, row.masked) == ({}, [])
    assert (row.written_by.workflow, row.written_by.run) == ("fee-sync", "r-81")
    assert row.created_at == row.updated_at == row.expires_at - timedelta(hours=24)
    assert row.created_at.utcoffset() == timedelta(0)


def test_data_comes_back_as_written(store):
    values = [0, False, "", [], {}, None, "007", "1.10", "true", 1.0, -0.0, 0.1, 1e300, 5e-324]
    values += [2**53 + 1, -(2**64), 10**400, "\0", {"\0": "a\0b", "": 1}, {"z": 1, "a": {"y": 2, "b": 3}}]
    values += ["\u2028😀\\\"'", {"$gt": 1, "a.b": 2}]
    for number, value in enumerate(values):
        assert repr(store.put(f"{number:02}", value).row.data) == repr(value)
        assert repr(store.get(f"{number:02}").data) == repr(value)
    assert repr([row.data for row in store.list().rows]) == repr(values)


def test_every_file_that_json_parsers_must_accept_round_trips(store, suites):
    files = sorted((suites / "json-accept").glob("y_*.json"))
    assert len(files) == 95
    values = [json.loads(file.read_bytes()) for file in files]
    for file, value in zip(files, values, strict=True):
        store.put(file.name, value)
    assert repr([row.data for row in store.get_many([file.name for file in files])]) == repr(values)


def test_what_is_not_json_is_refused(store):
    circle = []
    circle.append(circle)
    for value in (float("nan"), float("inf"), b"x", {1}, {1: 2}, Decimal(1), object(), "\ud800"):
        for data in (value, {"deep": [value]}):
            with refused("invalid"):
                store.put("k", data)
            with refused("invalid"):
                store.merge("k", data)
    with refused("too_large"):
        store.put("k", circle)
    assert store.get("k") is None


def test_keys_are_compared_exactly_and_sorted_by_code_point(store):
    for key in AWKWARD_KEYS:
        assert store.put(key, key).created
    assert [store.get(key).data for key in AWKWARD_KEYS] == AWKWARD_KEYS
    assert keys_of(store.scan(limit=4)) == sorted(AWKWARD_KEYS)
    assert keys_of(store.scan(limit=4, sort="-$key")) == sorted(AWKWARD_KEYS, reverse=True)


def test_an_integer_key_is_its_decimal_text(store):
    for number in (0, -5, 10**30):
        assert store.put(number, "x").row.key == str(number)
        assert store.get(str(number)) == store.get(number) == store.get_many([number])[0]


def test_other_keys_are_refused(store):
    for key in ("", "a\0b", "\ud800", None, True, 1.5, b"k", ["k"]):
        with refused("invalid"):
            store.put(key, 1)
        with refused("invalid"):
            store.get(key)
    assert store.list().rows == []


def test_tags_are_a_set(store):
    first = store.put("k", 1, tags=["b", "a", "b"]).row
    assert sorted(first.tags) == ["a", "b"]
    assert store.put("k", 1, tags=["a", "b"]).row.version == first.version


def test_get_many_answers_each_key_in_order(db, store):
    put_all(db, "things", {"a": 1, "b": None})
    rows = store.get_many(["b", "nope", "a", "b"])
    assert [row and row.key for row in rows] == ["b", None, "a", "b"]
    assert store.get_many([]) == []


def test_changing_a_returned_row_or_an_argument_changes_no_later_read(store):
    data = {"list": [1]}
    written = store.put("k", data, tags=["t"]).row
    data["list"].append("argument")
    for row in (written, store.get("k"), store.get("k", cached=True), store.list().rows[0]):
        row.data["list"].append("result")
        row.tags.append("result")
        row.field_expires_at["list"] = row.created_at
    for row in (store.get("k"), store.get("k", cached=True)):
        assert (row.data, row.tags, row.field_expires_at) == ({"list": [1]}, ["t"], {})
    assert store.put("other", 1).row.field_expires_at == {}


def test_a_subclass_of_str_is_text(db):
    class Text(str):
        """As NumPy and YAML libraries hand out."""

    store = db.acting_as(run=Text("r")).store(Text("things"))
    row = store.put(Text("k"), 1, tags=[Text("t")], idempotency_key=Text("once")).row
    assert (row.key, row.tags, row.written_by.run) == ("k", ["t"], "r")


def test_a_small_request_cannot_ask_for_an_endless_reply(db, store):
    store.put("k", "x" * 2**20)
    with refused("too_large"):
        store.get_many(["k"] * 1_000)
    with refused("too_large"):
        db.transaction([{"op": "touch", "store": "things", "key": "k", "tags": ["t"]}] * 1_000)
    assert store.get("k").tags == []


def test_a_key_has_at_most_2000_bytes(db, store):
    # Random, since PostgreSQL would compress anything else to fit its index entries.
    rng = random.Random(0)
    key, tag, path = (
        "".join(chr(rng.randrange(2**16, 2**20)) for _ in range(size)) for size in (500, 100, 50)
    )
    db.create_store("things", indexes=[path])
    assert store.put(key, {path: key[::-1]}, tags=[tag], idempotency_key="once")
    assert keys_of(store.list(tags=[tag])) == keys_of(store.list(where={path: key[::-1]})) == [key]
    with refused("too_large", "2,000"):
        store.put("é" * 1_000 + "x", 1)


def test_a_row_has_at_most_50_tags_of_100_characters(store):
    assert store.put("k", 1, tags=[f"{number:0100}" for number in range(50)])
    with refused("too_large", "50"):
        store.touch("k", tags=[str(number) for number in range(51)])
    with refused("too_large", "100"):
        store.touch("k", tags=["x" * 101])
    assert len(store.get("k").tags) == 50


def test_data_is_nested_at_most_100_deep(store):
    assert store.put("k", nested(100)).row.data == nested(100)
    for depth in (101, 100_000):
        with refused("too_large", "100"):
            store.put("k", nested(depth))
    with refused("too_large", "100"):
        store.append("other", "a.b", [nested(98)])
    assert store.get("k").data == nested(100)


def test_data_has_at_most_4_mib(store):
    assert store.put("k", "x" * (4 * 2**20 - 2))
    with refused("too_large", "4 MiB"):
        store.put("k", "é" * 2 * 2**20)
    assert store.delete("k").row.data[0] == "x"


@pytest.mark.parametrize("grow", ["merge", "append"])
def test_the_size_limit_applies_to_the_result_of_a_write(store, grow):
    half = "x" * 2 * 2**20
    before = store.put("k", {"a": half}).row
    with refused("too_large"):
        store.merge("k", {"b": half}) if grow == "merge" else store.append("k", "b", [half])
    assert store.get("k") == before


def test_a_batch_has_at_most_1000_items(db, store):
    get = {"op": "get", "store": "things", "key": "k"}
    assert len(store.get_many(list(range(1_000)))) == len(db.transaction([get] * 1_000).results) == 1_000
    assert store.list(limit=1_000).rows == []
    with refused("invalid", "1,?000"):
        store.get_many(list(range(1_001)))
    with refused("invalid", "1,?000"):
        db.transaction([get] * 1_001)
    with refused("invalid", "1,?000"):
        store.list(limit=1_001)


def test_an_unknown_or_ill_typed_argument_is_invalid_and_named(store):
    for operation, positional, named in [
        ("put", ("k", 1), {"tll": "1h"}),
        ("put", ("k", 1), {"tags": "one"}),
        ("put", ("k", 1), {"tags": [1]}),
        ("put", ("k", 1), {"if_absent": "false"}),
        ("put", ("k", 1), {"if_version": True}),
        ("merge", ("k", {}), {"unset": "a"}),
        ("increment", ("k", "n"), {"by": "1"}),
        ("increment", ("k", "n"), {"by": True}),
        ("increment", ("k", "n"), {"max": float("nan")}),
        ("append", ("k", "l"), {"items": "abc"}),
        ("append", ("k", "l", [1]), {"keep_last": 0}),
        ("get_many", (), {"keys": "abc"}),
        ("list", (), {"limit": 0}),
        ("list", (), {"offset": -1}),
        ("list", (), {"where": "n > 1"}),
        ("list", (), {"prefix": 1}),
    ]:
        with refused("invalid", next(iter(named))):
            getattr(store, operation)(*positional, **named)
    with refused("invalid", "data"):
        store.put("k")
    with refused("invalid"):
        store.put("k", 1, "1h")
    assert store.list().rows == []
