"""Where the file, search and shell tools act."""

from typing import TYPE_CHECKING

from forge.exports import lazy

if TYPE_CHECKING:
    from forge.workspace.local import LocalWorkspace
    from forge.workspace.workspace import Workspace

__all__ = ["LocalWorkspace", "Workspace"]

__getattr__ = lazy(__name__, LocalWorkspace="local", Workspace="workspace")
