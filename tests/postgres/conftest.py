import pytest


@pytest.fixture
def url(postgres):
    """An empty PostgreSQL database of this test's own."""
    return postgres.new_database()
