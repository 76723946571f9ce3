import pytest

import rowkeep


@pytest.fixture
def local(tmp_path, clock, secret_key):
    """A SQLite database on the fake clock, for what does not depend on the database or the interface."""
    with rowkeep.open(str(tmp_path / "flows.db"), clock=clock, secret_key=secret_key) as db:
        yield db


@pytest.fixture
def timed(shared_target, workspace, clock, secret_key):
    """Each database on the fake clock."""
    with rowkeep.open(shared_target, workspace=workspace, clock=clock, secret_key=secret_key) as db:
        yield db
