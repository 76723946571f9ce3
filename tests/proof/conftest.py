import pytest

import rowkeep
from tests.coordination.receiver import Receiver
from tests.integrations.programs import mcp_over_http
from tests.support.doors import Doors, client_of


@pytest.fixture(scope="module")
def receiver():
    with Receiver().start() as started:
        yield started


@pytest.fixture(scope="module")
def http(server):
    with client_of(server.url) as client:
        yield client


@pytest.fixture(scope="module")
def mcp_folder(backend, tmp_path_factory):
    return tmp_path_factory.mktemp("mcp")


@pytest.fixture(scope="module")
def doors(shared_target, secret_key, http, mcp_folder):
    env = {"ROWKEEP_SECRET_KEY": secret_key}
    with (
        rowkeep.open(shared_target, secret_key=secret_key) as db,
        mcp_over_http(mcp_folder, shared_target, "--allow-bulk-delete", env=env) as mcp_url,
    ):
        yield Doors(db.transport.engine, http, mcp_url)
