"""Where one folder's checkpoints are kept.

git/              the contents of files
turns/ID.json     a checkpoint
watches/ID.json   the snapshot from before a call that is still running
snapshot.json     the latest such snapshot, which saves the next one most of its work
notes/            what a conversation's model has yet to be told
lock              held while any of these is used. Its time is that of the last use.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from forge._support.home import data_dir
from forge.checkpoints.changes import Checkpoint, CheckpointError
from forge.checkpoints.git import GitObjects, store_failure
from forge.checkpoints.locks import try_lock
from forge.checkpoints.scanning import Deadline
from forge.checkpoints.snapshots import Snapshot
from forge.workspace.programs import leads_through

T = TypeVar("T")


class CheckpointStore:
    """Nothing is created until it is `locked`. `root` is a real path."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.folder = data_dir() / "checkpoints" / _file_name(root)
        self.turns = self.folder / "turns"
        self.watches = self.folder / "watches"
        self.snapshot_file = self.folder / "snapshot.json"

    @cached_property
    def objects(self) -> GitObjects:
        return GitObjects(self.folder / "git", self.root)

    def require_usable(self) -> None:
        if self._is_within_reach:
            raise CheckpointError(
                f"Checkpoints would be kept in {self.folder.parent}, where an agent working in "
                "this folder could tamper with them. Set FORGE_HOME to a folder outside this one."
            )
        self.objects  # noqa: B018  # Finds git, or says that there is none.

    @contextlib.contextmanager
    def locked(self, deadline: Deadline) -> Iterator[None]:
        self.require_usable()
        for folder in (data_dir(), self.folder.parent, self.folder, self.turns, self.watches):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        while (lock := try_lock(self.folder / "lock", 0.1)) is None:
            if deadline.has_passed:
                raise CheckpointError("Another Forge process is busy with this folder. Try again.")
        with contextlib.closing(lock):
            os.utime(self.folder / "lock")
            self.objects.create()
            yield

    def checkpoints(self, since: float = 0) -> list[Checkpoint]:
        """Those that were written after that time, the latest last."""
        files = [file for file in self.turns.glob("*.json") if file.stat().st_mtime >= since]
        found = [self.read(file, Checkpoint.from_plain) for file in files]
        return sorted(found, key=lambda checkpoint: checkpoint.time)

    def current(self, checkpoint: Checkpoint) -> Checkpoint:
        """The checkpoint as it is stored, if it is."""
        file = self._file_of(checkpoint)
        return self.read(file, Checkpoint.from_plain) if file.exists() else checkpoint

    def save(self, checkpoint: Checkpoint) -> None:
        self.write(self._file_of(checkpoint), checkpoint.to_plain())

    def delete(self, checkpoint: Checkpoint) -> None:
        self._file_of(checkpoint).unlink(missing_ok=True)

    def last_snapshot(self) -> Snapshot:
        try:
            return self.read(self.snapshot_file, lambda plain: Snapshot.from_plain(plain["before"]))
        except (FileNotFoundError, CheckpointError):  # It only saves time.
            return Snapshot()

    def leave_note(self, conversation: str, text: str) -> None:
        file = self._notes_of(conversation)
        file.parent.mkdir(exist_ok=True)
        with file.open("a", encoding="utf-8", errors="backslashreplace") as notes:
            notes.write(f"{text}\n")

    def take_notes(self, conversation: str) -> str:
        """This needs no lock, and costs a turn next to nothing."""
        file = self._notes_of(conversation)
        with contextlib.suppress(OSError):
            if file.exists() and not self._is_within_reach:
                taken = file.replace(file.with_suffix(".taken"))
                text = taken.read_text(encoding="utf-8", errors="replace")
                taken.unlink()
                return text.strip()
        return ""

    def read(self, file: Path, load: Callable[[Any], T]) -> T:
        try:
            return load(json.loads(file.read_bytes()))
        except (ValueError, TypeError, KeyError, AttributeError):
            raise store_failure(self.folder, f"{file.name} is damaged") from None

    def write(self, file: Path, plain: object) -> None:
        temporary = self.folder / "writing"
        temporary.write_text(json.dumps(plain, check_circular=False), encoding="ascii")
        temporary.replace(file)

    @property
    def _is_within_reach(self) -> bool:
        """Whether a sandbox with this root could write here. None has the home directory."""
        home = Path(os.path.realpath(os.path.expanduser("~")))
        return leads_through(self.folder, [self.root]) and not home.is_relative_to(self.root)

    def _file_of(self, checkpoint: Checkpoint) -> Path:
        return self.turns / f"{checkpoint.id}.json"

    def _notes_of(self, conversation: str) -> Path:
        return self.folder / "notes" / _file_name(conversation)


def _file_name(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]
