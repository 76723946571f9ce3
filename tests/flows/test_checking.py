import json

import pytest

from rowkeep.flows import limits, load_flow
from rowkeep.model.errors import Invalid, TooLarge
from tests.flows.building import assign, chain

HEAD = """\
start_node: first
nodes:
  first:
    type: save_data
    params: {group: g, record: r, ttl: 5, keys: {a: 1}}
    on_complete: second
  second:
"""  # the node under test starts on line 8
CHANGE = "type: change_data\nparams:\n  keys:\n"
FUNC = "type: func\nfunc_type: system\n"

FAULTS = [
    ("type: save_dta", 8, "unknown type 'save_dta'; did you mean 'save_data'?"),
    ("params: {}", 7, "a node needs a type"),
    (FUNC + "func_id: request", 10, "unknown func_type/func_id 'system/request'"),
    (FUNC + "func_id: noop\non_complete: thrid", 11, "unknown node 'thrid'"),
    (FUNC + "func_id: noop\non_compelte: first", 11, "did you mean 'on_complete'?"),
    (FUNC + "func_id: noop\non_complete: first", 11, "endless loop"),
    (FUNC + "func_id: switchNode\nparams:\n  input: x\n  cases: {a: nowhere}", 13, "unknown node 'nowhere'"),
    (FUNC + "func_id: matchExpression\nparams: {expression: cuont > 0, count: 1}", 11, "uses 'cuont'"),
    (FUNC + "func_id: matchExpression\nparams: {expression: a = 1, a: 1}", 11, "expected an operator"),
    (CHANGE + "    a: 1\non_false: first", 12, "unknown key 'on_false'"),
    (CHANGE + "    a: 1\n  kyes: {}", 12, "unknown parameter 'kyes'"),
    (CHANGE + "    a: 1\n    b: [1, '@nope(1)']", 12, "keys.b.1: unknown function '@nope'"),
    (CHANGE + "    a: 1\n    a: 2", 12, "'a' is here twice; it is also on line 11"),
    (CHANGE + "    a: {{x}}", 11, "needs quotes"),
    (CHANGE + "    a: {{x}}-{{y}}", 11, "needs quotes"),
    (CHANGE + "    a: @forever", 11, "needs quotes"),
    (CHANGE + "    a: %chat:x%", 11, "needs quotes"),
    (CHANGE + "    a: 1e999", 11, "this number"),
    (CHANGE + "    a: !!python/object:os.system x", 11, "YAML tag"),
    (CHANGE + "    a: &a [*a]", 11, "the alias *a"),
    (CHANGE + '    a: "\\ud800"', 11, "not valid Unicode"),
    (CHANGE + "    a: \x00", 11, "U+0000"),
    (CHANGE + "\ta: 1", 11, "a tab or a no-break space"),
    (CHANGE + "    a:\xa01\n    b: 2", 11, "a tab or a no-break space"),
    (CHANGE + "    {a:\xa01}", 11, "a tab or a no-break space"),
    (CHANGE + "    a: b: c", 11, "not valid YAML"),
    ("type: save_data\nparams: {group: g, keys: {a: 1}}", 9, "missing parameters: record, ttl"),
    ("type: fetch_data\nparams:\n  record: r\n  group: my group", 11, "only letters, digits"),
    ("type: route_flow\nparams:\n  conditions:\n    - [1, '==', 1]", 11, "unknown operator '=='"),
    ("type: query_data\nparams: {group: g, where: {n: {$gtr: 1}}}", 9, "'$gtr' is not a filter operator"),
    ("type: set_fields\nparams:\n  fields:\n    a..b: 1", 11, "has an empty part"),
    ("type: for_each\nparams: {items: [1], do: first}", 9, "leads back to its own for_each"),
    ("type: operation\nparams: {op: run_flow, flow: x}", 9, "a flow cannot run a flow"),
    ("type: operation\nparams: {op: put, store: s, key: '{{k}}', data: 1, tll: 5}", 9, "parameter 'tll'"),
    ("type: operation\nparams: {op: put, store: s, key: k, data: 1, ttl: soon}", 9, "ttl must be a duration"),
]


@pytest.mark.parametrize(("second", "line", "cause"), FAULTS)
def test_a_bad_flow_gets_its_file_line_and_cause_before_any_step_runs(local, tmp_path, second, line, cause):
    path = tmp_path / "bad.yaml"
    path.write_text(HEAD + "".join(f"    {each}\n" for each in second.split("\n")))
    with pytest.raises(Invalid) as refusal:
        local.run_flow(path)
    assert refusal.value.message.startswith(f"bad.yaml:{line}: ")
    assert cause in refusal.value.message
    assert (refusal.value.details["file"], refusal.value.details["line"]) == ("bad.yaml", line)
    assert local.list_stores() == local.list_runs().runs == []


