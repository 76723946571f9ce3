"""An import checks the whole file, and only then writes."""

import io

import pytest

import rowkeep
from rowkeep.model import limits


def numbered(count):
    return "key,n\n" + "".join(f"k{n:05},{n}\n" for n in range(count))


def lines_of(error):
    return [each["line"] for each in error.details["problems"]]


def test_every_problem_is_reported_with_its_line(local, refusal):
    local.create_store("things", schema={"properties": {"n": {"type": "integer", "minimum": 0}}})
    error = refusal(numbered(2500) + "k00003,1\n,2\nx,-1\ny,many\n")
    assert lines_of(error) == [2502, 2503, 2504, 2505]
    for cause in (
        "duplicate key 'k00003', first used on line 5",
        "is blank",
        "minimum of 0",
        "not a whole number",
    ):
        assert cause in error.message


def test_checking_stops_at_a_hundred_problems(refusal):
    error = refusal("key,n\n" + ",1\n" * 5000)
    assert len(lines_of(error)) == 100
    assert "at least 100" in error.message


def test_schema_violations_keep_their_own_error(local, refusal):
    local.create_store("things", schema={"required": ["name"]})
    error = refusal(numbered(1))
    assert isinstance(error, rowkeep.SchemaViolation)
    assert [(each["line"], each["path"]) for each in error.details["violations"]] == [(2, "name")]


def test_the_row_cap_counts_only_new_and_live_rows(local, load, refusal, clock):
    local.create_store("things", row_cap=3)
    load(numbered(2))
    local.store("things").put("brief", 1, ttl="1s")
    clock.advance(2)
    error = refusal(numbered(5))
    assert isinstance(error, rowkeep.RowCap)
    assert lines_of(error) == [5]
    assert len(load(numbered(3))) == 3


