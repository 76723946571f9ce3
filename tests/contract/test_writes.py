"""What each keyed write does, and the conditions that all of them take."""

import pytest

from tests.support.expecting import lifetime, refused

WRITES = {
    "put": ({"n": 2},),
    "merge": ({"n": 2},),
    "increment": ("n",),
    "advance": ("n", 2),
    "append": ("list", [1]),
    "touch": (),
    "delete": (),
}


def outcome(write):
    return write.applied, write.created, write.changed, write.reason


def test_put_replaces_data_tags_and_expiry(store):
    first = store.put("k", {"a": 1}, ttl="1h", tags=["t"])
    second = store.put("k", {"b": 2})
    assert (outcome(first), outcome(second)) == ((True, True, True, None), (True, False, True, None))
    assert (second.row.data, second.row.tags, second.row.expires_at) == ({"b": 2}, [], None)
    assert second.row.created_at == first.row.created_at
    assert second.row.version > first.row.version


def test_changed_compares_by_type_and_ignores_field_order(store):
    for old, new, changed in [
        ({"a": 1}, {"a": True}, True),
        ([[0]], [[False]], True),
        (1, "1", True),
        ({"a": None}, {}, True),
        ([1, 2], [2, 1], True),
        (2**53 + 1, float(2**53), True),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, False),
        (1, 1.0, False),
    ]:
        store.put("k", old)
        assert store.put("k", new).changed is changed, (old, new)


def test_a_write_that_alters_nothing_records_its_writer_but_keeps_the_version(db, store):
    first = store.put("k", {"a": 1}).row
    again = db.acting_as(run="later").store("things").merge("k", {"a": 1})
    assert outcome(again) == (True, False, False, None)
    row = store.get("k")
    assert (row.version, row.written_by.run) == (first.version, "later")
    assert row.updated_at > first.updated_at
    assert len(store.changes().changes) == 1


def test_new_tags_or_expiry_make_a_version_although_data_is_unchanged(store):
    writes = [store.put("k", 1), store.touch("k", tags=["t"]), store.touch("k", ttl="1h")]
    assert [write.changed for write in writes] == [True, False, False]
    assert writes[0].row.version < writes[1].row.version < writes[2].row.version


def test_merge_joins_maps_deeply_and_replaces_all_else(store):
    store.put("k", {"map": {"a": 1, "in": {"b": 2}}, "list": [1, 2], "n": 1, "gone": {"x": 1}, "kept": 0})
    patch = {"map": {"in": {"c": 3}}, "list": [3], "n": {"now": "a map"}, "gone": None, "a.b": 1}
    assert store.merge("k", patch).row.data == patch | {"map": {"a": 1, "in": {"b": 2, "c": 3}}, "kept": 0}
    assert store.merge("k", [1]).row.data == [1]


def test_merge_unsets_before_it_merges(store):
    store.put("k", {"map": {"a": 1, "b": 2}, "swap": {"old": 1}, "a.b": 1, "n": 5})
    row = store.merge("k", {"swap": {"new": 1}}, unset=["map.a", "swap", r"a\.b", "no.such", "n.x"]).row
    assert row.data == {"map": {"b": 2}, "swap": {"new": 1}, "n": 5}


def test_a_merge_without_data_leaves_any_kind_of_data_alone(store):
    store.put("k", [1, 2])
    assert store.merge("k", unset=["a"], tags=["t"]).row.data == [1, 2]


def test_writes_other_than_put_keep_tags_and_expiry(store):
    first = store.put("k", {"n": 0}, ttl="1h", tags=["t"]).row
    for name in ("increment", "advance", "merge", "append", "touch"):
        row = getattr(store, name)("k", *WRITES[name]).row
        assert (row.tags, row.expires_at) == (["t"], first.expires_at), name
    row = store.merge("k", {}, tags=[], ttl="forever").row
    assert (row.tags, row.expires_at) == ([], None)


def test_increment_counts_from_zero_and_stays_exact(store):
    first = store.increment("k", "deep.n")
    assert (first.value, first.created, first.row.data) == (1, True, {"deep": {"n": 1}})
    assert store.increment("k", "deep.n", 2**64).value == 2**64 + 1
    assert store.increment("k", r"a\.b", -2.5).row.data["a.b"] == -2.5