def test_every_interface_gets_the_position(db, tmp_path):
    (tmp_path / "bad.yaml").write_text(HEAD + "    type: nope\n")
    with pytest.raises(Invalid, match=r"^bad\.yaml:8: nodes\.second\.type: unknown type"):
        db.run_flow(tmp_path / "bad.yaml")
    with pytest.raises(Invalid, match=r"^flow: nodes\.a\.type: unknown type"):
        db.run_flow({"nodes": {"a": {"type": "nope"}}})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing\n", "is empty"),
        ("- a\n", "a flow must be an object"),
        ("title: x\n", "a flow needs nodes"),
        ("start_node: b\nnodes: {a: {type: notify, messages: hi}}\n", "unknown node 'b'"),
        ("startnode: a\nnodes: {a: {type: notify, messages: hi}}\n", "did you mean 'start_node'"),
        ("a: 1\n---\nb: 2\n", "a second starts here"),
        ("%YAML 1.9\n---\na: 1\n", "not valid YAML"),
        ('a: "\\UFFFFFFFF"\n', "not valid YAML"),
    ],
)
def test_a_text_that_is_no_flow_is_refused(text, cause):
    with pytest.raises(Invalid, match=cause):
        load_flow(text)


def _alias_bomb(first, link):
    return f"a0: &a0 {first}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {link.replace('_', f'*a{n}')}\n" for n in range(99)
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (_alias_bomb("[]", "[_, _, _, _, _, _, _, _, _]"), "aliases expanded"),
        (_alias_bomb("x" * 100_000, "[_, _]"), "aliases expanded"),
        (_alias_bomb("{a: 1}", "{<<: [_, _]}"), "aliases expanded"),
        (_alias_bomb("[]", "[_]"), "nested more than 64 deep"),
        ("a: " + "[" * 100_000, "nested more than 64 deep"),
        ("#" * (limits.FLOW_CHARACTERS + 1), "at most 262,144 characters"),
        (chain(assign(a="@calc(" + "(" * 5000)), "nested at most 32 deep"),
        (chain(assign(a="@calc(" + "1+" * 5000 + "1)")), "at most 200 terms"),
        (chain(assign(a="{{ a" + "|trim" * 5000 + "}}")), "at most 200 terms"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_flow_past_a_limit_is_refused(text, cause):
    with pytest.raises(TooLarge, match=cause):
        load_flow(text)


def _keys(db, text):
    return db.run_flow(f"nodes:\n  a:\n    type: change_data\n    params:\n      keys: {text}\n").variables


@pytest.mark.parametrize(
    "text",
    ["no", "on", "True", "~", "12:30", "2027-01-05", "01001", "+15035550100", "0x10", "1_000", ".inf", ".5"],
)
def test_other_spellings_than_those_of_json_are_text(local, text):
    assert _keys(local, f"{{v: {text}, {text}: 1}}") == {"v": text, text: 1}


def test_the_spellings_of_json_keep_their_types(local):
    read = _keys(local, "{v: [true, null, -1, 1.5, 1e3, 9007199254740993, '1', !!str 2]}")
    assert json.dumps(read["v"]) == '[true, null, -1, 1.5, 1000.0, 9007199254740993, "1", "2"]'


def test_anchors_and_merge_keys_work(local):
    assert _keys(local, "{a: &base {x: 1, y: 2}, b: {y: 3, <<: *base}}")["b"] == {"x": 1, "y": 3}


ACCENTED = """\
# Café
nodes:
  début:
    type: change_data
    params:
      keys:
        prénom: "Zoë 😀 {{ âge }}"
        lines: |
          é
          b
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_runs_the_same_however_it_was_saved(local, tmp_path, encoding, newline):
    (tmp_path / "été.yaml").write_text(ACCENTED, encoding=encoding, newline=newline)
    result = local.run_flow(tmp_path / "été.yaml", {"âge": 9})
    assert result.variables == {"âge": 9, "prénom": "Zoë 😀 9", "lines": "é\nb\n"}
    assert local.describe_run(result.run).workflow == "été"


def test_text_with_a_byte_order_mark_and_crlf_runs_through_every_interface(db):
    result = db.run_flow("\ufeff" + ACCENTED.replace("\n", "\r\n"), {"âge": 9})
    assert result.variables == {"âge": 9, "prénom": "Zoë 😀 9", "lines": "é\nb\n"}


def test_a_flow_may_be_json_with_tabs_and_escapes(local):
    assert local.run_flow(json.dumps(chain(assign(v="😀/é")), indent="\t")).variables == {"v": "😀/é"}


def test_a_flow_is_parsed_once_until_the_cache_is_full(monkeypatch):
    first = load_flow(ACCENTED)
    assert load_flow(ACCENTED, "other.yaml") is first
    assert load_flow(chain(assign(a=1))) is load_flow(chain(assign(a=1)))
    monkeypatch.setattr(limits, "CACHED_WEIGHT", 2000)
    for number in range(10):
        load_flow(f"{ACCENTED}# {number}")
    assert load_flow(ACCENTED) is not first


def test_changing_a_result_changes_no_later_run(local):
    flow = chain(assign(items=[1]))
    local.run_flow(flow).variables["items"].append(2)
    assert local.run_flow(flow).variables == {"items": [1]}
