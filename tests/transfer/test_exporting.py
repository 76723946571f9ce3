import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rowkeep

KEYS = ["01001", "a/b", "..", "客户/😀", " padded ", "=1+1", "'", "total", "two\nlines", "a;b"]
FORMULAS = ["=1+1", "+49 30", "-5", "@SUM(A1)", "\t=1", " =1", "'=1", "''-1"]


def exported(store, **options):
    out = io.BytesIO()
    store.export(out, **options)
    return out.getvalue()


def contents(store):
    return [
        (row.key, json.dumps(row.data), row.tags, row.expires_at, row.field_expires_at)
        for row in store.scan()
    ]


def test_json_lines_round_trip_everything(db, store):
    values = [0, False, "", None, [], {}, "007", 9007199254740993, {"b": 1.0, "a": "\0\u2028"}, {"key": 1}]
    for key, data in zip(KEYS, values, strict=True):
        store.put(key, data)
    store.merge("timed", {"kept": 1}, ttl="2h", tags=["x", "y"])
    store.merge("timed", {"brief": 2}, field_ttl="1h")
    db.create_store("copy", default_ttl="1m")
    db.store("copy").import_file(io.BytesIO(exported(store)))
    assert contents(db.store("copy")) == contents(store)
    assert db.store("copy").get("timed").created_at == store.get("timed").created_at


def test_csv_round_trips_keys_tags_deadlines_and_nested_data(local):
    store = local.store("things")
    for n, key in enumerate(KEYS):
        store.put(
            key,
            {"key": "007", "$key": "x", "$tags": n, " x": {"a": [n]}},
            tags=["a,b"],
            ttl="1h" if n else None,
        )
    store.put("bare", [1, "two"])
    store.merge("01001", {"$tags": 5}, field_ttl="5m")
    local.store("copy").import_file(io.BytesIO(exported(store, format="csv")))
    assert contents(local.store("copy")) == contents(store)


def test_formulas_stay_text_in_a_spreadsheet_and_come_back_unchanged(local):
    store = local.store("things")
    for text in FORMULAS:
        store.put(text, {"=name": text, "n": -5})
    content = exported(store, format="csv")
    header, *rows = csv.reader(io.StringIO(content.decode()))
    assert header == ["key", "'=name", "n"]
    assert {(key[0], text[0], n) for key, text, n in rows} == {("'", "'", "-5")}
    local.store("copy").import_file(io.BytesIO(content))
    assert contents(local.store("copy")) == contents(store)


AWKWARD = st.text("'\"=-$, ;|\t\r\n\xa0aé", max_size=5)


@settings(derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(AWKWARD, max_size=3, unique=True),
    st.lists(AWKWARD.filter(bool), min_size=1, max_size=4),
    st.data(),
)
def test_any_text_survives_csv(local, names, keys, data):
    store, copy = local.store("things"), local.store("copy")
    for each in (store, copy):
        each.delete_where(all=True)
    for key in keys:
        store.put(key, {name: data.draw(AWKWARD) for name in names})
    copy.import_file(io.BytesIO(exported(store, format="csv")))
    assert contents(copy) == contents(store)


def test_what_has_expired_is_neither_exported_nor_imported(local, clock):
    store = local.store("things")
    store.put("brief", 1, ttl="1m")
    store.merge("partly", {"kept": 1})
    store.merge("partly", {"brief": 2}, field_ttl="1m")
    content = exported(store)
    clock.advance(60)
    assert exported(store, format="csv") == b"key,kept\r\npartly,1\r\n"
    assert local.store("copy").import_file(io.BytesIO(content)).expired == 1
    assert contents(local.store("copy")) == contents(store)


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_a_masked_export_imported_again_leaves_the_secrets_in_place(db, with_secret, format):
    for slug in ("things", "copy"):
        db.create_store(slug, schema=with_secret)
    store = db.store("things")
    store.put("a", {"user": "ann", "password": "hunter22", "pin": 987654321})
    store.put("b", {"user": "bob"})
    before, masked = contents(store), exported(store, format=format)
    assert b"hunter22" not in masked
    assert b"987654321" not in masked
    store.import_file(io.BytesIO(masked))
    assert contents(store) == before
    for slug in ("copy", "without-schema"):
        with pytest.raises(rowkeep.Invalid, match="export with --secrets"):
            db.store(slug).import_file(io.BytesIO(masked))
    db.store("copy").import_file(io.BytesIO(exported(store, format=format, secrets=True)))
    assert contents(db.store("copy")) == before


def test_an_export_takes_a_selection(store):
    for key, n, tags in [
        ("a1", 1, ["x", "y"]),
        ("a2", 2, ["x", "y"]),
        ("a3", 3, ["x"]),
        ("b", 4, ["x", "y"]),
    ]:
        store.put(key, {"n": n}, tags=tags)
    out = io.BytesIO()
    assert store.export(out, prefix="a", tags=["x", "y"], where={"n": {"$gt": 1}}) == 1
    assert json.loads(out.getvalue())["key"] == "a2"


def test_an_export_shows_one_moment(direct):
    store = direct.store("things")
    store.import_file(io.BytesIO(("key\n" + "".join(f"k{n:04}\n" for n in range(5000))).encode()))
    content = exported(store, format="csv", progress=lambda *_: store.put("k4999", {"late": 1}))
    assert content.startswith(b"key\r\n")
    assert content.endswith(b"\r\nk4999\r\n")


def test_a_file_is_written_whole_or_not_at_all(db, store, tmp_path):
    (folder := tmp_path / "out").mkdir()
    store.put("é", {"n": 1})
    store.export(file := folder / "things.CSV")
    with pytest.raises(rowkeep.StoreNotFound):
        db.store("misspelt").export(file)
    assert list(folder.iterdir()) == [file]
    assert file.read_bytes() == "key,n\r\né,1\r\n".encode("utf-8-sig")
    assert file.stat().st_mode & 0o077 == 0
