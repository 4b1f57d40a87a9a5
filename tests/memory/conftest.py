import pytest

from tests.postgres_server import postgres_server, postgres_url  # noqa: F401


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


@pytest.fixture(params=["path", pytest.param("postgres_url", marks=pytest.mark.service)])
def location(request):
    """An empty history of each kind."""
    return request.getfixturevalue(request.param)
