import re
import uuid

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rowkeep
from rowkeep.flows import load_flow
from rowkeep.model.errors import Invalid
from rowkeep.model.values import same
from tests.flows.building import assign, chain, completed, failed, node, save

PEOPLE = [{"name": "Bo", "age": 30}, {"name": "Al", "age": 9}, {"name": "Cy"}]
INPUT = {
    "n": 7,
    "price": 19.99,
    "digits": "12.50",
    "name": "Zoë",
    "none": None,
    "big": 2**70 + 1,
    "user": {"tags": ["a", "b"], "x-id": 1, "a b": 2, "pre\u0301nom": "É"},
    "chat": {"phone": "503-555-0100", "padded": " Hi There ", "people": PEOPLE, "json": '{"a":{"b":1}}'},
    "state": {"store": {"deep": [[1, [2]], [3]], "map": {"a": 1, "b": 2}, "at": 1718451000000}},
}
NEW_YEAR = 1893456000  # where the fake clock stands

RENDERED = [
    ("{{n}}", 7),
    ("{{ none }}", None),
    ("{{ user.tags }}", ["a", "b"]),
    ("{{ payload.user.tags.1 }}{{user.tags[0]}}", "ba"),
    ("{{user.x-id}} {{user['a b']}} {{user.pre\u0301nom}}", "1 2 É"),
    ("{{n}} {{none}}{{user.tags}}", '7 ["a","b"]'),
    ([{"deep": ["{{n}}"]}], [{"deep": [7]}]),
    ("{{ nope | default(0) }}", 0),
    ("{{ nope.x | trim | default([]) }}", []),
    ("{{ none | default(name) }}", "Zoë"),
    ('{{ nope | default("}}") }}', "}}"),
    ("{{ '{{n}}' }}", "{{n}}"),
    ("{{currentTimestamp}}", NEW_YEAR),
    ("{{timestamp}}", NEW_YEAR),
    ("{{currentTime}}", "2030-01-01T00:00:00.000Z"),
    ("@NowSecond", NEW_YEAR),
    ("@NowMillisecond", NEW_YEAR * 1000),
    ("@NowIso", "2030-01-01T00:00:00.000Z"),
    ("day_@Today_end", "day_2030-01-01_end"),
    ("@upper({{name}}) @lower('HI {{name}}')", "ZOË hi zoë"),
    ("@length({{user.tags}})", 2),
    ("@calc(0.1 + 0.2)", 0.3),
    ("@calc({{price}} * 100)", 1999),
    ("@calc({{digits}} * 2)", 25),
    ("@calc(big + 1)", 2**70 + 2),
    ("@calc(1 / 3 * 3)", 1),
    ("@calc(10 - 2 - 3 + 2 * (1 + 1) - 7 % 4)", 6),
    ("@calc(-2 ^ 2 + 2 ** 3 ** 2 + 2 ^ -1)", 508.5),
    ("@calc(@NowSecond + @length(name) * %state:store.map.b%)", NEW_YEAR + 6),
    ("%state:store.map%", {"a": 1, "b": 2}),
    ("%chat:people.1.age%", 9),
    ("%chat:no.such.0%", None),
    ("[%chat:nope|trim|toString%]", "[]"),
    ("%chat:people.1.age%%", "9%"),
    ("%chat:people.0.age|toString%", "30"),
    ("%chat:phone|parseInt%", 503),
    ("%chat:padded|parseInt%", None),
    ("%chat:people|length% %chat:nope|length%", "3 0"),
    ("%chat:padded|trim|toUpperCase%%chat:padded|toLowerCase%", "HI THERE hi there "),
    ('%chat:phone|split("-")|slice(1)|reverse%', ["0100", "555"]),
    ("%chat:phone|slice(-4)%", "0100"),
    ('%chat:phone|replace("-","")%', "503555-0100"),
    (r'%chat:phone|replace("(\d+)-","<$1|%$$>","g")%', "<503|%$><555|%$>0100"),
    (r'%chat:padded|replace("\b","|","g")%', " |Hi| |There| "),
    ('%chat:padded|replace("hi","[$&]","i")%', " [Hi] There "),
    ('%chat:people|sort("age")|column("name")|join(", ")%', "Al, Bo, Cy"),
    ("%state:store.deep|flatten%", [1, [2], 3]),
    ("%state:store.deep|flatten(9)%", [1, 2, 3]),
    ('%chat:json|jsonParse|get("a.b")%', 1),
    ('%state:store.map|pick("a","z")|toJson%', '{"a":1}'),
    ('%state:store.map|omit("a")|toJson(true)%', '{\n  "b": 2\n}'),
    ("%chat:people|typeof% %chat:phone|typeof% %chat:nope|typeof%", "object string undefined"),
    ("{{ 'é ?a=b' | encodeURI }}", "%C3%A9%20?a=b"),
    ("{{ '%C3%A9%20' | decodeURI }}", "é "),
    ("%state:store.at|formatDate%", "2024-06-15"),
    (
        '%state:store.at|formatDate("EEE d MMMM yy, h:mm a ZZ","America/Los_Angeles")%',
        "Sat 15 June 24, 4:30 AM -07:00",
    ),
    ("{{ '2025-06-15T10:30:00Z' | formatDate('iso', 'ist') }}", "2025-06-15T13:30:00.000+03:00"),
    ("%time:now%", "01-01-2030 00:00:00"),
    ('%time:now("x")%', f"{NEW_YEAR}000"),
    ('%time:now+90s("X")%', f"{NEW_YEAR + 90}"),
    ('%time:now-5d("yyyy-MM-dd","utc")%', "2029-12-27"),
    ("""%time:now-1d+2M+1y("yyyy-MM-dd'T'HH")%""", "2031-02-28T00"),
    ('%time:now+13w("HH:mm","Europe/Oslo")% %time:now+2184h("HH:mm","Europe/Oslo")%', "01:00 02:00"),
]


