"""The code behind `forge diff` and `forge undo`, and behind /diff and /undo in a chat."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from forge._support.threads import in_thread
from forge.checkpoints.changes import CheckpointError
from forge.checkpoints.git import store_failure
from forge.checkpoints.recorder import REMOTE
from forge.checkpoints.review import diff, undo
from forge.checkpoints.store import CheckpointStore
from forge.cli.display.terminal import printable
from forge.workspace.local import existing_folder

if TYPE_CHECKING:
    from forge.agent.agent import Agent

T = TypeVar("T")

# Laying out more than this would stall the screen.
_MOST_LINES_IN_A_CHAT = 2000

ConversationId = Annotated[
    str | None,
    Option(metavar="ID", help="Use this conversation's last turn. The start of its id is enough."),
]


def store_here() -> CheckpointStore:
    return CheckpointStore(existing_folder("."))


def as_text(patch: str) -> str:
    """Carriage returns are spelt out too, or a change of line endings would look like none."""
    return printable(patch.replace("\r", "\\r")).removesuffix("\n")


async def chat_diff(agent: Agent, *, all_turns: bool = False) -> str:
    """The text to show for /diff. Raises `ForgeError`."""
    found = await _review(agent, lambda s: diff(s, agent.conversation_id, all_turns=all_turns))
    lines = as_text(found.patch).split("\n")
    if (more := len(lines) - _MOST_LINES_IN_A_CHAT) > 1:
        lines[_MOST_LINES_IN_A_CHAT:] = [f"... {more:,} more lines, which `forge diff` prints"]
    return "\n".join([*lines, *map(printable, found.remarks)]).removeprefix("\n")


async def chat_undo(agent: Agent) -> str:
    """Undo this conversation's last changes, and give the text to show. Raises `ForgeError`."""
    return printable(await _review(agent, lambda store: undo(store, agent.conversation_id)))


async def _review(agent: Agent, action: Callable[[CheckpointStore], T]) -> T:
    recorder = agent.environment.checkpoints
    if recorder is None:
        raise CheckpointError(
            "This chat takes no checkpoints, so it cannot show or undo changes. "
            "Use `forge chat` for that."
        )
    if recorder.store is None:
        raise CheckpointError(REMOTE)
    try:
        return await in_thread(action, recorder.store)
    except OSError as error:
        raise store_failure(recorder.store.folder, error.strerror or error) from None
