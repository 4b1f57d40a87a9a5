"""Tracking the paths that checkpoints do not copy: hidden files and folders, caches, huge files.

Undo cannot bring these back. So it must move them back if a command moved them, and must not
delete what may be all that is left of them.
"""

from __future__ import annotations

import stat
from collections.abc import Iterable

from attrs import evolve

from forge.checkpoints.changes import HIDDEN, NO_COPY, Change, Version, parents_of
from forge.checkpoints.snapshots import Identity, Snapshot


def with_moves(changes: Iterable[Change], before: Snapshot, after: Snapshot) -> list[Change]:
    """A move is two changes: one path loses a version with no copy, and another gains it."""
    old_tree = before.tree or {}
    new_tree = after.tree or {}
    gone = {
        identity: path
        for path, identity in _displaced(before, after).items()
        if path not in after.identities
    }
    by_path = {change.path: change for change in changes}
    for path, identity in after.identities.items() if gone else ():
        is_new = not (path in old_tree or path in before.identities or path in before.named)
        if identity in gone and is_new and not new_tree.get(path, HIDDEN).has_copy:
            source = gone.pop(identity)
            version = old_tree.get(source, HIDDEN)
            if version == HIDDEN:
                version = Version(0, f"{NO_COPY}{hash(identity)}")
            by_path[source] = Change(source, version, None)
            by_path[path] = Change(path, None, version, may_be_only_copy=True)
    return list(by_path.values())


def moves_in(changes: Iterable[Change]) -> dict[str, str]:
    """The path that each moved thing has now, by the one that it had."""
    uncopied = [change for change in changes if not change.can_be_undone]
    arrived = {change.after: change.path for change in uncopied if change.before is None}
    return {
        change.path: arrived.pop(change.before)
        for change in uncopied
        if change.after is None and change.before in arrived
    }


def with_losses_marked(changes: list[Change]) -> list[Change]:
    """If something with no copy is gone, any file that came in the same call may hold it."""
    moves = moves_in(changes)
    # It may have moved with its folder and then changed, so that only its name tells.
    arrived = {_name(change.path) for change in changes if change.after == HIDDEN}
    if any(
        change.after is None
        and not change.can_be_undone
        and change.path not in moves
        and _name(change.path) not in arrived
        for change in changes
    ):
        changes = [evolve(each, may_be_only_copy=_may_hold_it(each)) for each in changes]
    return [each for each in changes if not (each.before is None and each.after == HIDDEN)]


def with_backups_marked(changes: list[Change], before: Snapshot, after: Snapshot) -> list[Change]:
    """Mark where something went whose own path now holds something else, or nothing.

    Logs and build products change all the time, so this takes more than to be a new file. It
    must be the thing itself or lie in it, or be new and have its size and a part of its name.
    """
    displaced = _displaced(before, after)
    identities = set(displaced.values())
    stems_by_size: dict[int, set[str]] = {}
    for path, identity in displaced.items():
        if identity.size and not stat.S_ISDIR(identity.kind):
            stem = _name(path).lstrip(".").partition(".")[0]
            stems_by_size.setdefault(identity.size, set()).add(stem)

    def is_backup(change: Change) -> bool:
        identity = after.identities.get(change.path)
        if identity is None or change.after is None or change.after.is_folder:
            return False
        places = (change.path, *parents_of(change.path))
        if any(after.identities.get(place) in identities for place in places):
            return True
        is_new = change.before is None and change.path not in displaced
        stems = stems_by_size.get(identity.size, ())
        return is_new and any(stem in _name(change.path) for stem in stems)

    return [evolve(each, may_be_only_copy=True) if is_backup(each) else each for each in changes]


def _displaced(before: Snapshot, after: Snapshot) -> dict[str, Identity]:
    """What had no copy, and is no longer at its path as it was."""
    if after.tree is None:
        return {}
    return {
        path: identity
        for path, identity in before.identities.items()
        if after.identities.get(path) != identity and not _has_named_copy(before, path)
    }


def _has_named_copy(snapshot: Snapshot, path: str) -> bool:
    version = snapshot.named.get(path)
    return version is not None and version.has_copy and not version.is_folder


def _may_hold_it(change: Change) -> bool:
    after = change.after
    if after is None or after.is_folder:
        return False
    return change.before is None or not after.has_copy


def _name(path: str) -> str:
    return path.rpartition("/")[2]
