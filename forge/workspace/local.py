"""A folder on this machine."""

from __future__ import annotations

import contextlib
import errno
import os
import platform
import shutil
import stat
import sys
from collections.abc import AsyncGenerator, Iterable, Sequence
from pathlib import Path

from forge._support.threads import in_thread
from forge.errors import ConfigError
from forge.workspace.host import DirectoryEntry, HostInfo, joined
from forge.workspace.process import Process, ProcessTree
from forge.workspace.secrets import allowed_names, without_secrets
from forge.workspace.workspace import Workspace


class LocalWorkspace(Workspace):
    """File tools stay inside `root`. Commands start there, with all the rights of the user.

    `allow_env` holds names or globs of secret-looking variables that commands may see.
    """

    def __init__(
        self, root: str | os.PathLike[str] = ".", *, allow_env: Iterable[str] = ()
    ) -> None:
        super().__init__(LocalHost(existing_folder(root), allowed_names(allow_env)))


def existing_folder(root: str | os.PathLike[str]) -> str:
    folder = Path(os.path.realpath(os.path.expanduser(root)))
    if not folder.is_dir():
        raise ConfigError(f"The workspace root {root} is not a folder. Create it, or name another.")
    return folder.as_posix()


class LocalHost:
    def __init__(self, root: str, allow_env: tuple[str, ...]) -> None:
        self._allow_env = allow_env
        self._processes = ProcessTree(self)
        if sys.platform == "win32":  # Its ripgrep cannot be given ignore rules on stdin.
            self._host_info = HostInfo(
                root, "Windows", (os.environ.get("COMSPEC", "cmd"), "/c"), False
            )
        else:
            shell = (shutil.which("bash") or "/bin/sh", "-c")
            self._host_info = HostInfo(root, platform.system(), shell, bool(shutil.which("rg")))

    async def connect(self) -> HostInfo:
        return self._host_info

    async def real_path(self, path: str) -> str:
        whole = os.path.normpath(os.path.join(self._host_info.root, path))
        real = Path(os.path.realpath(whole))
        # At a loop `realpath` gives up and returns the rest unresolved, links included.
        if any(os.path.islink(part) for part in (real, *real.parents)):
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        return real.as_posix()

    async def stat(self, paths: Sequence[str]) -> list[DirectoryEntry]:
        return _entries(paths)

    async def children(self, folders: Sequence[str]) -> list[DirectoryEntry]:
        return await in_thread(_children, folders)

    async def stream(self, path: str) -> AsyncGenerator[bytes]:
        with open(path, "rb") as file:
            while chunk := await in_thread(file.read, 1 << 20):
                yield chunk

    async def read_many(self, paths: Sequence[str]) -> list[bytes]:
        return await in_thread(lambda: [_read_or_empty(path) for path in paths])

    async def write(self, path: str, data: bytes, mode: int | None) -> None:
        await in_thread(_replace, Path(path), data, mode)

    async def delete(self, path: str) -> None:
        os.unlink(path)

    def start(
        self, argv: Sequence[str], folder: str, *, stdin: str = "", merge_errors: bool = False
    ) -> Process:
        return Process(
            argv,
            self._processes,
            folder=folder,
            env=without_secrets(self._allow_env),
            stdin=os.fsencode(stdin),
            merge_errors=merge_errors,
        )

    async def aclose(self) -> None:
        await self._processes.stop()


def _entries(paths: Iterable[str]) -> list[DirectoryEntry]:
    entries = []
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.lstat(path)
            entries.append(DirectoryEntry(path, status.st_mode, status.st_size, status.st_mtime))
    return entries


def _children(folders: Sequence[str]) -> list[DirectoryEntry]:
    entries = []
    for folder in folders:
        with contextlib.suppress(OSError):
            entries += _entries(joined(folder, name) for name in os.listdir(folder))
    return entries


def _read_or_empty(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _replace(path: Path, data: bytes, mode: int | None) -> None:
    before = path.stat() if path.exists() else None
    if before and not os.access(path, os.W_OK):  # A rename would get round the file's own mode.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if before and mode is None:
        mode = before.st_mode
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".forge-{os.urandom(6).hex()}")
    # The temporary copy of a private file must not be readable even for a moment.
    permissions = 0o666 if mode is None else 0o600
    try:
        with open(
            temporary, "xb", opener=lambda name, how: os.open(name, how, permissions)
        ) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if before and sys.platform != "win32":
            with contextlib.suppress(PermissionError):
                os.chown(temporary, before.st_uid, before.st_gid)
        if mode is not None:
            temporary.chmod(stat.S_IMODE(mode))
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
