"""Watching a folder for the length of a call, and adding what changed to a turn's checkpoint.

Only changes made during a call belong to the turn. What the user or another Forge process changes
while the model thinks, or while it waits for approval, does not.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, define, evolve

from forge.checkpoints.changes import HIDDEN, Change, Checkpoint, combined, parents_of, some_of
from forge.checkpoints.locks import try_lock
from forge.checkpoints.scanning import Deadline, FolderScanner, TooLargeError, status_of
from forge.checkpoints.snapshots import Identity, Snapshot, changes_between
from forge.checkpoints.store import CheckpointStore
from forge.checkpoints.uncopied import with_backups_marked, with_losses_marked, with_moves

HEARTBEAT_SECONDS = 0.1


@define
class Watch:
    """All but `beat` and `release` need the store's lock.

    The snapshot from before the call is in a file, so that a kill does not lose it. That file's
    time is the last at which Forge was alive, and a lock beside it shows whether it still is.
    """

    store: CheckpointStore
    turn: Checkpoint
    before: Snapshot = Factory(Snapshot)
    started: float = Factory(time.time)
    too_large: str = ""
    """Why the whole folder cannot be watched, if that is so."""
    _lock: sqlite3.Connection | None = None

    @classmethod
    def from_file(cls, store: CheckpointStore, file: Path) -> Watch:
        def load(plain: dict[str, Any]) -> Watch:
            turn = Checkpoint.from_plain(plain["turn"])
            return cls(store, turn, Snapshot.from_plain(plain["before"]), plain["started"])

        return store.read(file, load)

    def cover(self, paths: Iterable[str], deadline: Deadline, *, whole: bool) -> None:
        """Take the snapshot, or widen it for a call that runs at the same time as another."""
        if whole and self.before.tree is None:
            self.before = evolve(self._walk(deadline, is_second=False), named=self.before.named)
        tree = self.before.tree or {}
        wanted = {each for path in paths for each in (*parents_of(path), path)}
        missing = [p for p in wanted - self.before.named.keys() if tree.get(p, HIDDEN) == HIDDEN]
        self.before.named |= self._scanner(deadline, Snapshot(), is_second=False).named(missing)
        self._lock = self._lock or try_lock(self._file.with_suffix(".lock"))
        before = asdict(self.before, recurse=False)
        plain = {"turn": self.turn.to_plain(), "before": before, "started": self.started}
        self.store.write(self._file, plain)

    def beat(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._file)

    def finish(self, deadline: Deadline, killed_at: float | None = None) -> None:
        after = Snapshot() if self.before.tree is None else self._walk(deadline, is_second=True)
        after.named = self._scanner(deadline, self.before, is_second=True).named(self.before.named)
        changes = with_moves(changes_between(self.before, after), self.before, after)
        changes = self._without_those_of_others(with_losses_marked(changes))
        if killed_at is not None:
            changes = self._without_those_after(killed_at, changes)
        stored = self.store.current(self.turn)
        self._identify(stored.changes, after)
        # A kill may have come just after they were saved.
        earlier = {(change.path, change.before, change.after) for change in stored.changes}
        changes = [each for each in changes if (each.path, each.before, each.after) not in earlier]
        checkpoint = evolve(
            stored,
            time=killed_at or time.time(),
            changes=with_backups_marked(combined([*stored.changes, *changes]), self.before, after),
            gaps=list(dict.fromkeys([*stored.gaps, *self.turn.gaps])),
        )
        if not checkpoint.changes:
            self.store.delete(checkpoint)
        elif checkpoint.changes != list(stored.changes) or checkpoint.gaps != list(stored.gaps):
            self.store.save(checkpoint)
        if self.before.tree is not None:
            self._file.replace(self.store.snapshot_file)

    def release(self) -> None:
        self._file.unlink(missing_ok=True)
        self._file.with_suffix(".lock").unlink(missing_ok=True)
        if self._lock is not None:
            self._lock.close()

    def _walk(self, deadline: Deadline, *, is_second: bool) -> Snapshot:
        if not self.too_large:
            previous = self.before if is_second else self.store.last_snapshot()
            try:
                return self._scanner(deadline, previous, is_second=is_second).whole()
            except TooLargeError as error:
                self.too_large = str(error)
        self._add_gap(
            "Changes that commands made in this folder were not recorded, because "
            f"{self.too_large}."
        )
        return Snapshot()

    def _identify(self, earlier: Iterable[Change], after: Snapshot) -> None:
        """A file that an earlier call made may be the backup of what this one has removed."""
        for change in earlier if after.tree is not None else ():
            if status := status_of(self.store.root, change.path):
                after.identities.setdefault(change.path, Identity.of(status))

    def _without_those_of_others(self, changes: list[Change]) -> list[Change]:
        """Another Forge may have made an edit while this one's command ran."""
        others = self.store.checkpoints(since=self.started - 1) if changes else []
        theirs = {
            (change.path, change.after)
            for other in others
            if other.id != self.turn.id and other.time >= self.started
            for change in other.changes
        }
        return [change for change in changes if (change.path, change.after) not in theirs]

    def _without_those_after(self, killed_at: float, changes: list[Change]) -> list[Change]:
        """A deletion has no time. It counts, as to bring a file back overwrites nothing."""
        later = set()
        for change in changes:
            status = status_of(self.store.root, change.path)
            if status and status.st_ctime > killed_at + 2 * HEARTBEAT_SECONDS:
                later.add(change.path)
        if later:
            paths = some_of(sorted(later))
            self._add_gap(
                "Forge was killed during this turn. "
                f"Files that changed after that are left out: {paths}."
            )
        return [change for change in changes if change.path not in later]

    def _add_gap(self, gap: str) -> None:
        if gap not in self.turn.gaps:
            self.turn = evolve(self.turn, gaps=[*self.turn.gaps, gap])

    def _scanner(self, deadline: Deadline, previous: Snapshot, *, is_second: bool) -> FolderScanner:
        store = self.store
        return FolderScanner(store.root, store.objects, deadline, previous, is_second=is_second)

    @property
    def _file(self) -> Path:
        return self.store.watches / f"{self.turn.id}.json"


def finish_abandoned(store: CheckpointStore, deadline: Deadline) -> None:
    """Finish the watches of Forges that were killed. Those that remain are running."""
    for file in list(store.watches.glob("*.json")):
        if (lock := try_lock(file.with_suffix(".lock"))) is not None:
            with contextlib.closing(lock):
                watch = Watch.from_file(store, file)
                watch.finish(deadline, killed_at=file.stat().st_mtime)
                watch.release()
