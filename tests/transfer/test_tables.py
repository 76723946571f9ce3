"""Tables as people and spreadsheets save them."""

import json
from datetime import UTC, date, datetime

import pytest

from tests.transfer.workbooks import ZipCode, workbook

CLEAN = "id,name,zip,fee,active\nA1,Zoë,01001,12.5,true\nB2,José,97201,-3,false\n"
EUROPEAN = CLEAN.replace(",", ";").replace("12.5", "12,5")
ROWS = {
    "A1": {"id": "A1", "name": "Zoë", "zip": "01001", "fee": 12.5, "active": True},
    "B2": {"id": "B2", "name": "José", "zip": "97201", "fee": -3, "active": False},
}
CELLS = [list(ROWS["A1"]), *(list(each.values()) for each in ROWS.values())]
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas between tabs": EUROPEAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + EUROPEAN,
    "spaces after commas": CLEAN.replace(",", ", "),
    "capital booleans": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "title": "Fees, by county\n\n" + EUROPEAN,
    "padded title": "Fees,,,,\nExported:,2027-01-05,,,\n,,,,\n" + CLEAN,
    "details just above": "Exported:,today,by,Ann,\n" + CLEAN,
    "group names": "Who,,,What,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nB2", "\n\n  \nB2") + ",,,,\n,,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("\nB2", "\nid,name,zip,fee,active\nB2"),
    "xlsx": workbook(Fees=CELLS),
    "xlsx with a title": workbook(
        Notes=[["Read me"]], Fees=[[], ["Fees"], [], *([None, *row] for row in CELLS)]
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_it_is_really_saved_imports_like_a_clean_one(load, form):
    assert json.dumps(load(SAVED[form])) == json.dumps(ROWS)


def test_csv_spectrum_passes(suites, local):
    files = sorted((suites / "csv-spectrum/csvs").glob("*.csv"))
    assert len(files) >= 11
    for file in files:
        expected = json.loads((suites / f"csv-spectrum/json/{file.stem}.json").read_bytes())
        store = local.store(file.stem)
        local.create_store(
            file.stem, schema={"properties": {name: {"type": "string"} for name in expected[0]}}
        )
        store.import_file(file)
        assert [row.data for row in sorted(store.scan(), key=lambda row: row.version)] == expected, file.name


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "9007199254740993"], [1, -2, 9007199254740993]),
        (["1.5", "2", "3.0"], [1.5, 2, 3.0]),
        (['"[1,2]"', '"{""a"":null}"'], [[1, 2], {"a": None}]),
        *(
            ([odd, "1"], [odd, "1"])
            for odd in ("007", "1.10", "+49", "1e3", "-0", " 1", "NaN", "1_0", "٣", "true")
        ),
        (["0.1234567890123456789"], ["0.1234567890123456789"]),
        (['"1,2"', '"3,4"'], ["1,2", "3,4"]),
        (["null", "yes"], ["null", "yes"]),
    ],
)
def test_a_column_changes_type_only_if_every_cell_converts_back(load, cells, values):
    found = load("key,value\n" + "".join(f"k{n},{cell}\n" for n, cell in enumerate(cells)))
    assert json.dumps([each["value"] for each in found.values()]) == json.dumps(values)


def test_one_late_cell_keeps_a_column_as_text_and_the_summary_names_it(load):
    found = load("key,zip,n\n" + "".join(f"k{n},{10000 + n},{n}\n" for n in range(2500)) + "last,01001,\n")
    assert (found["k0"], found["last"]) == ({"zip": "10000", "n": 0}, {"zip": "01001"})
    assert load.summary.types == {"zip": "text", "n": "number"}
    assert "'01001' on line 2502" in load.summary.notes[0]


def test_a_field_that_the_store_holds_as_text_stays_text(load):
    load("key,zip\na,01001\n")
    assert load("key,zip\nb,97201\n")["b"] == {"zip": "97201"}


@pytest.mark.parametrize(
    ("cell", "number"),
    [("12,50", 12.5), ("1.234,5", 1234.5), ("1\xa0234,5", 1234.5), ("1,234.5", 1234.5), ("1'234.5", 1234.5),
     ("1.234.567", 1234567), ("−3", -3), (" +007 ", 7), ("1.5E+03", 1500.0), ("1,234", 1.234)],
)  # fmt: skip
def test_a_column_typed_as_numbers_takes_their_usual_spellings(load, cell, number):
    assert load(f"key;Fee\na;{cell}\n", types={"fee": "number"}) == {"a": {"Fee": number}}


@pytest.mark.parametrize(
    ("text", "types"), [("key;n\na;1.234\n", {}), ('key,n\na,"1,234"\n', {"n": "number"})]
)
def test_a_number_that_reads_two_ways_needs_the_decimal_mark(load, refusal, text, types):
    assert "line 2" in (message := refusal(text, types=types).message)
    assert "--decimal" in message
    marks = {mark: load(text, types={"n": "number"}, decimal=mark)["a"]["n"] for mark in ".,"}
    assert sorted(marks.values()) == [1.234, 1234]


def test_another_column_can_settle_the_decimal_mark(load):
    assert load("key;n;fee\na;1.234;0,5\n", types={"n": "integer"}) == {"a": {"n": 1234, "fee": 0.5}}


def test_a_comma_in_every_row_does_not_outvote_semicolons(load):
    assert load("id;fee, EUR\na;1,5\nb;2,5\n")["a"] == {"id": "a", "fee, EUR": 1.5}


