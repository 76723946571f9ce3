import httpx2
import pytest

import rowkeep
from tests.support.servers import running_server


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """One server on SQLite. The contract suite covers HTTP on both databases."""
    path = tmp_path_factory.mktemp("served") / "state.db"
    with running_server(path) as server:
        server.path = path
        yield server


@pytest.fixture
def owner(served, workspace):
    """A direct handle on the test's own workspace."""
    with rowkeep.open(served.path, workspace=workspace) as db:
        yield db


@pytest.fixture
def token(owner):
    return owner.create_token("tests", ["admin"]).token


@pytest.fixture
def http(served, token):
    with httpx2.Client(
        base_url=served.url, headers={"authorization": f"Bearer {token}"}, timeout=90
    ) as client:
        yield client
