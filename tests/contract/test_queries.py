"""Listing, filtering, sorting, paging and deleting in bulk."""

from datetime import timedelta

import pytest

from tests.support.expecting import keys_of, put_all, refused

VALUES = {
    "1": 1, "1.0": 1.0, "9": 9, "10": 10, "100": 100, "big": 2**53 + 1, "text1": "1", "abc": "abc",
    "nul": "a\0b", "true": True, "null": None, "list": [1, "abc"], "map": {"x": 1, "y": 2},
}  # fmt: skip
EVERY = {*VALUES, "missing"}
FILTERS = [
    (1, {"1", "1.0"}),
    ("1", {"text1"}),
    (True, {"true"}),
    (None, {"null"}),
    (2**53, set()),
    (2**53 + 1, {"big"}),
    ("a\0b", {"nul"}),
    ([1.0, "abc"], {"list"}),
    ([True, "abc"], set()),
    ({"y": 2, "x": 1}, {"map"}),
    ({"$eq": 1.0}, {"1", "1.0"}),
    ({"$ne": 1}, EVERY - {"1", "1.0"}),
    ({"$gte": 10}, {"10", "100", "big"}),
    ({"$gt": float(2**53)}, {"big"}),
    ({"$gt": 1, "$lte": 10}, {"9", "10"}),
    ({"$lt": 9}, {"1", "1.0"}),
    ({"$lt": "abc"}, {"text1", "nul"}),
    ({"$in": [9, "abc", None]}, {"9", "abc", "null"}),
    ({"$in": []}, set()),
    ({"$nin": [1, None]}, EVERY - {"1", "1.0", "null"}),
    ({"$exists": True}, set(VALUES)),
    ({"$exists": False}, {"missing"}),
    ({"$contains": "abc"}, {"abc", "list"}),
    ({"$contains": "b"}, {"abc", "nul"}),
    ({"$contains": 1}, {"list"}),
    ({"$contains": True}, set()),
    ({"$prefix": "a"}, {"abc", "nul"}),
    ({"$prefix": "A"}, set()),
]


@pytest.fixture(params=[[], ["n"]], ids=["unindexed", "indexed"])
def indexes(request, db):
    db.create_store("things", indexes=request.param)


def matching(store, where):
    page = store.list(where=where, count=True)
    assert page.total == len(page.rows)
    return set(keys_of(page))


def test_comparison_is_typed(db, store, indexes):
    put_all(db, "things", {key: {"n": value} for key, value in VALUES.items()} | {"missing": {}})
    for condition, keys in FILTERS:
        assert matching(store, {"n": condition}) == keys, condition
        assert matching(store, {"$not": {"n": condition}}) == EVERY - keys, condition
    assert matching(store, {"$or": [{"n": 9}, {"n": "abc"}]}) == {"9", "abc"}
    assert matching(store, {"$and": [{"n": {"$gt": 1}}, {"n": {"$lt": 10}}]}) == {"9"}
    assert matching(store, {"n.x": 1, "n.y": 2}) == {"map"}


def test_an_escaped_dot_is_part_of_a_name(db, store):
    put_all(db, "things", {"flat": {"a.b": 1}, "deep": {"a": {"b": 1}}, "scalar": 1})
    assert (matching(store, {r"a\.b": 1}), matching(store, {"a.b": 1})) == ({"flat"}, {"deep"})


def test_the_row_s_own_fields_filter_and_sort(store):
    first = store.put("b", 1, ttl="2h").row
    store.put("c", 1)
    last = store.put("a", 1, ttl="1h").row
    store.touch("b", tags=["t"])
    assert keys_of(store.list(sort="$created_at")) == ["b", "c", "a"]
    assert keys_of(store.list(sort="-$updated_at")) == ["b", "a", "c"]
    assert keys_of(store.list(sort="$expires_at")) == ["a", "b", "c"]
    assert matching(store, {"$key": {"$gt": "a", "$ne": "c"}}) == {"b"}
    assert matching(store, {"$created_at": {"$gt": first.created_at}}) == {"a", "c"}
    assert matching(store, {"$updated_at": {"$gte": last.updated_at.isoformat()}}) == {"a", "b"}
    assert matching(store, {"$expires_at": {"$lt": last.expires_at + timedelta(seconds=1)}}) == {"a"}
    assert matching(store, {"$expires_at": {"$exists": False}}) == {"c"}


def test_a_malformed_filter_is_refused(store):
    store.put("k", {"n": 1})
    for where in [
        *({"n": bad} for bad in ({"$gte ": 1}, {"$in": 1}, {"$exists": 1}, {"$prefix": 1}, {"$gt": None})),
        *({"n": bad} for bad in ({"$gt": 0, "x": 1}, float("nan"), b"x")),
        *({"$or": []}, {"$and": {}}, {"$and": [{}]}, {"$not": []}, {"$nope": 1}, {"": 1}, {1: 1}),
        {"$created_at": {"$gt": "yesterday"}},
    ]:
        with refused("invalid"):
            store.list(where=where)
    deep = {"n": 1}
    for _ in range(10_000):
        deep = {"$not": deep}
    with refused("too_large"):
        store.list(where=deep)


