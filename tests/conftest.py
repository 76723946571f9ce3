"""Fixtures that run one test on every database and through every Python interface."""

import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

import rowkeep
from rowkeep.engine.secret_key import generate_key
from tests.support.blocking import blocking
from tests.support.clock import FakeClock

SHARED = Path(__file__).parents[2] / "shared"
SECRET_KEY = generate_key()


@pytest.fixture(autouse=True, scope="session")
def _own_environment(tmp_path_factory):
    """Keeps the tests away from the developer's own database and keys."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("ROWKEEP_DB", "ROWKEEP_TOKEN", "ROWKEEP_SECRET_KEY", "ROWKEEP_WORKSPACE"):
            patch.delenv(name, raising=False)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        yield


@pytest.fixture(scope="session")
def suites():
    if not (SHARED / "suites").is_dir():
        pytest.skip("the public test suites are not beside the checkout")
    return SHARED / "suites"


@pytest.fixture(scope="session")
def postgres():
    """A throwaway cluster. `postgres.new_database()` gives the URL of an empty database in it."""
    from tests.support.postgres import running_cluster

    with running_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def backend(request):
    return request.param


def _new_target(backend, request, folder):
    return (
        str(folder / "state.db")
        if backend == "sqlite"
        else request.getfixturevalue("postgres").new_database()
    )


@pytest.fixture
def target(backend, request, tmp_path):
    """An empty database of this test's own. For sensitive fields, open it with `secret_key`."""
    return _new_target(backend, request, tmp_path)


@pytest.fixture(scope="session")
def secret_key():
    return SECRET_KEY


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture(scope="session")
def shared_target(backend, request, tmp_path_factory):
    """A database that tests share, each in its own workspace."""
    return _new_target(backend, request, tmp_path_factory.mktemp("shared"))


@pytest.fixture(scope="session")
def server(shared_target):
    """A real server on `shared_target`, with `url` and an admin `token` for the default workspace."""
    from tests.support.servers import running_server

    with running_server(shared_target, env={"ROWKEEP_SECRET_KEY": SECRET_KEY}) as running:
        yield running


@pytest.fixture
def workspace():
    return f"w{uuid.uuid4().hex[:12]}"


@pytest.fixture
def direct(shared_target, workspace):
    """A direct handle on the test's workspace."""
    with rowkeep.open(shared_target, workspace=workspace, secret_key=SECRET_KEY) as db:
        yield db


@pytest.fixture(params=["embedded", "embedded-async", "http", "http-async"])
def via(request):
    return request.param


@pytest.fixture
def connect(via, shared_target, workspace, direct, request):
    """Opens the test's workspace through `via`, with a token if one is given. Async handles look sync."""
    with ExitStack() as stack:

        def open_handle(token=None):
            where, options = shared_target, {"secret_key": SECRET_KEY}
            if via.startswith("http"):
                where, options = request.getfixturevalue("server").url, {}
                token = token or direct.create_token(f"tests-{uuid.uuid4().hex[:6]}", ["admin"]).token
            if via.endswith("async"):
                handle = rowkeep.open_async(where, token=token, workspace=workspace, **options)
                return stack.enter_context(blocking(handle))
            return stack.enter_context(rowkeep.open(where, token=token, workspace=workspace, **options))

        yield open_handle


@pytest.fixture
def db(connect):
    return connect()


@pytest.fixture
def store(db):
    return db.store("things")