def test_the_schema_types_cells_and_spells_column_names(local, load):
    properties = {
        "zip": {"type": "string"},
        "fee_cents": {"$ref": "#/$defs/cents"},
        "paid": {"type": "boolean"},
        "state": {"enum": ["open", "closed"]},
        "due": {"type": ["number", "null"]},
        "items": {"type": "array"},
    }
    schema = {"properties": properties, "required": ["due"], "additionalProperties": False}
    local.create_store("things", schema=schema | {"$defs": {"cents": {"type": "integer"}}})
    found = load('FIPS,Zip,Fee Cents,paid,state,due,items\n01001,97201,76.00,Yes,,,"[1, 2]"\n', key="fips")
    assert found == {"01001": {"zip": "97201", "fee_cents": 76, "paid": True, "due": None, "items": [1, 2]}}


def test_an_n8n_data_table_keeps_its_creation_times_and_the_default_ttl(local, load, clock):
    local.create_store("things", default_ttl="1h")
    load(
        "id,email,n,createdAt,updatedAt\n1,a@example.com,5,2025-10-01T08:00:00.000Z,2025-10-02T08:00:00.000Z\n"
    )
    row = local.store("things").get("1")
    assert (row.data["email"], row.data["n"]) == ("a@example.com", 5)
    assert row.created_at == datetime(2025, 10, 1, 8, tzinfo=UTC)
    assert (row.expires_at - clock()).total_seconds() == 3600


def test_columns_named_as_n8n_names_them_may_hold_anything(load):
    assert load("id,n,createdAt,updatedAt\n1,5,yesterday,\n")["1"]["createdAt"] == "yesterday"


def test_a_workbook_gives_dates_and_numbers_as_excel_shows_them(load):
    found = load(workbook(One=[["key", "day", "sum"], [41051, date(2024, 3, 15), 0.1 + 0.2]]))
    assert found == {"41051": {"day": "2024-03-15", "sum": 0.3}}


def test_a_workbook_keeps_the_leading_zeros_that_it_shows(load):
    found = load(workbook(One=[[], [None, "key", "zip", "n"], [None, ZipCode(7), ZipCode(1001), 1]]))
    assert found == {"00007": {"zip": "01001", "n": 1}}


def test_a_workbook_with_two_tables_needs_a_sheet(load, refusal):
    book = workbook(Old=[["key", "n"], ["a", 1]], New=[["key", "n"], ["a", 2]])
    assert "--sheet" in refusal(book).message
    assert load(book, sheet="new") == {"a": {"n": 2}}


def test_the_first_accent_may_come_late_in_a_file(load):
    text = "key,name\n" + "".join(f"k{n},{'x' * 100}\n" for n in range(2000)) + "last,José\n"
    assert load(text.encode("cp1252"))["last"] == {"name": "José"}


def test_another_encoding_must_be_named(load, refusal):
    content = "key,name\na,Привет мир\n".encode("cp1251")
    assert "--encoding" in refusal(content).message
    assert load(content, encoding="cp1251") == {"a": {"name": "Привет мир"}}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "the file is empty"),
        ('key,a\nk,1\nl,"open\nm,3\n', {}, "line 3: a quote opens here"),
        ('key,a\nk,"two\nlines"\nl,1,2\n', {}, "line 4: the row has 3 cells"),
        ("key,a,b\nk,1,2\nl,1", {}, "line 3: the row has only 2"),
        ("key,a,a\nk,1,2\n", {}, "two columns are named 'a'"),
        ("key,,b\nk,1,2\n", {}, "line 2: column 2 holds data"),
        ("41051,76\n41067,80\n", {}, "add a row of column names"),
        ("name,fee\nann,1\nbob,2\nTotal,3\n", {}, "line 4: this looks like a row of totals"),
        ("key,a\nk,1\n", {"key": "nope"}, "there is no 'nope'; the file has 'key', 'a'"),
        ("key,a\nk,1\n", {"types": {"b": "number"}}, "--type names 'b'"),
        ("key,a\nk,n/a\n", {"types": {"a": "number"}}, "line 2: 'n/a' in 'a' is not a number"),
        ("key,a\nk,1.5\n", {"types": {"a": "integer"}}, "not a whole number"),
        (b"key,a\nk,1\nl,\xe9\n", {"encoding": "utf-8"}, "line 3: this is not utf-8"),
        ("key,a\n", {"encoding": "hex"}, "no text encoding 'hex'"),
        ("key,a\n", {"colour": "red"}, "unknown option `colour`"),
        (workbook(One='<row><c r="AZ1048576"><v>1</v></c></row>'), {}, "clear any stray cell"),
        (b"PK\x03\x04 and no more", {}, "not a readable xlsx"),
        (workbook(One=[[], [], ["key", "n"], ["a", 1], ["a", 2]]), {}, "line 5: duplicate key 'a'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_a_message_naming_the_cause(refusal, content, options, cause):
    assert cause in refusal(content, **options).message


@pytest.mark.parametrize("above", ["Exported:,today\n\n", "Fees\nExported:,today\n,\n"])
def test_details_above_a_table_may_be_as_wide_as_it(load, above):
    assert load(above + "key,n\na,1\n") == {"a": {"n": 1}}


def test_a_given_header_line_takes_every_row_below_it(load):
    found = load("a,b\nname,2024\nann,1\nTotal,1\n", header_line=2)
    assert found == {"Total": {"name": "Total", "2024": 1}, "ann": {"name": "ann", "2024": 1}}
