"""The few operations that a machine must offer. `Workspace` builds the rest from them."""

from __future__ import annotations

import stat
from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from attrs import frozen

from forge.workspace.process import Process


@frozen
class DirectoryEntry:
    """A file, folder or link. `modified` is in seconds since the epoch."""

    path: str
    mode: int
    size: int
    modified: float

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)


@frozen
class HostInfo:
    """What is learnt on connecting. `root` has its symlinks resolved."""

    root: str
    platform: str
    shell: tuple[str, ...]
    has_ripgrep: bool


class Host(Protocol):
    """Paths are absolute, with "/", and not confined. A failure is an `OSError`."""

    async def connect(self) -> HostInfo:
        """Called before anything else, and cheap after the first time."""

    async def real_path(self, path: str) -> str:
        """With symlinks resolved. It may be relative to the root, and need not exist."""

    async def stat(self, paths: Sequence[str]) -> list[DirectoryEntry]:
        """Those that exist. Links are not followed."""

    async def children(self, folders: Sequence[str]) -> list[DirectoryEntry]:
        """What is in those that can be read. Links are not followed."""

    def stream(self, path: str) -> AsyncGenerator[bytes]: ...

    async def read_many(self, paths: Sequence[str]) -> list[bytes]:
        """One that cannot be read is empty."""

    async def write(self, path: str, data: bytes, mode: int | None) -> None:
        """Atomically, making parents. Without `mode`, a file that exists keeps its own."""

    async def delete(self, path: str) -> None: ...

    def start(
        self, argv: Sequence[str], folder: str, *, stdin: str = "", merge_errors: bool = False
    ) -> Process: ...

    async def aclose(self) -> None: ...


def relative(path: str, folder: str) -> str | None:
    """`path` as seen from `folder`, or None if it is not inside."""
    if path == folder:
        return "."
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None


def joined(folder: str, path: str) -> str:
    return folder if path == "." else f"{folder.rstrip('/')}/{path}"
