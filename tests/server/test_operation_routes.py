import json

import pytest

from tests.server.support import bearer, problem

PUT = "/v1/stores/things/put"


def test_a_miss_and_an_unmet_condition_are_200_with_the_fields_of_a_hit(http):
    miss = http.post("/v1/stores/things/get", json={"key": "a"})
    first, second = (http.post(PUT, json={"key": "a", "data": n, "if_absent": True}) for n in (1, 2))
    assert (miss.status_code, miss.json()) == (200, {"found": False, "row": None})
    assert (second.status_code, second.json()["reason"], second.json()["row"]["data"]) == (200, "exists", 1)
    assert first.json().keys() == second.json().keys()


@pytest.mark.parametrize(
    "extra", [{"store": "other"}, {"op": "delete"}, {"store": None}, {"store": ["things"]}]
)
def test_a_body_cannot_override_the_url(http, owner, extra):
    assert problem(http.post(PUT, json={"key": "a", "data": 1} | extra)) == (400, "invalid")
    assert owner.list_stores() == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"key": "a", "data": ', "not valid JSON"),
        (b'{"key": "a", "data": NaN}', "not valid JSON"),
        (b'{"key": "\xff", "data": 1}', "not valid JSON"),
        (b"[1]", "JSON object"),
        (b"", "missing argument"),
        (b'{"key": "a", "data": 1, "tll": "1h"}', "unknown argument `tll`"),
        (b'{"key": "a", "data": 1, "if_absent": "yes"}', "if_absent"),
        (b'{"key": "a", "data": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested"),
    ],
    ids=range(8),
)
def test_a_bad_body_gets_its_cause_and_changes_nothing(http, owner, body, cause):
    response = http.post(PUT, content=body, headers={"content-type": "application/json"})
    assert problem(response) in [(400, "invalid"), (413, "too_large")]
    assert cause in response.json()["detail"]
    assert owner.list_stores() == []


def test_a_condition_in_the_query_is_refused_rather_than_ignored(http):
    assert problem(http.post(f"{PUT}?if_absent=true", json={"key": "a", "data": 1})) == (400, "invalid")


@pytest.mark.parametrize("start", [b"", b"\r\n ", b"\xef\xbb\xbf"])
def test_json_is_read_although_curl_calls_it_a_form(http, start):
    form = {"content-type": "application/x-www-form-urlencoded"}
    response = http.post(PUT, content=start + b'{"key": "a+b", "data": "x=1&y"}', headers=form)
    assert (response.json()["row"]["key"], response.json()["row"]["data"]) == ("a+b", "x=1&y")


@pytest.fixture(params=["urlencoded", "multipart"])
def post_form(request, http):
    def post(operation, **fields):
        path = f"/v1/stores/things/{operation}"
        if request.param == "urlencoded":
            return http.post(path, data=fields)
        lists = {name: value if isinstance(value, list) else [value] for name, value in fields.items()}
        return http.post(path, files=[(name, (None, each)) for name in lists for each in lists[name]])

    return post


def test_form_fields_are_typed_by_the_argument_that_they_fill(post_form):
    row = post_form("put", key="007", data='{"é": "1"}', ttl="90", tags=["1", "b"], if_absent="True").json()[
        "row"
    ]
    assert (row["key"], row["data"], row["tags"]) == ("007", {"é": "1"}, ["1", "b"])
    assert row["expires_at"]
    assert post_form("increment", key="007", field="n", by="2.5", max="10").json()["value"] == 2.5
    moment = "2030-01-01T00:00:00Z"
    assert post_form("advance", key="007", field="at", to=moment).json()["value"] == moment
    assert post_form("append", key="007", field="l", items="[1]").json()["row"]["data"]["l"] == [1]
    assert post_form("list", where='{"n": 2.5}', tags='["b"]', count="true").json()["total"] == 1
    assert post_form("get_many", keys="007").json()["results"][0]["found"]


