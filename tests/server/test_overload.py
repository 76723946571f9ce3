from contextlib import ExitStack

import httpx2
import pytest

import rowkeep
from rowkeep.model import limits
from tests.server.support import bearer, eventually, metrics, open_requests, problem, raw_request
from tests.support.servers import running_server

PUT = "/v1/stores/things/put"
MEGABYTE = b" " * 2**20


@pytest.fixture
def alone(tmp_path):
    with running_server(tmp_path / "state.db") as server:
        yield server


def memory(server):
    return metrics(server)["process_resident_memory_bytes",] / 2**20


def test_an_idle_server_holds_under_120_megabytes(alone):
    assert memory(alone) * 2**20 < 120e6


def test_a_body_that_says_it_is_too_long_is_refused_before_it_is_sent(served):
    with raw_request(served, PUT, length=limits.REQUEST_BYTES + 1) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_body_that_never_ends_is_refused_at_the_limit(http):
    assert problem(http.post(PUT, content=iter(lambda: MEGABYTE, None))) == (413, "too_large")


def test_a_body_of_brackets_is_refused_without_being_built(alone):
    body = b'{"key": "a", "data": [' + b"[]," * 10_000_000 + b"1]}"
    before = memory(alone)
    response = httpx2.post(alone.url + PUT, content=body, headers=bearer(alone.token), timeout=90)
    assert problem(response) == (413, "too_large")
    assert memory(alone) < before + 100


def test_large_bodies_past_the_budget_get_a_503_while_small_ones_pass(alone):
    with httpx2.Client(base_url=alone.url, headers=bearer(alone.token), timeout=90) as http:
        body = b'{"key": "a", "data": 1}'
        with ExitStack() as stack:
            for _ in range(2):
                stack.enter_context(raw_request(alone, PUT, MEGABYTE * 31, limits.REQUEST_BYTES))
            eventually(lambda: open_requests(alone) == 2)
            refusal = eventually(lambda: (r := http.post(PUT, content=body + MEGABYTE * 8)).is_error and r)
            assert (problem(refusal), refusal.headers["retry-after"]) == ((503, "unavailable"), "1")
            assert http.post(PUT, content=body).is_success
        eventually(lambda: http.post(PUT, content=body + MEGABYTE * 8).is_success)


def test_readers_that_never_read_hold_bounded_memory_and_keep_nobody_out(alone):
    with rowkeep.open(alone.url, token=alone.token) as db, ExitStack() as stack:
        for key in "abcd":
            db.store("things").put(key, "x" * 4_000_000)
        for _ in range(40):  # 640 MB, if every reply were held
            connection = stack.enter_context(raw_request(alone, "/v1/stores/things/list"))
            assert connection.recv(12) in (b"HTTP/1.1 200", b"HTTP/1.1 503")
        assert memory(alone) < 350
        assert len(db.store("things").list().rows) == 4


def test_a_client_that_leaves_half_way_changes_nothing(served):
    with raw_request(served, "/v1/stores/half/delete_where", b'{"all": true}', 100_000):
        eventually(lambda: open_requests(served) == 1)
    eventually(lambda: open_requests(served) == 0)
    assert metrics(served)["rowkeep_requests_total", "delete_where", "2xx"] == 0


def test_a_client_that_stops_waiting_is_given_no_claim(served):
    with raw_request(served, "/v1/stores/jobs/claim", b'{"lease": "1h", "wait": 25}'):
        eventually(lambda: open_requests(served) == 1)
    eventually(lambda: open_requests(served) == 0)
    with rowkeep.open(served.url, token=served.token) as db:
        db.store("jobs").put("a", 1)
        assert db.store("jobs").claim("1h").claims[0].attempt == 1