@pytest.mark.parametrize(("template", "expected"), RENDERED)
def test_a_template_renders_to_its_value(local, template, expected):
    value = completed(local, assign(out=template), given=INPUT).variables["out"]
    assert same(value, expected)
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    "text",
    [
        "joe@example.com",
        "bob@Today.com",
        "50% off, 10% more",
        "@joe",
        "hi @Ana (sales)",
        "a%2Fb:c%20",
        "{a} }}",
    ],
)
def test_plain_text_stays_as_it_is(local, text):
    assert completed(local, assign(out=text)).variables["out"] == text


def test_each_uuid_is_new(local):
    made = completed(local, assign(a="@Uuid", b="@Uuid")).variables
    assert uuid.UUID(made["a"]) != uuid.UUID(made["b"])


def test_the_input_wins_over_a_predefined_variable(local):
    assert completed(local, assign(out="{{timestamp}}"), given={"timestamp": "x"}).variables["out"] == "x"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ user.email }}", "user.email is missing"),
        ("@calc(nope + 1)", "nope is missing"),
        ("@calc({{name}} + 1)", "+ needs numbers, and got text"),
        ("@calc(1 / 0)", "divides by zero"),
        ("@calc(0 ^ -1)", "divides by zero"),
        ("@calc(9 ^ 9 ^ 9 ^ 9)", "past 100 digits"),
        ("@calc(10 ** 99999999999999999999999)", "past 100 digits"),
        ("{{ n | join }}", "join needs a list, and got a number"),
        ("{{ name | jsonParse }}", "jsonParse needs JSON"),
        ("{{ name | formatDate }}", "formatDate needs"),
        ("%time:now+99999y%", "outside the years"),
    ],
)
def test_a_template_that_cannot_be_rendered_fails_its_step(local, template, message):
    assert message in failed(local, assign(out=template), given=INPUT).message


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ n", "expected }} after `{{ n`"),
        ("{{ }}", "expected a name"),
        ("{{ n + 1 }}", "expected }}"),
        ("@calc(1 +)", "expected a value"),
        ("@calc(__import__('os'))", "unknown function '__import__'"),
        ("@clac(1)", "did you mean '@calc'?"),
        ("@NowSecnd", "did you mean '@NowSecond'?"),
        ("@upper(1, 2)", "@upper takes 1 argument"),
        ("%chat:x|hbTpl%", "unknown transformer 'hbTpl'"),
        ("%messages:latest(1)%", "unknown provider 'messages'"),
        ("%chat:x", "expected %"),
        ("%chat:x|split%", "split takes (separator: str)"),
        ('%chat:x|slice("a")%', "slice takes"),
        ('%chat:x|replace("(?=a)","")%', "not valid RE2"),
        ('%time:now("YYYY")%', "unknown date token 'YYYY'"),
        ('%time:now("x","../../etc")%', "unknown time zone"),
    ],
)
def test_a_bad_template_is_refused_when_the_flow_is_checked(template, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        load_flow(chain(assign(out=template)))


@pytest.mark.parametrize("text", ["{{secret}}", "@NowSecond", "@calc(9^9^9)", "%chat:pin%", "{{", "1) + (2"])
def test_input_that_looks_like_a_template_stays_text(local, text):
    result = completed(
        local,
        save({"copy": "{{text}}", "inside": "<{{text}}>"}, record="{{text}}"),
        node("fetch_data", group="g", record="{{copy}}"),
        assign(again="{{copy}}", bot="%chat:text%"),
        given={"text": text, "secret": "s", "chat": {"pin": "1234", "text": text}},
    )
    assert result.variables["again"] == result.variables["bot"] == text
    assert local.store("g").get(text).data == {"copy": text, "inside": f"<{text}>"}


def test_input_cannot_add_to_a_calculation(local):
    assert "needs numbers" in failed(local, assign(out="@calc({{a}} * 2)"), given={"a": "1 + 1"}).message


SIGNS = r"""{{ }} @calc( @upper( @Today %chat: %time:now %state:store % | ( ) [ ] , . ' " \ - ^ / ~= <"""
WORDS = "in not 0 1.5 1e999 n none big user people sort slice default replace formatDate toJson +1y é"
PIECES = [" ", *SIGNS.split(), *WORDS.split()]


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(["{}", "@calc({})", "{{{{ {} }}}}", "%chat:{}%"]),
    st.lists(st.sampled_from(PIECES), max_size=7),
)
def test_any_text_renders_or_gets_an_error_of_ours(local, frame, pieces):
    try:
        result = local.run_step(assign(out=frame.format("".join(pieces))), INPUT)
    except rowkeep.RowkeepError as error:
        assert error.details["path"] == "params.keys.out"
    else:
        assert ("out" in result.variables) == (result.error is None)