@pytest.mark.parametrize(
    "fields",
    [{"data": "text"}, {"data": "1", "if_version": ""}, {"data": ["1", "2"]}, {"data": "1", "x": "1"}],
)
def test_a_bad_form_field_is_refused(post_form, fields):
    assert problem(post_form("put", key="a", **fields)) == (400, "invalid")


@pytest.mark.parametrize("kind", ["multipart/form-data", "multipart/form-data; boundary=b"])
def test_a_cut_off_multipart_form_is_refused(http, kind):
    body = b'--b\r\nContent-Disposition: form-data; name="all"\r\n\r\ntrue\r\n--b\r\nContent-Dis'
    response = http.post("/v1/stores/things/delete_where", content=body, headers={"content-type": kind})
    assert problem(response) == (400, "invalid")


@pytest.mark.parametrize("name", ["rowkeep-workflow", "idempotency-key", "if-match"])
def test_a_header_that_is_not_ascii_is_refused_rather_than_ignored(http, name):
    assert problem(http.put("/v1/stores/things/rows/a", json=1, headers={name: "é".encode()})) == (
        400,
        "invalid",
    )


def test_headers_name_the_writer(http):
    headers = {"rowkeep-workflow": "UTF-8''Caf%C3%A9%20%E2%98%95", "rowkeep-run": "100%25"}
    written_by = http.post(PUT, json={"key": "a", "data": 1}, headers=headers).json()["row"]["written_by"]
    assert written_by == {"workflow": "Café ☕", "run": "100%25", "token": "tests"}


def test_an_idempotency_key_in_a_header_applies_a_write_once(http):
    path, body = "/v1/stores/things/increment", {"key": "a", "field": "n"}
    replies = [http.post(path, json=body, headers={"idempotency-key": "k"}).json() for _ in range(2)]
    assert [(each["value"], each["replayed"]) for each in replies] == [(1, False), (1, True)]
    assert problem(http.post(path, json=body, headers={"idempotency-key": ""})) == (400, "invalid")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer rk_wrong", "Basic dTpw", b"Bearer \xff"])
@pytest.mark.parametrize(
    "route", ["POST /v1/list_stores", "GET /v1/stores", "GET /v1/stores/a/events", "GET /metrics"]
)
def test_a_missing_or_wrong_token_is_a_401(http, header, route):
    response = http.request(*route.split(), headers={"authorization": header})
    assert problem(response) == (401, "unauthorized")
    assert response.headers["www-authenticate"] == "Bearer"


def test_a_token_is_held_to_its_scopes_and_stores(http, owner):
    writer = bearer(owner.create_token("writer", ["write"], ["things"]).token)
    body = {"key": "a", "data": 1}
    assert http.post(PUT, json=body, headers=writer).json()["row"] is None
    assert problem(http.post("/v1/stores/other/put", json=body, headers=writer)) == (403, "forbidden")
    assert problem(http.get("/v1/stores/things/rows/a", headers=writer)) == (403, "forbidden")


def test_unknown_routes_and_methods_are_problems_and_never_redirects(http):
    for path in ("/v1/stores/", "/v1/stores/things/put/", "/v2"):
        assert problem(http.post(path)) == (404, "not_found")
    assert "increment" in http.post("/v1/stores/things/incr").json()["detail"]
    assert (problem(refusal := http.get(PUT)), refusal.headers["allow"]) == (
        (405, "method_not_allowed"),
        "POST",
    )
    assert http.put("/v1/stores").headers["allow"] == "GET, HEAD, POST"


def test_large_rows_pass_whole_in_both_directions(http):
    data = [f"é{n}" for n in range(300_000)]
    body = json.dumps({"key": "a", "data": data}).encode()
    pieces = (body[start : start + 5_000] for start in range(0, len(body), 5_000))
    assert http.post(PUT, content=pieces).json()["row"]["data"] == data
