import json
from contextlib import ExitStack, contextmanager
from itertools import islice

import pytest

from rowkeep.model.values import MASK
from tests.server.support import bearer, eventually, open_requests, problem

EVENTS = "/v1/stores/things/events"


@pytest.fixture
def things(owner):
    owner.create_store("things", schema={"properties": {"pin": {"sensitive": True}}})
    return owner.store("things")


@contextmanager
def following(http, **options):
    with http.stream("GET", EVENTS, **options) as response:
        assert response.headers["content-type"] == "text/event-stream"
        yield (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def test_a_stream_starts_now_and_sees_another_process_write_and_a_row_expire(http, things):
    things.put("old", 0)
    with following(http) as changes:
        things.put("a\nb", "two\nlines", ttl="50ms")
        seen = [(each["type"], each["key"]) for each in islice(changes, 2)]
    assert seen == [("created", "a\nb"), ("expired", "a\nb")]


def test_a_client_that_reconnects_misses_nothing(http, owner, things):
    things.put("old", 0)
    with http.stream("GET", EVENTS) as response:
        last_id = next(line[4:] for line in response.iter_lines() if line.startswith("id: "))
    keys = [f"k{n}" for n in range(700)]
    owner.transaction([{"op": "put", "store": "things", "key": key, "data": 1} for key in keys])
    with following(http, params={"after": 0}, headers={"last-event-id": last_id}) as changes:
        assert [each["key"] for each in islice(changes, len(keys))] == keys


def test_streams_side_by_side_each_get_what_their_token_may_see(http, owner, things):
    scopes = [["history", "read", "secrets"], ["history", "read"], ["history"]]
    tokens = [owner.create_token(f"t{n}", each).token for n, each in enumerate(scopes)]
    with ExitStack() as stack:
        streams = [stack.enter_context(following(http, headers=bearer(token))) for token in tokens * 2]
        things.put("a", {"pin": "1234"})
        rows = [next(stream)["after"] for stream in streams]
    assert [row and row["data"]["pin"] for row in rows] == ["1234", MASK, None] * 2


def test_a_revoked_token_gets_no_further_change(http, owner, things):
    with following(http, headers=bearer(owner.create_token("gone", ["history", "read"]).token)) as changes:
        http.delete("/v1/tokens/gone")
        things.put("a", 1)
        assert [each.get("code") for each in changes] == ["unauthorized"]


def test_a_stream_that_cannot_start_gets_a_status(http, owner, things):
    assert problem(http.get(EVENTS, headers={"last-event-id": "999"})) == (410, "cursor_expired")
    assert problem(http.get(EVENTS, headers={"last-event-id": "x"})) == (400, "invalid")
    assert problem(http.get(EVENTS, headers=bearer(owner.create_token("r", ["read"]).token))) == (
        403,
        "forbidden",
    )


def test_a_stream_ends_when_its_client_leaves(http, served, things):
    with following(http):
        assert open_requests(served) >= 1
    eventually(lambda: open_requests(served) == 0)
