import pytest

from tests.cli.running import said
from tests.programs import program
from tests.scripting import call, done


def test_readable_needs_the_sandbox(forge, model):
    model()
    assert forge("run", "go", "--readable", ".").failed_with(2, "Only the sandbox")


@pytest.mark.service
def test_readable_shows_a_folder_to_the_sandbox(forge, model, tmp_path_factory):
    program("bwrap")
    folder = tmp_path_factory.mktemp("toolchain")
    (folder / "version").write_text("seven point two", encoding="utf-8")
    server = model(call("shell", command=f"cat {folder}/version"), done())
    assert forge("run", "go", "--yes", "--workspace", "sandbox", "--readable", folder).code == 0
    assert "seven point two" in said(server.requests[1])
