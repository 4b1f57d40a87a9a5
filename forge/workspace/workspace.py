"""The `Workspace`."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import posixpath
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import Self

from attrs import evolve, frozen

from forge._support.encoding import printable
from forge._support.threads import in_thread
from forge.errors import ToolError
from forge.workspace.globs import matcher
from forge.workspace.host import DirectoryEntry, Host, joined, names_through_links, relative
from forge.workspace.process import CommandResult, HeadAndTail
from forge.workspace.search import (
    Mode,
    Ripgrep,
    SearchQuery,
    SearchResult,
    UnsupportedPatternError,
    search,
)
from forge.workspace.tree import FileTree, folders_from_top


@frozen
class InheritedFile:
    """The start of a file. `paths` lead from the root to its name, then to where its links go."""

    paths: tuple[str, ...]
    head: bytes


class Workspace:
    """A folder on some machine, and the only way by which tools reach it.

    Paths are relative to the root, or absolute inside it. One that leads outside, by a symlink or
    otherwise, is a `ToolError`, as is any other failure of an operation. A workspace opens itself
    on first use, and can be shared by threads and event loops.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self._changing = threading.Lock()

    async def open(self) -> None:
        """Connect now, to learn early of a `ConfigError`."""
        await self._host.connect()

    async def aclose(self) -> None:
        """End background commands and connections. Later use opens the workspace again."""
        await self._host.aclose()

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def platform(self) -> str:
        return (await self._host.connect()).platform

    async def working_directory(self) -> str:
        return (await self._host.connect()).root

    async def resolve(self, path: str) -> str:
        """The path relative to the root, with symlinks resolved. It need not exist."""
        return (await self._locate(path))[1]

    async def names(self, path: str) -> Sequence[str]:
        """All that a path is called inside the root: as written, and after each of its links."""
        root = await self.working_directory()
        real, _ = await self._locate(path)
        names = [posixpath.normpath(posixpath.join(root, path))]
        if names != [real]:
            with _explained("use", path):
                names = await names_through_links(self._host, names[0])
        return list(dict.fromkeys(filter(None, (relative(name, root) for name in (real, *names)))))

    async def stat(self, path: str) -> DirectoryEntry | None:
        real, name = await self._locate(path)
        with _explained("read", path):
            found = await self._host.stat([real])
        return evolve(found[0], path=name) if found else None

    async def exists(self, path: str) -> bool:
        return await self.stat(path) is not None

    async def children(self, path: str) -> Sequence[str]:
        """The names in a folder, whatever .gitignore says. Anything but a folder has none."""
        real, _ = await self._locate(path)
        with _explained("read", path):
            if not any(entry.is_directory for entry in await self._host.stat([real])):
                return []
            return sorted(posixpath.basename(e.path) for e in await self._host.children([real]))

    async def read(self, path: str) -> bytes:
        return b"".join([chunk async for chunk in self.stream(path)])

    async def stream(self, path: str) -> AsyncGenerator[bytes]:
        """A file's bytes in pieces, for one that may be huge."""
        with _explained("read", path):
            entry = await self._existing(path)
            _require_file(entry, path)
            async with contextlib.aclosing(self._host.stream(entry.path)) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def write(self, path: str, data: bytes, *, mode: int | None = None) -> None:
        """Replace a file atomically, keeping its mode, or create it and its parents."""
        real, _ = await self._locate(path)
        with _explained("write", path):
            for entry in await self._host.stat([real]):
                _require_file(entry, path)
            await self._host.write(real, data, mode)

    async def delete(self, path: str) -> None:
        with _explained("delete", path):
            entry = await self._existing(path)
            _require_file(entry, path)
            await self._host.delete(entry.path)

    @contextlib.asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        """Hold this from reading a file to writing it, so that agents take turns."""
        # Not an asyncio lock, which belongs to one event loop.
        while not self._changing.acquire(blocking=False):
            await asyncio.sleep(0.005)
        try:
            yield
        finally:
            self._changing.release()

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout: float | None = None,
        on_output: Callable[[str], Awaitable[None]] | None = None,
    ) -> CommandResult:
        """Run a shell command, or a program with its arguments, in the root and with no stdin."""
        host_info = await self._host.connect()
        started = time.monotonic()
        argv = [*host_info.shell, command] if isinstance(command, str) else command
        kept = HeadAndTail()
        decoder = codecs.getincrementaldecoder("utf-8")("replace")

        async def collect() -> None:
            async for chunk in process.output():
                kept.add(chunk)
                if on_output and (text := decoder.decode(chunk)):
                    await on_output(text)

        with _explained("run", "the command"):
            process = self._host.start(argv, host_info.root, merge_errors=True)
        async with process:
            collecting = asyncio.create_task(collect())
            try:
                in_time, _ = await asyncio.wait([collecting], timeout=timeout)
                if not in_time:
                    await in_thread(process.stop)
                await collecting
            finally:
                collecting.cancel()
        if in_time and process.exit_code is None:
            raise ToolError(f"The connection was lost; the outcome is unknown. {process.errors}")
        exit_code = process.exit_code if in_time else None
        return CommandResult(kept.text(), exit_code, time.monotonic() - started)

    async def grep(
        self,
        pattern: str,
        path: str = ".",
        *,
        glob: str = "",
        case_insensitive: bool = False,
        context_lines: int = 0,
        mode: Mode = "content",
        max_results: int = 100,
        timeout: float = 30,
        skip: Callable[[str], bool] | None = None,
    ) -> SearchResult:
        """Search the text files that .gitignore does not hide. Links are not followed.

        A file is left out if `skip` is true of its path.
        """
        query = SearchQuery(pattern, glob, case_insensitive, context_lines, mode, max_results, skip)
        host_info = await self._host.connect()
        wanted = matcher(glob or "*")
        async with _searching(path, timeout):
            target = await self._existing(path)
            if not target.is_directory:
                _require_file(target, path)
            folder = target.path if target.is_directory else posixpath.dirname(target.path)
            tree = await FileTree.at(self._host, host_info.root, folder)
            where = (query, tree, host_info.root, target.path, wanted)
            if host_info.ripgrep:
                with contextlib.suppress(UnsupportedPatternError):
                    return await search(Ripgrep(host_info.ripgrep, tree, query), *where)
            from forge.workspace.python_search import PythonEngine

            return await search(PythonEngine(tree, query, timeout), *where)

    async def glob(self, pattern: str, path: str = ".") -> list[DirectoryEntry]:
        """The files that match, newest first. A pattern with no "/" matches at any depth."""
        root = await self.working_directory()
        folder = await self.resolve(path)
        inside = relative(pattern, root)
        matches = matcher(f"/{inside}" if inside else pattern)
        found = [
            entry
            for entry in await self.list(path, depth=None)
            if not entry.is_directory
            and (matches(entry.path) or matches(relative(entry.path, folder) or entry.path))
        ]
        return sorted(found, key=lambda entry: -entry.modified)

    async def inherited(self, names: Sequence[str], limit: int) -> Sequence[InheritedFile]:
        """Read the start of each file with one of these names, from the repository's top down.

        It stops at the root. No other method reads above the root, and this one follows no link out
        of the repository.
        """
        root = await self.working_directory()
        host = self._host
        folders = await folders_from_top(host, root, root)
        files: dict[str, InheritedFile] = {}
        for link in await host.stat([joined(f, name) for f in folders for name in names]):
            with contextlib.suppress(OSError):
                real = await host.real_path(link.path)
                inside = relative(real, folders[0])
                if real in files or not inside or ".git" in inside.split("/"):
                    continue
                if any(entry.is_file for entry in await host.stat([real])):
                    called = [*await names_through_links(host, link.path), real]
                    paths = tuple(posixpath.relpath(name, root) for name in called)
                    files[real] = InheritedFile(paths, await self._head(real, limit))
        return list(files.values())

    async def list(self, path: str = ".", depth: int | None = 1) -> list[DirectoryEntry]:
        """List what .gitignore does not hide, in tree order. For a file, list just that file."""
        root = await self.working_directory()
        async with _searching(path, 30):
            entries = [target := await self._existing(path)]
            if target.is_directory:
                tree = await FileTree.at(self._host, root, target.path)
                entries = [entry async for level in tree.walk(depth) for entry in level]
        entries.sort(key=lambda entry: entry.path.split("/"))
        return [
            DirectoryEntry(relative(e.path, root) or ".", e.mode, e.size, e.modified)
            for e in entries
        ]

    async def _head(self, real: str, limit: int) -> bytes:
        data = b""
        async with contextlib.aclosing(self._host.stream(real)) as chunks:
            while len(data) < limit and (chunk := await anext(chunks, b"")):
                data += chunk
        return data[:limit]

    async def _locate(self, path: str) -> tuple[str, str]:
        """The real path, and the same relative to the root."""
        root = await self.working_directory()
        with _explained("use", path):
            real = await self._host.real_path(path or ".")
        if (name := relative(real, root)) is None:
            # Shown the root, a small model goes on guessing absolute paths.
            example = path.rpartition("/")[2] if path.startswith("/") else "."
            raise ToolError(
                f"{path} is outside the workspace. Use a relative path, such as {example or '.'!r}."
            )
        return real, name

    async def _existing(self, path: str) -> DirectoryEntry:
        real, _ = await self._locate(path)
        if found := await self._host.stat([real]):
            return found[0]
        raise ToolError(f"{path} does not exist.")


def _require_file(entry: DirectoryEntry, path: str) -> None:
    if not entry.is_file:
        raise ToolError(f"{path} is {'a folder, ' * entry.is_directory}not a regular file.")


@contextlib.contextmanager
def _explained(verb: str, subject: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # A NUL or a lone surrogate gives a ValueError.
        reason = getattr(error, "strerror", None) or error
        raise ToolError(printable(f"Cannot {verb} {subject}: {reason}.")) from None


@contextlib.asynccontextmanager
async def _searching(path: str, seconds: float) -> AsyncIterator[None]:
    with _explained("search", path):
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise ToolError(
                f"The search took over {seconds:g} s. Use a narrower path or a simpler pattern."
            ) from None
