"""Each operation, through each interface, with each scope, from another store and another workspace."""

from functools import partial

import pytest

from rowkeep.model.operations import OPERATIONS
from tests.server.support import bearer
from tests.support import matrix
from tests.support.doors import Answer, Doors, answer_to
from tests.support.examples import STORE, furnish


@pytest.fixture
def examples(direct, receiver):
    return furnish(direct, receiver.url)


def offered(examples, door):
    return {op: arguments for op, arguments in examples.items() if op in Doors.OFFERS[door]}


def test_the_matrix_has_every_operation_of_the_table(examples):
    assert matrix.NEEDS.keys() == examples.keys() == OPERATIONS.keys()


@pytest.mark.parametrize("holder", matrix.HOLDERS, ids=str)
@pytest.mark.parametrize("door", Doors.OFFERS)
def test_a_token_does_exactly_what_it_may(door, holder, doors, direct, shared_target, examples):
    send = partial(getattr(doors, door), holder.token(direct, shared_target))
    matrix.check(direct, holder, offered(examples, door), matrix.NEEDS, send)


# The routes that are not operations of the table, with the scopes that each needs.
OTHER_ROUTES = {
    "GET /v1/stores/{store}/events?after=0": {"history"},
    "GET /v1/stores/{store}/export": {"read"},
    "GET /v1/stores/{store}/export?format=csv": {"read"},
    "GET /v1/stores/{store}/export?secrets=true": {"read", "secrets"},
    "POST /v1/stores/{store}/import?format=csv&key=id": {"write"},
    "GET /v1/backup": {"admin"},
    "GET /v1/check": {"admin"},
    "POST /v1/restore": {"no token"},
    "GET /metrics": {"a token of the default workspace"},
}


def call_route(http, token, route, arguments):
    method, path = route.format(**arguments).split()
    content = b"id,n\nnew,1\n" if method == "POST" else None
    with http.stream(method, path, content=content, headers=bearer(token)) as response:
        if "events" in path and response.is_success:
            wanted = ("data:", ": idle")
            return Answer(None, next(line for line in response.iter_lines() if line.startswith(wanted)))
        response.read()
        return answer_to(response)


@pytest.mark.parametrize("holder", matrix.HOLDERS, ids=str)
@pytest.mark.usefixtures("examples")
def test_streams_files_and_metrics_follow_the_same_rules(holder, http, direct, shared_target):
    send = partial(call_route, http, holder.token(direct, shared_target))
    requests = {route: {"store": STORE} if "{store}" in route else {} for route in OTHER_ROUTES}
    matrix.check(direct, holder, requests, OTHER_ROUTES, send)
