import pytest

from forge.workspace import LocalWorkspace
from tests.workspaces import Kit


@pytest.fixture
def kit(tmp_path):
    """The coding tools, acting in `tmp_path`."""
    return Kit.on(LocalWorkspace(tmp_path), shell_timeout=60)
