import pytest

from tests.batch.driving import forge_processes
from tests.batch.temporal_server import running_temporal
from tests.postgres_server import postgres_server, postgres_url  # noqa: F401
from tests.programs import program


@pytest.fixture
def tasks(tmp_path):
    return tmp_path / "tasks.jsonl"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "results.jsonl"


@pytest.fixture
def start(tmp_path):
    with forge_processes(tmp_path) as start:
        yield start


@pytest.fixture(scope="module")
def temporal():
    with running_temporal(program("temporal")) as address:
        yield address