def test_increment_out_of_bounds_is_an_outcome(store):
    row = store.increment("k", "n", 2, max=2, ttl="1h").row
    over = store.increment("k", "n", max=2)
    assert (outcome(over), over.value, over.row) == ((False, False, False, "bounds"), 2, row)
    assert 0 < over.retry_after <= 3_600
    assert store.increment("k", "n", -3, min=0).reason == "bounds"
    assert store.increment("k", "n", -2, min=0).value == 0
    refusal = store.increment("new", "n", -1, min=0)
    assert (refusal.reason, refusal.retry_after, store.get("new")) == ("bounds", None, None)


def test_field_writes_never_overwrite_a_value_of_another_kind(store):
    row = store.put("k", {"text": "x", "flag": True, "null": None, "map": {}}).row
    for name in ("increment", "advance", "append"):
        for field in ("text", "flag", "null", "map", "text.inside"):
            with refused("invalid", field):
                getattr(store, name)("k", field, *WRITES[name][1:])
    assert store.get("k") == row


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (9, 10),
        ("9", "10"),
        (9, "10"),
        (str(2**64), str(2**64 + 1)),
        ("1700000000.000100", "1700000000.000200"),
        ("2030-01-01T12:00:00+05:00", "2030-01-01T08:00:00Z"),
        ("2030-01-01T00:00:00.000000001Z", "2030-01-01T00:00:00.000000002Z"),
    ],
)
def test_advance_moves_only_forwards(store, low, high):
    answers = [store.advance("k", "at", to) for to in (low, high, high, low)]
    assert [answer.applied for answer in answers] == [True, True, False, False]
    assert [answer.value for answer in answers] == [low, high, high, high]


def test_advance_refuses_what_it_cannot_compare(store):
    store.advance("k", "at", 5)
    for to in ("soon", "", True, None, [6], "2030-01-01T00:00:00", "2030-01-01T00:00:00Z"):
        with refused("invalid"):
            store.advance("k", "at", to)
    assert store.get("k").data == {"at": 5}


def test_append_creates_extends_and_trims_a_list(store):
    assert store.append("k", "chat.lines", [1, [2]]).row.data == {"chat": {"lines": [1, [2]]}}
    assert store.append("k", "chat.lines", [3, 4], keep_last=3).row.data == {"chat": {"lines": [[2], 3, 4]}}
    assert not store.append("k", "chat.lines", []).changed


def test_touch_leaves_data_alone_and_never_creates_a_row(store):
    assert outcome(store.touch("k", ttl="1h")) == (False, False, False, "missing")
    assert store.get("k") is None
    store.put("k", {"a": 1})
    row = store.touch("k", ttl="1h", tags=["t"]).row
    assert (row.data, row.tags, lifetime(row)) == ({"a": 1}, ["t"], 3_600)


def test_delete_returns_what_it_removed(store):
    row = store.put("k", {"a": 1}).row
    first, second = store.delete("k"), store.delete("k")
    assert (bool(first), first.row, store.get("k")) == (True, row, None)
    assert (bool(second), second.reason, second.row) == (False, "missing", None)


@pytest.mark.parametrize("name", WRITES)
def test_an_unmet_condition_is_an_outcome_with_the_current_row(store, name):
    def write(key, **condition):
        return getattr(store, name)(key, *WRITES[name], **condition)

    row = store.put("k", {"n": 1}).row
    for key, condition, reason, current in [
        ("k", {"if_absent": True}, "exists", row),
        ("k", {"if_version": row.version + 1}, "version", row),
        ("k", {"lease_token": "never-granted"}, "lease", row),
        ("none", {"if_exists": True}, "missing", None),
        ("none", {"if_version": row.version}, "missing", None),
    ]:
        result = write(key, **condition)
        assert not result
        assert (outcome(result), result.row) == ((False, False, False, reason), current)
    assert store.list().rows == [row]
    assert write("k", if_exists=True, if_version=row.version)


def test_a_version_is_not_reused_after_its_row_or_store_is_made_again(db, store):
    old = store.put("k", 1).row.version
    store.delete("k")
    newer = store.put("k", 1).row.version
    db.delete_store("things")
    assert store.put("k", 1).row.version > newer > old
    assert store.put("k", 2, if_version=old).reason == "version"


def test_a_blank_version_is_refused(store):
    store.put("k", 1)
    for blank in (None, "", 0):
        with refused("invalid", "if_version"):
            store.put("k", 2, if_version=blank)
    assert store.get("k").data == 1


def test_a_malformed_path_is_refused(store):
    for path in ("", ".", "a.", ".a", "a..b"):
        with refused("invalid", "path"):
            store.increment("k", path)
        with refused("invalid", "path"):
            store.merge("k", {}, unset=[path])