def test_a_prefix_is_literal_and_case_matters(db, store):
    keys = [
        "a%b",
        "a_b",
        "axb",
        "A%b",
        "a\\b",
        "a*",
        "a\U0010ffff",
        "a\U0010ffffz",
        "a\ud7ffz",
        "a\ue000",
        "b",
    ]
    put_all(db, "things", dict.fromkeys(keys, 1))
    for prefix in ("a%", "a_", "A", "a\\", "a*", "a", "a\U0010ffff", "a\ud7ff"):
        page = store.list(prefix=prefix, count=True)
        wanted = sorted(key for key in keys if key.startswith(prefix))
        assert (keys_of(page), page.total) == (wanted, len(wanted))


def test_tags_are_anded_and_follow_each_write(store):
    store.put("both", 1, tags=["a", "b"])
    store.put("one", 1, tags=["a", "ab"])
    assert keys_of(store.list(tags=["a"])) == ["both", "one"]
    assert keys_of(store.list(tags=["a", "b"])) == ["both"]
    store.touch("one", tags=["b"])
    store.put("both", 1)
    assert (keys_of(store.list(tags=["a"])), keys_of(store.list(tags=["b"]))) == ([], ["one"])


def test_ties_go_by_key_in_both_directions(db, store, indexes):
    put_all(db, "things", {"d": {"n": 9}, "b": {"n": 10}, "c": {"n": 10.0}, "a": {"n": 9}, "0": {}})
    for limit in (1, 100):
        assert keys_of(store.scan(sort="n", limit=limit)) == ["a", "d", "b", "c", "0"]
        assert keys_of(store.scan(sort="-n", limit=limit)) == ["b", "c", "a", "d", "0"]


def test_a_page_has_100_rows_and_counts_only_when_asked(db, store):
    put_all(db, "things", {f"{number:03}": number for number in range(101)})
    first = store.list()
    assert (len(first.rows), first.total) == (100, None)
    last = store.list(cursor=first.cursor, count=True)
    assert (keys_of(last), last.cursor, last.total) == (["100"], None, 101)
    assert keys_of(store.list(offset=98, limit=2)) == ["098", "099"]
    assert store.list(limit=101).cursor is None


def test_paging_through_ties_returns_each_row_once_while_others_write(db, store, indexes):
    keys = [f"{number:04}" for number in range(5_000)]
    put_all(db, "things", {key: {"n": 1} for key in keys})
    seen, cursor = [], None
    while cursor or not seen:
        page = store.list(sort="-n", limit=1_000, cursor=cursor)
        seen, cursor = seen + keys_of(page), page.cursor
        store.delete(seen[-1])
        store.put(f"{seen[-2]}-behind the cursor", {"n": 1})
    assert seen == keys


def test_paging_through_unfinished_rows_while_finishing_them_visits_all(db, store):
    put_all(db, "things", {str(number): {} for number in range(20)})
    unfinished = {"result": {"$exists": False}}
    for row in store.scan(where=unfinished, limit=3):
        store.merge(row.key, {"result": 1})
    assert store.list(where=unfinished).rows == []


def test_an_offset_or_cursor_says_only_where_a_scan_starts(db, store):
    put_all(db, "things", dict.fromkeys("abc", 1))
    for place in ({"offset": 1}, {"cursor": store.list(limit=1).cursor}):
        assert keys_of(store.scan(limit=1, **place)) == ["b", "c"]


def test_a_cursor_from_elsewhere_is_refused(db, store):
    put_all(db, "things", {"a": {"n": 1}, "b": {"n": 2}})
    cursor = store.list(sort="n", limit=1).cursor
    for bad in (cursor, cursor[:-3], "nonsense", "é", 5):
        with refused("invalid", "cursor"):
            store.list(cursor=bad)


def test_an_index_can_come_and_go_over_existing_rows(db, store):
    put_all(db, "things", {"a": {"n": 1}, "b": {"n": 2}})
    for number, paths in enumerate((["n"], [], ["n"])):
        assert db.update_store("things", indexes=paths).indexes == paths
        assert keys_of(store.list(where={"n": {"$gte": 1}}, sort="-n")) == ["b", "a"]
        store.merge("b", {"n": 3 + number})


def test_delete_where_removes_only_what_meets_every_condition(store):
    for key, status, tag in [
        ("a1", "done", "t"),
        ("a2", "open", "t"),
        ("a3", "done", "u"),
        ("b", "done", "t"),
    ]:
        store.put(key, {"status": status}, tags=[tag])
    assert store.delete_where(prefix="a", tags=["t"], where={"status": "done"}).deleted == 1
    assert keys_of(store.list()) == ["a2", "a3", "b"]


def test_delete_where_all_goes_beyond_one_page(db, store):
    put_all(db, "things", dict.fromkeys(range(1_300), 1))
    assert store.delete_where(all=True).deleted == 1_300
    assert store.list(count=True).total == 0


def test_delete_where_with_an_empty_or_misspelt_condition_is_refused(store):
    store.put("k", {"s": "x"})
    for arguments in [
        *({}, {"where": {}}, {"prefix": ""}, {"tags": []}, {"prefix": None}, {"prefx": "a"}, {"all": "no"}),
        *({"where": {"$key": {name: ""}}} for name in ("$prefix", "$contains")),
        {"where": {"$and": []}},
    ]:
        with refused("invalid"):
            store.delete_where(**arguments)
    assert store.get("k")
