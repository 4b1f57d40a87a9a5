"""Taking a snapshot: walking a folder within limits, and copying what is new to the store.

Git could walk too. But it stops at a nested repository, and knows neither empty folders nor most
of a file's mode.
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from attrs import Factory, define

from forge._support.descriptors import close_unused, open_to_read
from forge.checkpoints.changes import HIDDEN, NO_COPY, CheckpointError, Version, parents_of
from forge.checkpoints.git import GitObjects, blob_id
from forge.checkpoints.ignoring import NO_LINK_NO_WAIT, FolderRules
from forge.checkpoints.snapshots import Identity, Snapshot

LARGEST_FILE = 32 << 20
MOST_BYTES = 256 << 20
MOST_ENTRIES = 100_000
SECONDS = 30

# Programs remake these all the time, which would stand in the way of every undo.
_CACHES = frozenset(
    {"__pycache__", "node_modules", ".venv", ".tox", ".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
_STORED_AT_ONCE = 32 << 20
_OPEN_AT_ONCE = 16
# An unchanged file of up to this size keeps its copy. Larger ones compete for the room each time.
_SMALL_FILE = 64 << 10
# A file could change again within one tick of the file system's clock, and keep its times.
_COARSEST_TICK_NS = 2_000_000_000


class TooLargeError(CheckpointError):
    """The folder cannot be walked, though single files in it can be read."""


@define
class Deadline:
    """Work on a thread cannot be cancelled, so it asks this."""

    _end: float = Factory(lambda: time.monotonic() + SECONDS)
    is_cancelled: bool = False

    @property
    def has_passed(self) -> bool:
        return self.is_cancelled or time.monotonic() > self._end


class FolderScanner:
    """Takes one snapshot. With `is_second`, it covers the same as `previous`, to be compared.

    Otherwise a command that edits .gitignore would seem to have made or deleted what that hides.
    """

    def __init__(
        self,
        root: str,
        objects: GitObjects,
        deadline: Deadline,
        previous: Snapshot,
        *,
        is_second: bool,
    ) -> None:
        self._root = root
        self._objects = objects
        self._deadline = deadline
        self._previous = previous
        self._known = previous.tree or {}
        self._is_second = is_second
        self._settled_before = time.time_ns() - _COARSEST_TICK_NS
        self._unstored: list[bytes] = []
        self._unstored_bytes = 0
        self._copied = 0
        self._room = MOST_BYTES
        self._own_output = _own_output()

    def whole(self) -> Snapshot:
        if Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(self._root):
            raise TooLargeError("it holds your home directory")
        tree: dict[str, Version] = {}
        snapshot = Snapshot(tree)
        try:
            files = self._walk(snapshot, tree, carries_over=True)
            small = sum(status.st_size for _, status in files if status.st_size <= _SMALL_FILE)
            if small > self._room and not self._is_second:  # So even small files must compete.
                self._room = MOST_BYTES
                tree = {}
                snapshot = Snapshot(tree)
                files = self._walk(snapshot, tree, carries_over=False)
            self._read_files(files, snapshot, tree)
        finally:
            close_unused()
        self._store()
        return snapshot

    def named(self, paths: Iterable[str]) -> dict[str, Version | None]:
        versions: dict[str, Version | None] = {}
        for path in paths:
            status = status_of(self._root, path)
            versions[path] = status and self._copy(path, status, self._previous.named.get(path))
        close_unused()
        self._store()
        return versions

    def _walk(
        self, snapshot: Snapshot, tree: dict[str, Version], *, carries_over: bool
    ) -> list[tuple[str, os.stat_result]]:
        """Gives the files and links, and enters all else in `tree`."""
        files: list[tuple[str, os.stat_result]] = []
        device = os.stat(self._root).st_dev
        waiting = [("", FolderRules.at(Path(self._root)))]
        while waiting:
            folder, rules = waiting.pop()
            try:
                entries = self._list(folder, MOST_ENTRIES - len(files) - len(tree))
            except OSError:
                if not folder:
                    raise
                snapshot.unlisted.append(folder)
                continue
            if folder and ".gitignore" in entries:
                rules = rules.within(folder)
            snapshot.stamps[f"{folder}/"] = rules.stamp
            has_same_rules = self._previous.stamps.get(f"{folder}/") == rules.stamp
            if carries_over and (has_same_rules or self._is_second):
                entries = self._carry_over(folder, entries, snapshot, tree)
            for name, status in entries.items():
                path = f"{folder}/{name}" if folder else name
                if not _is_ordinary(status):
                    continue
                if self._is_second or name in _CACHES:
                    snapshot.identities[path] = Identity.of(status)
                if name in _CACHES:
                    continue
                is_folder = stat.S_ISDIR(status.st_mode)
                known = self._known.get(path)
                if known and self._is_second:
                    is_hidden = known == HIDDEN
                elif known and has_same_rules and known.mode == status.st_mode:
                    is_hidden = False
                else:
                    self._require_time()
                    is_hidden = name == ".git" or rules.hides(path, is_folder)
                is_mounted = is_folder and status.st_dev != device
                if is_hidden or is_mounted or (status.st_dev, status.st_ino) in self._own_output:
                    tree[path] = HIDDEN
                    snapshot.identities[path] = Identity.of(status)
                elif is_folder:
                    tree[path] = Version(status.st_mode)
                    waiting.append((path, rules))
                else:
                    files.append((path, status))
        return files

    def _list(self, folder: str, room: int) -> dict[str, os.stat_result]:
        self._require_time()
        entries = {}
        with _listing(os.path.join(self._root, folder)) as listing:
            for entry in islice(listing, max(room, 0) + 1):
                try:  # noqa: SIM105 - `suppress` would take as long as the `stat`.
                    entries[entry.name] = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    pass
        if len(entries) > room:
            raise TooLargeError(f"it has over {MOST_ENTRIES:,} files and folders")
        return entries

    def _carry_over(
        self,
        folder: str,
        entries: dict[str, os.stat_result],
        snapshot: Snapshot,
        tree: dict[str, Version],
    ) -> dict[str, os.stat_result]:
        """Enter the small files that are as they were, which is nearly all, and give the rest."""
        prefix = f"{folder}/" if folder else ""
        stamps = self._previous.stamps
        uncopied = self._previous.identities
        own_inodes = {inode for _, inode in self._own_output}
        rest = {}
        size = 0
        for name, status in entries.items():
            path = prefix + name
            stamp = _stamp(status)
            known = self._known.get(path)
            is_plain = path not in uncopied and status.st_ino not in own_inodes
            if known and stamps.get(path) == stamp and is_plain and status.st_size <= _SMALL_FILE:
                tree[path] = known
                snapshot.stamps[path] = stamp
                size += status.st_size
            else:
                rest[name] = status
        if not self._is_second:
            self._room -= size
        return rest

    def _read_files(
        self,
        files: list[tuple[str, os.stat_result]],
        snapshot: Snapshot,
        tree: dict[str, Version],
    ) -> None:
        """The smallest first, so that data does not take the room of source code."""
        for path, status in sorted(files, key=lambda file: file[1].st_size):
            stamp = _stamp(status)
            known = self._known.get(path)
            is_unchanged = self._previous.stamps.get(path) == stamp
            if known and is_unchanged and self._is_second:
                tree[path] = known
                continue
            self._room -= status.st_size
            if self._room < 0:
                version = _without_copy(status)
            elif known and is_unchanged and known.has_copy:
                version = known
            else:
                self._require_time()
                version = self._copy(path, status, known)
            tree[path] = version
            if status.st_ctime_ns < self._settled_before or not version.has_copy:
                snapshot.stamps[path] = stamp
            if not version.has_copy:
                snapshot.identities[path] = Identity.of(status)

    def _copy(self, path: str, status: os.stat_result, known: Version | None) -> Version:
        self._copied += 1
        if self._copied % _OPEN_AT_ONCE == 0:
            close_unused()
        version, data = _read(self._root, path, status)
        if data is not None and (known is None or known.content != version.content):
            self._unstored.append(data)
            self._unstored_bytes += len(data)
            if self._unstored_bytes > _STORED_AT_ONCE:
                self._store()
        return version

    def _store(self) -> None:
        self._objects.add(self._unstored)
        self._unstored = []
        self._unstored_bytes = 0

    def _require_time(self) -> None:
        if self._deadline.is_cancelled:
            raise CheckpointError("The turn was cancelled.")
        if self._deadline.has_passed:
            raise TooLargeError(f"reading it took over {SECONDS} s")


@contextlib.contextmanager
def _listing(folder: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Through a descriptor where possible, so that `stat` need not follow each path anew."""
    with contextlib.ExitStack() as stack:
        place: str | int = folder
        if os.scandir in os.supports_fd:
            place = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, place)
        yield stack.enter_context(os.scandir(place))


