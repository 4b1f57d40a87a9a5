"""Where the file, search and shell tools act."""

from typing import TYPE_CHECKING

from forge._support.exports import lazy

if TYPE_CHECKING:
    from forge.workspace.address import open_workspace
    from forge.workspace.local import LocalWorkspace
    from forge.workspace.remote import RemoteWorkspace
    from forge.workspace.sandbox import SandboxWorkspace
    from forge.workspace.workspace import Workspace

__all__ = ["LocalWorkspace", "RemoteWorkspace", "SandboxWorkspace", "Workspace", "open_workspace"]

__getattr__ = lazy(
    __name__,
    LocalWorkspace="local",
    RemoteWorkspace="remote",
    SandboxWorkspace="sandbox",
    Workspace="workspace",
    open_workspace="address",
)
