from urllib.parse import quote

import pytest

from tests.server.support import problem

ROWS = "/v1/stores/things/rows"
ROW = f"{ROWS}/a"


def test_a_row_is_created_read_merged_and_deleted(http):
    assert http.put(f"{ROW}?ttl=1h&tag=x&tag=y", json={"a": 1, "b": 1}).status_code == 201
    assert http.patch(f"{ROW}?unset=b", json={"c": 2}).status_code == 200
    row = http.get(ROW).json()
    assert (row["data"], row["tags"], bool(row["expires_at"])) == ({"a": 1, "c": 2}, ["x", "y"], True)
    assert http.delete(ROW).json()["row"] == row
    assert problem(http.get(ROW)) == problem(http.delete(ROW)) == (404, "not_found")


@pytest.mark.parametrize("path", [ROW, ROWS, "/v1/stores/things", "/v1/stores/things/events"])
def test_reading_an_unknown_store_is_a_404(http, path):
    assert problem(http.get(path)) == (404, "store_not_found")


def test_awkward_keys_stay_distinct(http, owner):
    keys = ["a", "a\n", "a/b", "a%2Fb", "a/", "/", "..", "a+b@example.com", "https://e.com/?q=1#x", "客户/😀"]
    urls = [f"{ROWS}/{quote(key, safe='').replace('.', '%2E')}" for key in keys]
    assert [http.put(url, json=key).status_code for url, key in zip(urls, keys, strict=True)] == [201] * len(
        keys
    )
    assert [http.get(url).json()["data"] for url in urls] == keys
    assert [row.data for row in owner.store("things").get_many(keys)] == keys
    assert http.get(f"{ROWS}/a/b").json()["key"] == "a/b"
    assert problem(http.get(f"{ROWS}/%FF")) == problem(http.get(f"{ROWS}/")) == (400, "invalid")


def test_if_match_catches_a_lost_update(http):
    first = http.put(ROW, json=1).headers["etag"]
    second = http.put(ROW, json=2, headers={"if-match": first}).headers["etag"]
    for method in ("PUT", "PATCH", "DELETE", "GET"):
        refusal = http.request(method, ROW, json=3, headers={"if-match": first})
        assert problem(refusal) == (412, "precondition_failed")
    current = http.get(ROW)
    assert (current.json()["data"], current.headers["etag"]) == (2, second)


def test_stars_ask_whether_the_row_exists(http):
    statuses = [
        http.put(ROW, json=1, headers={header: "*"}).status_code
        for header in ("if-match", "if-none-match", "if-none-match", "if-match")
    ]
    assert statuses == [412, 201, 412, 200]


@pytest.mark.parametrize(
    "headers", [{"if-match": ""}, {"if-match": '""'}, {"if-match": '"1", "2"'}, {"if-none-match": '"7"'}]
)
def test_a_condition_that_cannot_be_honoured_is_refused(http, headers):
    http.put(ROW, json=1)
    assert problem(http.put(ROW, json=2, headers=headers)) == (400, "invalid")


def test_an_unchanged_row_is_not_sent_again(http):
    tag = http.put(ROW, json=1).headers["etag"]
    unchanged = http.get(ROW, headers={"if-none-match": f'"99", W/{tag}'})
    assert (unchanged.status_code, unchanged.content, unchanged.headers["etag"]) == (304, b"", tag)
    http.put(ROW, json=2)
    assert http.get(ROW, headers={"if-none-match": tag}).json()["data"] == 2


@pytest.mark.parametrize("query", ["key=b", "store=other", "data=2", "tll=1h", "ttl=0", "ttl=%FF"])
def test_a_query_cannot_override_the_url_or_be_misspelt(http, query):
    assert problem(http.put(f"{ROW}?{query}", json=1)) == (400, "invalid")


def test_rows_are_filtered_and_paged_by_the_query(http):
    for n in range(5):
        http.put(f"{ROWS}/{n}?tag=t", json={"n": n})
    query = {"where": '{"n": {"$gte": 2}}', "tag": "t", "sort": "-n", "limit": 2}
    first = http.get(ROWS, params=query).json()
    second = http.get(ROWS, params=query | {"cursor": first["cursor"]}).json()
    assert [row["key"] for row in first["rows"] + second["rows"]] == ["4", "3", "2"]


def test_stores_and_tokens_are_resources(http):
    assert http.post("/v1/stores", json={"slug": "things"}).status_code == 201
    assert http.patch("/v1/stores/things", json={"row_cap": 5}).json()["row_cap"] == 5
    assert [store["slug"] for store in http.get("/v1/stores").json()["stores"]] == ["things"]
    assert http.delete("/v1/stores/things").json()["applied"]
    assert http.post("/v1/tokens", json={"name": "a/b", "scopes": ["read"]}).status_code == 201
    assert http.delete("/v1/tokens/a%2Fb").json()["applied"]
    assert [token["name"] for token in http.get("/v1/tokens").json()["tokens"]] == ["tests"]


def test_webhooks_are_resources(http, served):
    http.put(ROW, json=1)
    made = http.post("/v1/webhooks", json={"store": "things", "url": f"{served.url}/nowhere"}).json()
    assert [each["id"] for each in http.get("/v1/webhooks").json()["webhooks"]] == [made["id"]]
    assert http.post(f"/v1/webhooks/{made['id']}/resume").json()["state"] == "active"
    assert http.delete(f"/v1/webhooks/{made['id']}").json()["applied"]


def test_a_run_is_listed_and_undone(http):
    http.put(ROW, json=1, headers={"rowkeep-run": "jobs/7"})
    assert [run["run"] for run in http.get("/v1/runs").json()["runs"]] == ["jobs/7"]
    assert http.get("/v1/runs/jobs%2F7").json()["stores"] == ["things"]
    assert [change["key"] for change in http.get("/v1/runs/jobs%2F7/changes").json()["changes"]] == ["a"]
    assert http.post("/v1/runs/jobs%2F7/undo?dry_run=true").json()["restored"]
    assert http.get(ROW).status_code == 200
    assert http.post("/v1/runs/jobs%2F7/undo").json()["restored"]
    assert http.get(ROW).status_code == 404
