"""Deadlines of rows and of fields, and the row cap that depends on them."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

import rowkeep
from tests.support.expecting import BRIEF, keys_of, lifetime, outlive, put_all, put_expired, refused


@pytest.fixture
def timed(target, clock):
    """A database whose clock moves only when told to."""
    with rowkeep.open(target, clock=clock) as db:
        yield db


def test_a_duration_has_many_spellings(store):
    for ttl, seconds in [
        *[("90s", 90), ("15m", 900), ("24h", 86_400), ("7d", 604_800), ("500ms", 0.5), (90, 90), (1.5, 1.5)],
        *[(timedelta(days=2), 172_800), ("36500d", 36_500 * 86_400)],
    ]:
        assert lifetime(store.put("k", 1, ttl=ttl).row) == seconds
    assert store.put("k", 1, ttl="forever").row.expires_at is None


def test_a_duration_out_of_range_is_refused_with_the_range(store):
    for ttl in (0, -1, 1e30, 10**400, "0s", "-5m", "36600d", timedelta(0), float("inf"), float("nan")):
        with refused("invalid", "100 years"):
            store.put("k", 1, ttl=ttl)
    for ttl in ("", "soon", "1 fortnight", True, [1]):
        with refused("invalid", "ttl"):
            store.put("k", 1, ttl=ttl)
    assert store.get("k") is None


def test_expires_at_stands_in_for_ttl(store):
    instant = datetime(2099, 1, 1, 9, tzinfo=timezone(timedelta(hours=9)))
    for spelling in (instant, "2099-01-01T00:00:00Z", "2098-12-31T19:00:00-05:00"):
        assert store.put("k", 1, expires_at=spelling).row.expires_at == instant
    for bad in (datetime(2099, 1, 1), "2099-01-01", "tomorrow", 4e9, datetime(2001, 1, 1, tzinfo=UTC)):
        with refused("invalid", "expires_at"):
            store.put("k", 1, expires_at=bad)
    with refused("invalid"):
        store.put("k", 1, ttl="1h", expires_at=instant)


def test_the_default_ttl_goes_to_new_and_replaced_rows(db, store):
    db.create_store("things", default_ttl="1h")
    made = [store.put("a", 1), store.merge("b", {}), store.increment("c", "n"), store.append("d", "l", [])]
    assert {lifetime(write.row) for write in made} == {3_600}
    assert store.put("a", {}, ttl="forever").row.expires_at is None
    assert store.merge("a", {"b": 1}).row.expires_at is None
    assert lifetime(store.put("a", 2).row) == 3_600


def test_an_expired_row_is_absent_from_every_read(db, store):
    db.create_store("things", indexes=["n"])
    store.put("live", {"n": 1}, tags=["t"])
    put_expired(store, "late", {"n": 1}, tags=["t"])
    assert store.get("late") is store.get("late", cached=True) is store.get_many(["late"])[0] is None
    for query in ({}, {"prefix": "l"}, {"tags": ["t"]}, {"where": {"n": 1}}, {"sort": "-n"}):
        page = store.list(**query, count=True)
        assert (keys_of(page), page.total) == (["live"], 1), query
    assert db.describe_store("things").row_count == 1
    assert store.delete_where(tags=["t"]).deleted == 1


def test_an_expired_row_is_absent_from_every_write(db, store):
    keys = ["touch", "delete", "version", "absent", "merge", "increment"]
    put_all(db, "things", {key: {"n": 5} for key in keys}, ttl=BRIEF, tags=["t"])
    last = put_expired(store, "version", {"n": 5})
    assert store.touch("touch", ttl="1h").reason == store.delete("delete").reason == "missing"
    assert store.put("version", 1, if_version=last.version).reason == "missing"
    assert store.put("absent", 1, if_absent=True).created
    merged = store.merge("merge", {"m": 1}).row
    assert (merged.data, merged.tags, merged.expires_at) == ({"m": 1}, [], None)
    assert store.increment("increment", "n").value == 1


def test_a_row_lives_until_the_very_microsecond_of_its_deadline(timed, clock):
    store = timed.store("things")
    store.put("k", 1, ttl=10)
    store.merge("fields", {"a": 1}, field_ttl=10)
    clock.advance(10 - 1e-6)
    assert (store.get("k").data, store.get("fields").data, store.list(count=True).total) == (1, {"a": 1}, 2)
    clock.advance(1e-6)
    assert (store.get("k"), store.get("fields"), store.list(count=True).total) == (None, None, 0)


def test_a_counter_s_window_does_not_slide(timed, clock):
    values = []
    for pause in (0, 1, 1, 1.5):
        clock.advance(pause)
        values.append(timed.store("things").increment("k", "n", ttl=3).value)
    assert values == [1, 2, 3, 1]


def test_increment_sets_deadlines_only_on_creation(store):
    first = store.increment("k", "n", ttl="2h", field_ttl="1h").row
    second = store.increment("k", "n", ttl="4h", field_ttl="3h").row
    assert (second.expires_at, second.field_expires_at) == (first.expires_at, first.field_expires_at)
    assert 0 < store.increment("k", "n", max=2).retry_after <= 3_600


def test_append_moves_the_deadline_but_never_past_max_ttl(store):
    first = store.append("k", "l", [1], ttl="1h", max_ttl="3h").row
    assert lifetime(first) == 3_600
    assert lifetime(store.append("k", "l", [2], ttl="2h", max_ttl="3h").row) == 7_200
    last = store.append("k", "l", [3], ttl="5h", max_ttl="3h").row
    assert last.expires_at == first.created_at + timedelta(hours=3)


def test_a_field_s_expiry_is_an_ordinary_update(db, store):
    db.create_store("things", indexes=["code"])
    store.put("k", {"name": "Ada"})
    written = store.merge("k", {"code": 1234}, field_ttl=BRIEF).row
    assert list(written.field_expires_at) == ["code"]
    outlive(written.field_expires_at["code"])
    assert store.list(where={"code": 1234}).rows == []
    assert keys_of(store.list(where={"code": {"$exists": False}})) == ["k"]
    row = store.get("k")
    assert (row.data, row.field_expires_at) == ({"name": "Ada"}, {})
    assert store.put("k", 1, if_version=written.version).reason == "version"
    assert [change.type for change in store.changes().changes] == ["created", "updated", "updated"]


def test_a_row_goes_with_its_last_field(store):
    outlive(store.merge("k", {"a": 1, "b": 2}, field_ttl=BRIEF).row.field_expires_at["a"])
    assert store.get("k") is None
    assert [change.type for change in store.changes().changes] == ["created", "expired"]


def test_a_field_s_deadline_goes_when_the_field_is_unset_or_the_row_replaced(store):
    store.merge("k", {"a": 1, "b": 2, "c": 3}, field_ttl="1h")
    assert sorted(store.merge("k", {}, unset=["a"]).row.field_expires_at) == ["b", "c"]
    assert list(store.merge("k", {"b": 2}, field_ttl="forever").row.field_expires_at) == ["c"]
    assert store.put("k", {"c": 3}).row.field_expires_at == {}


def test_a_required_field_cannot_have_a_deadline(db):
    needs_id = {"required": ["id"]}
    schemas = [needs_id, {"allOf": [needs_id]}, {"$ref": "#/$defs/row", "$defs": {"row": needs_id}}]
    for number, schema in enumerate(schemas):
        store = db.store(db.create_store(f"s{number}", schema=schema).slug)
        store.put("k", {"id": 1, "name": "Ada"})
        with refused("invalid"):
            store.merge("k", {"id": 2}, field_ttl="1h")
        assert store.merge("k", {"note": 1}, field_ttl="1h").row.data["id"] == 1


def test_at_the_cap_updates_and_deletes_work_and_nothing_is_evicted(db, store):
    db.create_store("things", row_cap=2)
    put_all(db, "things", {"a": {}, "b": {}})
    for create in (store.put, store.merge, store.increment):
        with refused("row_cap", "2"):
            create("c", "n")
    assert store.put("a", 1) and store.increment("b", "n")
    assert keys_of(store.list()) == ["a", "b"]
    assert store.delete("a") and store.put("c", 1)


def test_expired_rows_do_not_count_towards_the_cap(timed, clock):
    timed.create_store("things", row_cap=100)
    put_all(timed, "things", {f"old{number}": 1 for number in range(100)}, ttl=5)
    clock.advance(5)
    put_all(timed, "things", {f"new{number}": 1 for number in range(100)})
    with refused("row_cap"):
        timed.store("things").put("one more", 1)


def test_a_row_that_expires_within_a_transaction_makes_room(timed, clock):
    timed.create_store("things", row_cap=1)
    timed.store("things").put("old", {})
    clock.advance(5)
    overdue = {"op": "append", "store": "things", "key": "old", "field": "l", "items": [1], "max_ttl": 1}
    assert timed.transaction([overdue, {"op": "put", "store": "things", "key": "new", "data": 1}])


def test_a_lowered_cap_keeps_every_row(db, store):
    put_all(db, "things", {"a": 1, "b": 1, "c": 1})
    assert db.update_store("things", row_cap=1).row_count == 3
    assert store.put("a", 2)
    with refused("row_cap"):
        store.put("d", 1)
