"""The `forge` command, and a terminal chat for agents that are built in Python."""

from typing import TYPE_CHECKING

from forge._support.exports import lazy

if TYPE_CHECKING:
    from forge.cli.app import main as main  # The command's entry point.
    from forge.cli.interactive.line_chat import chat
else:
    __getattr__ = lazy(__name__, chat="interactive.line_chat", main="app")

__all__ = ["chat"]