def test_the_size_limit_applies_to_a_row_and_to_the_result_of_a_merge(load, refusal):
    half = "x" * (limits.DATA_BYTES // 2)
    assert isinstance(refusal(f"key,a,b\nok,1,2\nk,{half},{half}\n"), rowkeep.TooLarge)
    load(f"key,a\nk,{half}\n")
    assert isinstance(refusal(f"key,b\nok,1\nk,{half}\n", on_existing="merge"), rowkeep.TooLarge)


@pytest.mark.parametrize(
    ("mode", "data", "tags", "counts"),
    [
        ("replace", {"n": 0}, [], (1, 1, 0)),
        ("merge", {"n": 0, "own": True}, ["kept"], (1, 1, 0)),
        ("skip", {"n": 9, "own": True}, ["kept"], (1, 0, 1)),
    ],
)
def test_on_existing_decides_and_a_dry_run_foretells_it(store, mode, data, tags, counts):
    before = store.put("k00000", {"n": 9, "own": True}, tags=["kept"]).row
    planned = store.import_file(io.BytesIO(numbered(2).encode()), on_existing=mode, dry_run=True)
    assert list(store.scan()) == [before]
    done = store.import_file(io.BytesIO(numbered(2).encode()), on_existing=mode)
    assert [(each.created, each.updated, each.skipped) for each in (planned, done)] == [counts, counts]
    assert [(row.data, row.tags) for row in store.scan()] == [(data, tags), ({"n": 1}, [])]


def test_on_existing_fail_names_the_keys_that_are_taken(load, refusal):
    load(numbered(1))
    error = refusal(numbered(2), on_existing="fail")
    assert isinstance(error, rowkeep.Conflict)
    assert lines_of(error) == [2]


def test_a_merge_is_checked_as_the_row_would_stand(local, load):
    local.create_store("things", schema={"required": ["name"]})
    load("key,name\na,Ann\n")
    assert load("key,n\na,1\n", on_existing="merge") == {"a": {"name": "Ann", "n": 1}}


def test_a_merge_keeps_a_deadline_that_the_file_does_not_give(local, load):
    local.create_store("things", default_ttl="1h")
    deadline = local.store("things").put("a", {}, ttl="9h").row.expires_at
    load('key,n,$tags\na,1,"[""new""]"\nb,2,\n', on_existing="merge")
    kept, made = local.store("things").scan()
    assert (kept.expires_at, kept.tags) == (deadline, ["new"])
    assert made.expires_at < deadline


def test_a_raced_import_says_how_far_it_came_and_a_second_one_finishes(local, load):
    def interfere(stage, done, total):
        if (stage, done) == ("Writing", 1000):
            local.store("things").put("k01500", "theirs")

    with pytest.raises(rowkeep.Conflict, match="stopped after 1,000 of 2,500 rows") as caught:
        load(numbered(2500), on_existing="fail", progress=interfere)
    assert caught.value.details["written"] == local.describe_store("things").row_count - 1
    found = load(numbered(2500), on_existing="skip")
    assert (len(found), found["k01500"], load.summary.created) == (2500, "theirs", 1499)


def test_an_import_under_a_run_can_be_undone(db):
    db.store("things").put("k00000", "before")
    db.acting_as(run="import-1").store("things").import_file(io.BytesIO(numbered(3).encode()))
    db.undo_run("import-1")
    assert [row.data for row in db.store("things").scan()] == ["before"]


def test_a_sensitive_column_is_encrypted_in_any_letter_case_and_never_quoted(
    local, load, refusal, with_secret
):
    local.create_store("things", schema=with_secret)
    error = refusal("key,Password,PIN\na,tiny,1\nb,long enough,hunter2\n")
    assert lines_of(error) == [2, 3]
    assert "tiny" not in repr(vars(error))
    assert "hunter2" not in repr(vars(error))
    assert "keys are not encrypted" in refusal("password,user\nhunter22,ann\n").message
    load("key,Password\na,hunter22\n")
    assert local.masked().store("things").get("a").data == {"password": rowkeep.MASK}


def test_scopes_and_store_limits_hold(direct, connect, with_secret):
    direct.create_store("things", schema=with_secret)
    direct.store("things").put("a", {"password": "hunter22"})
    reader = connect(direct.create_token("reader", ["read"]).token)
    writer = connect(direct.create_token("writer", ["write"], stores=["things"]).token)
    limited = connect(direct.create_token("limited", ["admin"], stores=["other"]).token)
    for refused in (
        lambda: reader.store("things").import_file(io.BytesIO(b"key\nb\n"), dry_run=True),
        lambda: reader.store("things").export(io.BytesIO(), secrets=True),
        lambda: reader.backup(io.BytesIO()),
        lambda: reader.check(),
        lambda: writer.store("things").export(io.BytesIO()),
        lambda: writer.store("other").import_file(io.BytesIO(b"key\nb\n"), dry_run=True),
        lambda: limited.store("things").export(io.BytesIO()),
        lambda: limited.backup(io.BytesIO()),
        lambda: limited.check(),
        lambda: connect().masked().store("things").export(io.BytesIO(), secrets=True),
    ):
        with pytest.raises(rowkeep.Forbidden):
            refused()
    writer.store("things").import_file(io.BytesIO(b"key,user\na,ann\n"), on_existing="merge")
    row = direct.store("things").get("a")
    assert (row.data, row.written_by.token) == ({"password": "hunter22", "user": "ann"}, "writer")


def test_options_and_problems_cross_every_interface(store, tmp_path):
    (file := tmp_path / "zählung.csv").write_text("Code;a=b\nx;1.234\nx;2\n")
    options = {"key": "code", "types": {"a=b": "integer"}, "decimal": ",", "delimiter": ";", "header_line": 1}
    with pytest.raises(rowkeep.Invalid, match=r"zählung\.csv has 1 problem") as caught:
        store.import_file(file, **options)
    assert lines_of(caught.value) == [3]
    file.write_text("Code;a=b\nx;1.234\n")
    assert store.import_file(file, **options).types == {"Code": "text", "a=b": "integer"}
    assert store.get("x").data["a=b"] == 1234
