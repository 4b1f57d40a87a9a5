"""Finding the programs that Forge starts for itself, which never come from a workspace.

An agent can write to a workspace, and PATH often points into one, as with an active virtualenv.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

_MOST_LINKS = 40


def find_program(name: str, roots: Sequence[str]) -> str | None:
    """The first program of this name on PATH that lies outside all of `roots`."""
    for folder in search_path(roots):
        found = shutil.which(name, path=folder)
        # Windows looks in the current folder first, whatever the path.
        if found and os.path.isabs(found) and not leads_through(Path(found), roots):
            return found
    return None


def search_path(roots: Sequence[str]) -> list[str]:
    """The folders of PATH that are absolute, and outside all of `roots`."""
    folders = os.get_exec_path()
    return [f for f in folders if os.path.isabs(f) and not leads_through(Path(f), roots)]


def leads_through(path: Path, roots: Sequence[str]) -> bool:
    """Whether any step of the path is in a root. A link there could be pointed anywhere."""
    # With the whole file system as the workspace, there is no other place to take a program from.
    guarded = [root for root in map(Path, roots) if root != root.parent]
    for _ in range(_MOST_LINKS):
        for step in (*reversed(path.parents), path):
            if any(map(Path(os.path.normpath(step)).is_relative_to, guarded)):
                return True
            if os.path.islink(step):
                path = step.parent / os.readlink(step) / path.relative_to(step)
                break
        else:
            return False
    return True