def status_of(root: str, path: str) -> os.stat_result | None:
    """No link is followed, on the way either: what lies behind one is not at this path."""
    try:
        for parent in parents_of(path):
            if not stat.S_ISDIR(os.lstat(os.path.join(root, parent)).st_mode):
                return None
        return os.lstat(os.path.join(root, path))
    except OSError:
        return None


def is_at(root: str, path: str, version: Version | None) -> bool:
    """Whether the path now has this version."""
    status = status_of(root, path)
    if status is None or version is None:
        return status is None and version is None
    if not version.has_copy:
        return version == _without_copy(status)
    try:
        return version == _read(root, path, status)[0]
    finally:
        close_unused()


def _read(root: str, path: str, status: os.stat_result) -> tuple[Version, bytes | None]:
    """A version and its content, which for a link is the target. The caller closes the file."""
    if stat.S_ISDIR(status.st_mode):
        return Version(status.st_mode), None
    whole = os.path.join(root, path)
    data = None
    with contextlib.suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            data = os.fsencode(os.readlink(whole))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
            with open_to_read(whole, tidy=False, flags=NO_LINK_NO_WAIT) as file:
                data = file.read(status.st_size + 1)
    if data is None or (stat.S_ISREG(status.st_mode) and len(data) > status.st_size):
        return _without_copy(status), None
    return Version(status.st_mode, blob_id(data)), data


def _without_copy(status: os.stat_result) -> Version:
    """It is the same after a move, so that a move and its undoing change nothing else."""
    return Version(status.st_mode, f"{NO_COPY}{hash(Identity.of(status))}")


def _stamp(status: os.stat_result) -> int:
    """The hash of whole numbers is the same in every process."""
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _is_ordinary(status: os.stat_result) -> bool:
    return stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)


def _own_output() -> set[tuple[int, int]]:
    """With `forge run > log`, that file grows during a command, and is not the command's work."""
    files = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            files.add((status.st_dev, status.st_ino))
    return files
