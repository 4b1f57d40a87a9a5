"""What a `FileAgent` stores with its conversation, so that it can be found and resumed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from forge.agentfiles.file.definition import AgentFile
from forge.agentfiles.run.steps import StepProgress
from forge.agentfiles.run.user_view import user_view
from forge.environment import Environment
from forge.errors import ConfigError
from forge.memory.history.entries import Replay
from forge.messages import Message, to_plain

if TYPE_CHECKING:
    from forge.memory import History

_KEY = "agent_file"
_PROMPTS = "agent_file_prompts"


@frozen
class StoredRun:
    """A run's files and progress, kept in the environment's state.

    That state is stored with the conversation, and keeps keys that the environment does not know.
    """

    file: AgentFile
    subagents: tuple[AgentFile, ...]

    def store(self, environment: Environment, progress: StepProgress | None) -> None:
        paths = [str(file.path.absolute()) for file in (self.file, *self.subagents)]
        plain = to_plain(progress)
        if progress is not None and not progress.images:  # So that an older Forge can go on.
            del plain["images"]
        state = {"paths": paths, "steps": self._steps(), "progress": plain}
        environment.restore(environment.snapshot() | {_KEY: state})

    def progress(self, environment: Environment) -> StepProgress | None:
        """Where the steps stand, if the last turn was of a file with steps."""
        state = environment.snapshot().get(_KEY)
        if not (state and state["progress"] and self.file.body.steps):
            return None
        begun = state["steps"][: state["progress"]["index"] + 1]
        if begun != self._steps()[: len(begun)]:
            raise ConfigError(
                f"This conversation ran the steps {', '.join(begun)}, and {self.file.path} does "
                "not begin with those. Start a new conversation."
            )
        return StepProgress.of(state["progress"])

    def _steps(self) -> list[str]:
        return [step.name for step in self.file.body.steps]


def keep_prompt(
    environment: Environment, earlier: Iterable[Message], message: str, prompt: str
) -> None:
    """Note the prompt that `message` was rendered from, and drop notes on messages now gone."""
    state = environment.snapshot()
    present = {_digest(each.content) for each in earlier}
    kept = {key: text for key, text in state.get(_PROMPTS, {}).items() if key in present}
    environment.restore(state | {_PROMPTS: kept | {_digest(message): prompt}})


def chat_history(environment: Environment, earlier: Iterable[Message]) -> list[dict[str, str]]:
    """The `chat_history` variable of templates.

    It has the prompts as typed. As rendered, each would hold all before it, and double the size.
    """
    prompts = environment.snapshot().get(_PROMPTS, {})
    typed = (evolve(m, content=prompts.get(_digest(m.content), m.content)) for m in earlier)
    said = (m for m in user_view(typed) if isinstance(m, Message) and m.role != "tool")
    return [{"role": m.role, "content": m.content} for m in said]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16]


def stored_paths(history: History, conversation_id: str) -> list[str]:
    """The files of the agent that last ran a conversation and of its subagents, if it had any."""
    state = Replay.of(conversation_id, history.store.read(conversation_id)).environment
    return list(state.get(_KEY, {}).get("paths", ()))
