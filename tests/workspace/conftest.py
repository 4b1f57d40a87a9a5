import os
import random
import shutil
import socket
import subprocess
import time

import pytest

from forge.workspace import LocalWorkspace, RemoteWorkspace, SandboxWorkspace
from tests.programs import program

# They take the arguments that the real programs take, and run the command on this machine.
STAND_INS = {
    "docker": 'while [ "$1" != box ]; do shift; done; shift',
    "kubectl": 'while [ "$1" != -- ]; do shift; done; shift',
}


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "my project's"
    folder.mkdir()
    return folder


@pytest.fixture
def nap():
    """A length of sleep by which this test's process can be told from all others."""
    return f"100.{random.SystemRandom().randrange(10**9)}"


@pytest.fixture
def stand_ins(tmp_path_factory, monkeypatch):
    """Puts a docker and a kubectl first on the PATH. Gives the file where they log arguments."""
    folder = tmp_path_factory.mktemp("bin")
    for name, skip in STAND_INS.items():
        script = f'#!/bin/sh\necho {name} "$@" >{folder}/log\n{skip}\nexec "$@"\n'
        (folder / name).write_text(script, encoding="utf-8")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return folder / "log"


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """A real sshd on loopback. Gives its address, and the options that log in to it."""
    daemon = program(shutil.which("sshd") or "/usr/sbin/sshd")
    folder = tmp_path_factory.mktemp("sshd")
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [
        f"ListenAddress=127.0.0.1:{port}",
        f"HostKey={folder}/host",
        f"AuthorizedKeysFile={folder}/user.pub",
        f"SetEnv=HOME={folder} FAR_API_KEY=far-secret",
        *("PidFile=none", "StrictModes=no", "PasswordAuthentication=no", "PermitUserRC=no"),
    ]
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    server = subprocess.Popen([daemon, "-Df", "/dev/null", *(f"-o{s}" for s in settings)])
    try:
        while not _listens(port):
            assert server.poll() is None, "sshd did not start"
            time.sleep(0.05)
        options = ["-F", "/dev/null", "-i", f"{folder}/user", "-oIdentitiesOnly=yes"]
        options += ["-oIdentityAgent=none", f"-oUserKnownHostsFile={folder}/known"]
        yield f"ssh://127.0.0.1:{port}", [*options, "-oStrictHostKeyChecking=accept-new"]
    finally:
        server.terminate()
        server.wait()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(
    params=[
        "local",
        pytest.param("sandbox", marks=pytest.mark.service),
        pytest.param("ssh", marks=pytest.mark.service),
        pytest.param("docker", marks=pytest.mark.slow),
        pytest.param("k8s", marks=pytest.mark.slow),
    ]
)
def kind(request):
    return request.param


@pytest.fixture
async def connect(kind, request):
    """Makes workspaces of each kind in turn, and closes them."""
    made = []

    def make(root, **options):
        if kind == "local":
            made.append(LocalWorkspace(root, **options))
        elif kind == "sandbox":
            program("bwrap")
            made.append(SandboxWorkspace(root, **options))
        elif kind == "ssh":
            address, login = request.getfixturevalue("sshd")
            made.append(RemoteWorkspace(f"{address}{root}", options=login, **options))
        else:
            request.getfixturevalue("stand_ins")
            made.append(RemoteWorkspace(f"{kind}://box{root}", **options))
        return made[-1]

    yield make
    for workspace in made:
        await workspace.aclose()


@pytest.fixture
def workspace(connect, root):
    return connect(root)
