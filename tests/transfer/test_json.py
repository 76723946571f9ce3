import json

import pytest

RECORDS = [{"id": 1, "zip": "007", "n": 9007199254740993}, {"id": "b", "nested": {"x": [None, True]}}]
LINES = "".join(json.dumps(each) + "\n" for each in RECORDS)
FORMS = {
    "list": json.dumps(RECORDS, indent=2),
    "lines": LINES,
    "lines from Windows": ("\n" + LINES.replace("\n", "\r\n\r\n")).encode("utf-16"),
    "list with a byte-order mark": json.dumps(RECORDS).encode("utf-8-sig"),
    "as jq prints them": "\n".join(json.dumps(each, indent=2) for each in RECORDS),
    "wrapped": json.dumps({"total": 2, "items": RECORDS}),
    "by key": json.dumps({"1": RECORDS[0], "b": RECORDS[1]}, indent=1),
}


@pytest.mark.parametrize("form", FORMS)
def test_records_import_from_each_usual_shape(load, form):
    assert load(FORMS[form]) == {"1": RECORDS[0], "b": RECORDS[1]}


def test_a_list_is_read_even_from_a_file_named_as_json_lines(local, tmp_path):
    (file := tmp_path / "things.jsonl").write_text(FORMS["list"])
    assert local.store("things").import_file(file).created == 2


def test_a_lone_record_is_one_row(load):
    assert load('{"key": "a", "n": 1}') == {"a": {"n": 1}}


def test_an_object_of_values_keeps_them_all(load):
    values = {"cursor": 17, "seen": [{"id": 1}], "token": None}
    assert load(json.dumps(values)) == values


def test_the_key_field_is_found_in_any_letter_case(load):
    assert list(load('[{"Email": "a@example.com", "id": 1}]', key="email")) == ["a@example.com"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[\n{"id": 1},\n{"id": 1}\n]', "line 3: duplicate key '1', first used on line 2"),
        ('{\n"a": 1,\n"a": 2\n}', "line 3: duplicate key 'a'"),
        ('[\n{"id": 1},\n{"id": 2,\n "n": }]', "line 4: not valid JSON"),
        ('[{"id": 1}\n', "not valid JSON"),
        ('[{"id": 1}] x', "more after the end"),
        ('[{"id": 1, "n": NaN}]', "which JSON cannot hold"),
        ('[{"id": 1, "n": "\\ud800"}]', "not JSON"),
        ('[{"id": 1, "n": 1, "n": 2}]', "two fields of one name"),
        ('[{"name": "x"}]', "name the key with --key; the file has 'name'"),
        ("[1]", "expected an object"),
        ("[" * 100_000, "nested"),
        ('{"id": 1}\n{"id": 2\n{"id": 3}\n', "line 2: the line is not valid JSON"),
        ('{"id": 1}\n{"n": 2}\n', "line 2: the key (id) is blank"),
        ('{"id": 1}\n{"id": true}\n', "line 2: key must be text"),
        ('{"key": "a", "data": 1, "expires_at": "soon"}', "expires_at"),
        ('{"key": "a", "data": 1}\n{"key": "b", "n": 1}', "line 2: exported rows"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_json_gets_a_message_naming_the_cause(refusal, content, cause):
    assert cause in refusal(content).message
