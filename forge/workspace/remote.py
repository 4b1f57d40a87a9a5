"""A folder on another machine or in a container, reached through ssh, docker or kubectl."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from forge._support.threads import in_thread
from forge.errors import ConfigError
from forge.workspace.programs import find_program
from forge.workspace.secrets import allowed_names
from forge.workspace.shell_host import Launcher, ShellHost
from forge.workspace.workspace import Workspace

FORMS = (
    "ssh://[user@]host[:port][/folder], docker://[user@]container[/folder] or "
    "k8s://pod[/folder][?namespace=N&container=C&context=X]"
)

# No part may begin with "-", which the program would take for an option.
_AUTHORITY = re.compile(r"(?:(\w[\w.@-]*)@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::(\d+))?")
_SETTINGS = {"ssh": (), "docker": ("context",), "k8s": ("namespace", "container", "context")}
_SSH_OPTIONS = ("BatchMode=yes", "ConnectTimeout=15", "ServerAliveInterval=15", "ForwardAgent=no")


class RemoteWorkspace(Workspace):
    """A folder on another machine or in a container.

    `address` is ssh://, docker:// or k8s://. `options` are more arguments for ssh, docker or
    kubectl. If the address names no folder, the root is the folder in which commands start there.
    """

    def __init__(
        self, address: str, *, options: Sequence[str] = (), allow_env: Iterable[str] = ()
    ) -> None:
        scheme, user, name, port, root, settings = _parse(address)
        if isinstance(options, str):
            raise ConfigError(f"options must be a list of arguments, such as {options.split()}.")
        self._hang_up: list[str] = []
        shared = _shared_folders(scheme, root)
        if scheme == "ssh":
            command = ["ssh", "-T", *options, *(f"-o{option}" for option in _SSH_OPTIONS)]
            command += [*(["-l", user] if user else []), *(["-p", port] if port else [])]
            if sys.platform != "win32":
                command += self._shared_connection()
                if program := find_program("ssh", shared):
                    self._hang_up = [program, *command[1:], "-O", "exit", "--", name]
            launcher = Launcher(
                address,
                "Check that the folder exists, and that ssh logs in there without a prompt.",
                lambda argv: [*command, "--", name, shlex.join(argv)],
                shared,
            )
        else:
            if scheme == "docker":
                command = ["docker", *settings, "exec", "-i", *options]
                command += [*([f"--user={user}"] if user else []), name]
            else:
                command = ["kubectl", "exec", "-i", *settings, *options, name, "--"]
            advice = "Check that the container runs, and that the folder exists in it."
            launcher = Launcher(address, advice, lambda argv: [*command, *argv], shared)
        super().__init__(ShellHost(launcher, root, allowed_names(allow_env)))

    async def aclose(self) -> None:
        await super().aclose()
        if self._hang_up and os.listdir(self._sockets):
            await in_thread(lambda: subprocess.run(self._hang_up, capture_output=True))

    def _shared_connection(self) -> list[str]:
        """Options that make all operations use one login."""
        self._sockets = tempfile.mkdtemp(prefix="forge-ssh-")
        weakref.finalize(self, shutil.rmtree, self._sockets, ignore_errors=True)
        return ["-oControlMaster=auto", "-oControlPersist=60", "-S", f"{self._sockets}/s"]


def _shared_folders(scheme: str, root: str) -> list[str]:
    """Folders here that the far side may well have mounted: its root, and a container's project."""
    folders = [root] if os.path.isabs(root) else []
    if scheme == "docker":
        with contextlib.suppress(FileNotFoundError):
            folders.append(os.getcwd())
    # The user's own programs lie in the home directory, which is no project.
    home = Path(os.path.realpath(os.path.expanduser("~")))
    return [real for real in map(os.path.realpath, folders) if not home.is_relative_to(real)]


def _parse(address: str) -> tuple[str, str | None, str, str | None, str, list[str]]:
    """The scheme, user, name, port, folder, and the settings as flags."""
    fault = ConfigError(f"'{address}' is not a workspace address. Write {FORMS}.")
    try:
        url = urlsplit(address)
    except ValueError:
        raise fault from None
    if url.scheme not in _SETTINGS or not (authority := _AUTHORITY.fullmatch(url.netloc)):
        raise fault
    user, name, port = authority.groups()
    settings = parse_qsl(url.query, keep_blank_values=True)
    unknown = any(key not in _SETTINGS[url.scheme] for key, _ in settings)
    if unknown or (port and url.scheme != "ssh") or (user and url.scheme == "k8s"):
        raise fault
    root = re.sub(r"^/~(?=/|$)", ".", unquote(url.path)) or "."
    return url.scheme, user, name.strip("[]"), port, root, [f"--{k}={v}" for k, v in settings]
