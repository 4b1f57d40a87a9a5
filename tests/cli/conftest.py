import io
import sys
from contextlib import ExitStack

import pytest

from forge.cli import main
from forge.cli.setup.config import save_model_settings, save_setting
from tests.cli.running import Ran
from tests.model_server import ModelServer


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory."""
    (tmp_path / "calc.py").write_text("def add(a, b):\n    return a - b\n", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def model(project):
    """Starts a server that plays the replies, and makes it the model in the settings."""
    with ExitStack() as stack:

        def start(*replies, name="compat:m", **options):
            server = stack.enter_context(ModelServer(replies, **options))
            save_setting("model", name)
            save_model_settings(name, base_url=server.url)
            return server

        yield start


@pytest.fixture
def forge(project, capsys, monkeypatch):
    """Runs the command in this process, with no terminal."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), encoding="utf-8"))
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Ran(ended.value.code, *capsys.readouterr())

    return run
