import io

import pytest

import rowkeep


@pytest.fixture
def local(tmp_path, clock, secret_key):
    with rowkeep.open(tmp_path / "local.db", clock=clock, secret_key=secret_key) as db:
        yield db


@pytest.fixture
def load(local):
    """Imports text or bytes into the store `things`, and returns the store's data by key."""

    def load(content, **options):
        store = local.store("things")
        load.summary = store.import_file(
            io.BytesIO(content.encode() if isinstance(content, str) else content), **options
        )
        return {row.key: row.data for row in store.scan()}

    return load


@pytest.fixture
def refusal(local, load):
    """The error with which an import fails, having written nothing."""

    def refusal(content, **options):
        before = local.list_stores()
        with pytest.raises(rowkeep.RowkeepError) as caught:
            load(content, **options)
        assert local.list_stores() == before
        return caught.value

    return refusal


@pytest.fixture
def with_secret():
    return {
        "type": "object",
        "properties": {
            "user": {"type": "string"},
            "password": {"type": "string", "minLength": 6, "sensitive": True},
            "pin": {"type": "integer", "sensitive": True},
        },
    }
