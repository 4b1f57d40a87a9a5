"""Putting files back as they were before a turn: all of them, or none."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
from collections import Counter
from pathlib import Path

from forge.checkpoints.changes import Change, Checkpoint, CheckpointError, parents_of, some_of
from forge.checkpoints.scanning import is_at, status_of
from forge.checkpoints.store import CheckpointStore
from forge.checkpoints.uncopied import moves_in

# To run or check the code in a new folder leaves these there, and nothing else needs them.
_DISPOSABLE = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})


class Restoration:
    """The undoing of one checkpoint. Creating it raises `CheckpointError` if that is refused.

    A path that is already as it was before the turn is passed over. So an undo that was
    interrupted can be run again. `moves` has what goes back with no copy: its path now, by the
    one that it had.
    """

    def __init__(self, store: CheckpointStore, checkpoint: Checkpoint) -> None:
        self._store = store
        self._root = Path(store.root)
        self.changes = [
            change
            for change in checkpoint.changes
            if change.can_be_undone and not is_at(store.root, change.path, change.before)
        ]
        self._by_path = {change.path: change for change in self.changes}
        counts = Counter(change.path for change in checkpoint.changes)
        if shared := sorted(path for path in self._by_path if counts[path] > 1):
            raise CheckpointError(
                f"Nothing was undone, because something else changed {some_of(shared)} in the "
                "middle of that turn. Run `forge diff` to see the turn's changes, and revert them "
                "by hand."
            )
        if changed := [change.path for change in self.changes if self._is_in_the_way(change)]:
            raise CheckpointError(
                f"Nothing was undone, because {some_of(changed)} changed after that turn. Revert "
                "the later change first, or run `forge diff` and revert the turn's changes by "
                "hand."
            )
        moves = moves_in(checkpoint.changes)
        self.moves = {old: new for old, new in moves.items() if self._can_move_back(old, new)}

    def apply(self) -> list[str]:
        """Gives the turn's new folders that stay, as they hold more than the turn's files."""
        staged: dict[str, Path] = {}
        outcome = "Nothing was undone"
        try:
            self._stage(staged)
            outcome = "The undo is not complete"
            occupied = self._remove()
            self._put_back(staged)
            remaining = [path for path in occupied if not self._remove_if_spent(path)]
        except OSError as error:
            raise CheckpointError(f"{outcome}: {error}. Correct that, and undo again.") from None
        finally:
            for temporary in staged.values():
                temporary.unlink(missing_ok=True)
        return sorted(remaining)

    def _can_move_back(self, old: str, new: str) -> bool:
        """A move overwrites nothing, so it does not matter if the thing has changed since."""
        root = self._store.root
        is_vacant = status_of(root, old) is None and all(
            map(self._can_be_a_folder, parents_of(old))
        )
        return is_vacant and status_of(root, new) is not None

    def _is_in_the_way(self, change: Change) -> bool:
        """Whether undoing this would cost something that the turn did not do."""
        if change.before and not all(map(self._can_be_a_folder, parents_of(change.path))):
            return True
        changes_kind = len({version.is_folder for version in change.versions}) > 1
        if changes_kind and status_of(self._store.root, change.path) is None:
            return False  # That takes two steps, and an earlier undo got no further than one.
        if not (change.after and change.after.is_folder and self._is_folder(change.path)):
            return not is_at(self._store.root, change.path, change.after)
        if change.before is None or change.before.is_folder:
            return False
        inside = (self._root / change.path).rglob("*")  # A file needs this folder's place.
        return any(each.relative_to(self._root).as_posix() not in self._by_path for each in inside)

    def _can_be_a_folder(self, path: str) -> bool:
        """A link in a folder's place must not lead a file out of the root."""
        if change := self._by_path.get(path):
            return change.before is not None and change.before.is_folder
        return self._is_folder(path) or status_of(self._store.root, path) is None

    def _is_folder(self, path: str) -> bool:
        status = status_of(self._store.root, path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def _lasting_folder(self, path: str) -> Path:
        """The nearest folder above a path that is there now, and that the undo leaves alone."""
        for parent in reversed(parents_of(path)):
            if parent not in self._by_path and self._is_folder(parent):
                return self._root / parent
        return self._root

    def _stage(self, staged: dict[str, Path]) -> None:
        """Write each old file under another name, so that what can fail does so before a change."""
        for folder in {self._lasting_folder(path) for path in self._by_path}:
            if not os.access(folder, os.W_OK | os.X_OK):
                raise PermissionError(f"you may not write to {folder}")
        files = {c.path: c.before for c in self.changes if c.before and not c.before.is_folder}
        contents = self._store.objects.read([version.content for version in files.values()])
        for (path, version), data in zip(files.items(), contents, strict=True):
            temporary = self._lasting_folder(path) / f".forge-{os.urandom(6).hex()}"
            staged[path] = temporary
            if stat.S_ISLNK(version.mode):
                temporary.symlink_to(os.fsdecode(data))
                continue
            with open(temporary, "xb", opener=lambda name, how: os.open(name, how, 0o600)) as file:
                file.write(data)
            if sys.platform != "win32":
                owner = status_of(self._store.root, path) or temporary.parent.stat()
                with contextlib.suppress(OSError):
                    os.chown(temporary, owner.st_uid, owner.st_gid)
            temporary.chmod(stat.S_IMODE(version.mode))

    def _remove(self) -> list[str]:
        """Take away what the turn made, unless an old file can replace it in one step.

        Gives the new folders that are not empty, the deepest first.
        """
        modes = {}
        for path in filter(self._is_folder, self._by_path):
            modes[path] = (self._root / path).stat().st_mode
            (self._root / path).chmod(modes[path] | stat.S_IRWXU)
        occupied = []
        for change in reversed(self.changes):
            place = self._root / change.path
            was_folder = change.before is not None and change.before.is_folder
            if change.path not in modes:
                if change.after and (was_folder or change.before is None):
                    place.unlink(missing_ok=True)
            elif not was_folder and any(place.iterdir()):
                place.chmod(modes[change.path])
                occupied.append(change.path)
            elif not was_folder:
                place.rmdir()
        return occupied

    def _remove_if_spent(self, folder: str) -> bool:
        """Remove a new folder if only caches are left in it. Gives whether it is gone."""
        place = self._root / folder
        with contextlib.suppress(OSError):
            if all(each.name in _DISPOSABLE and each.is_dir() for each in place.iterdir()):
                shutil.rmtree(place)
        return not place.exists()

    def _put_back(self, staged: dict[str, Path]) -> None:
        folders = {c.path: c.before for c in self.changes if c.before and c.before.is_folder}
        for path in folders:
            (self._root / path).mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in list(staged):
            (self._root / path).parent.mkdir(parents=True, exist_ok=True)
            staged[path].replace(self._root / path)
            del staged[path]
        for old, new in self.moves.items():
            (self._root / old).parent.mkdir(parents=True, exist_ok=True)
            (self._root / new).rename(self._root / old)
        for path, version in reversed(folders.items()):
            (self._root / path).chmod(stat.S_IMODE(version.mode))
