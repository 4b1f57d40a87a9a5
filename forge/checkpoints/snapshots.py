"""What a folder holds at one moment, and what differs between two such moments."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from typing import Any, NamedTuple

from attrs import Factory, define

from forge.checkpoints.changes import Change, Version, parents_of


class Identity(NamedTuple):
    """What a file or folder keeps when it is moved. An inode alone is soon used again."""

    kind: int
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> Identity:
        return cls(stat.S_IFMT(status.st_mode), status.st_ino, status.st_size, status.st_mtime_ns)


@define
class Snapshot:
    """Paths are relative to the root.

    `tree` is what a walk of the whole folder found, if there was one, and `unlisted` the folders
    that it could not open. `stamps` let the next walk skip work: a file's stands for its size and
    times, and a folder's for the ignore rules in force there. `named` has the paths that editing
    tools gave, which count even where the walk does not go. `identities` are those of what has no
    copy and, after a call, of every folder and changed file.
    """

    tree: dict[str, Version] | None = None
    unlisted: list[str] = Factory(list)
    stamps: dict[str, int] = Factory(dict)
    named: dict[str, Version | None] = Factory(dict)
    identities: dict[str, Identity] = Factory(dict)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Snapshot:
        tree = plain["tree"]
        if tree is not None:
            tree = dict(zip(tree, map(Version._make, tree.values()), strict=True))
        named = {path: version and Version(*version) for path, version in plain["named"].items()}
        identities = {path: Identity(*each) for path, each in plain.get("identities", {}).items()}
        return cls(tree, plain["unlisted"], plain["stamps"], named, identities)

    def versions(self) -> Iterable[Version]:
        return filter(None, [*(self.tree or {}).values(), *self.named.values()])


def changes_between(before: Snapshot, after: Snapshot) -> list[Change]:
    old: dict[str, Version | None] = {}
    new: dict[str, Version | None] = {}
    if before.tree is not None and after.tree is not None:
        old.update(before.tree)
        new.update(after.tree)
    old |= before.named
    new |= after.named
    paths = [path for path, version in new.items() if old.get(path) != version]
    paths += [path for path in old if path not in new]
    unlisted = {*before.unlisted, *after.unlisted}
    return [
        Change(path, old.get(path), new.get(path))
        for path in paths
        if path in before.named or unlisted.isdisjoint(parents_of(path))
    ]
