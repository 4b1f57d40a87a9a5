"""A folder on this machine, reached through bubblewrap."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import attrs

from forge.errors import ConfigError
from forge.workspace.local import LocalWorkspace, existing_folder, require_root
from forge.workspace.secrets import allowed_names, without_secrets
from forge.workspace.shell_host import Launcher, ShellHost
from forge.workspace.workspace import InheritedFile, Workspace

# A list of what to show, not of what to hide: a read-only mount does not stop a connection to a
# Unix socket, and those may lie anywhere.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")


class SandboxWorkspace(Workspace):
    """A folder on this machine, with commands confined by bubblewrap.

    Only `root` is writable, except for its .git. There is no network and no home directory.

    File tools run inside the sandbox too, so no trick with links leads them out of it. `readable`
    names more folders to show read-only, such as a toolchain in the home directory.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        *,
        readable: Iterable[str | os.PathLike[str]] = (),
        allow_env: Iterable[str] = (),
    ) -> None:
        folder = existing_folder(root)
        allowed = allowed_names(allow_env)
        shown = [readable] if isinstance(readable, str | os.PathLike) else readable
        command = _bubblewrap(folder, shown)

        def wrap(argv: Sequence[str]) -> list[str]:
            require_root(folder)
            inside = [("--setenv", *pair) for pair in os.environ.items() if _finds_code(pair[0])]
            return [*command, *chain(*inside), "--", *argv]

        launcher = Launcher(
            "the sandbox",
            "It needs Linux, the bubblewrap package and user namespaces.",
            wrap,
            [folder],
            env=lambda: {k: v for k, v in without_secrets(allowed).items() if not _finds_code(k)},
            keeps_background=False,
        )
        super().__init__(ShellHost(launcher, folder, allowed))
        self._outside = LocalWorkspace(folder)

    async def inherited(self, names: Sequence[str], limit: int) -> Sequence[InheritedFile]:
        """Read from outside, as the sandbox hides the folders above the root."""
        return await self._outside.inherited(names, limit)


def _finds_code(variable: str) -> bool:
    """Such a variable may lead into the root, so it is set only inside the sandbox."""
    return variable in ("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT")


def _bubblewrap(root: str, readable: Iterable[str | os.PathLike[str]]) -> list[str]:
    home = Path.home().resolve()
    if home.is_relative_to(root):
        raise ConfigError(
            f"The sandbox must hide your home directory, but the root {root} contains it. "
            "Use a project's folder as the root."
        )
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    for folder in _SYSTEM:
        command += ["--ro-bind-try", folder, folder]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    hidden = [str(home)] if home.is_dir() and any(map(home.is_relative_to, _SYSTEM)) else []
    for folder in hidden:
        command += ["--tmpfs", folder]
    for extra in readable:
        folder = os.path.abspath(os.path.expanduser(extra))
        if not os.path.exists(folder):
            raise ConfigError(f"{extra} does not exist. Correct it, or take it out of readable.")
        command += ["--ro-bind", folder, folder]
    command += ["--bind", root, root]
    # Git runs what .git names, so even the user's `git diff` could run code outside the sandbox.
    # Guarding hooks and config alone would not do, as other files there can redirect both.
    # A link is left alone: mounting it would show its target.
    if os.path.exists(git := f"{root}/.git") and not os.path.islink(git):
        command += ["--ro-bind-try", git, git]
    command += _guarding_own_code(Path(root))
    for folder in (*hidden, "/"):
        command += ["--remount-ro", folder]
    return [*command, "--setenv", "HOME", "/tmp", "--setenv", "TMPDIR", "/tmp"]


def _guarding_own_code(root: Path) -> list[str]:
    """Forge goes on importing from its installation, which may be the project's virtualenv."""
    libraries = Path(attrs.__file__).parents[1]  # With `pip install --target`, under no prefix.
    places = {Path(place).resolve() for place in (sys.prefix, sys.base_prefix, libraries)}
    inside = {place for place in places if root in place.parents}
    guarded = {place for place in inside if inside.isdisjoint(place.parents)}
    # A folder on the way could be moved aside, and another put there. A mount cannot be moved.
    above = {folder for place in guarded for folder in place.parents if root in folder.parents}
    mounts = [("--bind", str(folder), str(folder)) for folder in sorted(above)]
    mounts += [("--ro-bind", str(place), str(place)) for place in sorted(guarded)]
    return list(chain(*mounts))
