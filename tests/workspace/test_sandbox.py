import asyncio
import socket

import pytest

from forge.errors import ConfigError
from forge.workspace import SandboxWorkspace
from tests.programs import program
from tests.workspaces import eventually, is_running, lay_out, snapshot


@pytest.fixture
def bwrap():
    program("bwrap")


@pytest.mark.service
@pytest.mark.usefixtures("bwrap")
async def test_only_the_root_is_writable(root, tmp_path):
    lay_out(tmp_path, {"tools/kept": "x"})
    sandbox = SandboxWorkspace(root, readable=[tmp_path / "tools"])
    writable = "for d in . / /usr /etc ../tools; do [ -w $d ] && echo $d; done; cat ../tools/kept"
    assert (await sandbox.run(writable)).output == ".\nx"
    await sandbox.run("echo > inside; echo > ../beside; echo > ../tools/kept")
    assert snapshot(tmp_path) == {f"{root.name}/inside": b"\n", "tools/kept": b"x"}


@pytest.mark.service
@pytest.mark.usefixtures("bwrap")
async def test_home_and_secrets_are_out_of_sight(tmp_path, monkeypatch):
    lay_out(tmp_path, {"home/private": "x", "home/project/a": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MY_TOKEN", "made-up-value")
    sandbox = SandboxWorkspace(tmp_path / "home/project")
    assert (await sandbox.run("ls ..; echo $HOME")).output == "project\n/tmp\n"
    assert "made-up-value" not in (await sandbox.run("cat /proc/*/environ")).output


@pytest.mark.service
@pytest.mark.usefixtures("bwrap")
async def test_there_is_no_network(root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ended = await SandboxWorkspace(root).run(f": </dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert "refused" in ended.output


@pytest.mark.service
@pytest.mark.usefixtures("bwrap")
async def test_a_child_in_a_session_of_its_own_ends_too(root, nap):
    running = asyncio.create_task(SandboxWorkspace(root).run(f"setsid sleep {nap} & wait"))
    await eventually(lambda: is_running("sleep", nap))
    running.cancel()
    await eventually(lambda: not is_running("sleep", nap))
    assert await asyncio.wait([running]) and running.cancelled()


async def test_a_sandbox_that_cannot_start_runs_nothing(root, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match="bwrap is not installed"):
        await SandboxWorkspace(root).run(": > made")
    lay_out(tmp_path, {"bwrap": "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1"})
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(ConfigError, match="no namespaces"):
        await SandboxWorkspace(root).write("made", b"")
    assert snapshot(root) == {}


def test_the_root_may_not_hold_the_home_directory(root, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    with pytest.raises(ConfigError, match="home directory"):
        SandboxWorkspace(root)
