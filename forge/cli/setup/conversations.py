"""The command line's stored conversations."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

from attrs import frozen
from typer import Option

from forge._support.home import data_dir
from forge.agentfiles import AgentFile
from forge.cli.flags.models import ModelFlags
from forge.cli.setup.config import Config
from forge.cli.setup.origin import folder_of, labels_here, model_of, reported_tokens
from forge.errors import ConfigError
from forge.memory import History, StoredConversation


@frozen
class Storage:
    """Where a command stores its conversation, if anywhere, and the one that it continues.

    `model` is what that last ran on, and `tokens` its size there.
    """

    path: Path | None = None
    continued: StoredConversation | None = None
    model: str | None = None
    tokens: int | None = None

    def for_agent(self, file: AgentFile) -> "Storage":
        if file.disable_history and self.continued:
            raise ConfigError(
                f"{file.name} sets disable_history, so it cannot continue a conversation. "
                "Use another agent."
            )
        return Storage() if file.disable_history else self

    def options(self) -> dict[str, Any]:
        """The arguments for an agent."""
        if self.continued is None:
            return {"history": self.path, "labels": labels_here()}
        return {"history": self.path, "conversation_id": self.continued.info.id}

    def tokens_on(self, model: str) -> int | None:
        """Another model counts differently, and may have other tools."""
        return self.tokens if model == self.model else None

    def warnings(self, model: str) -> list[str]:
        """Where going on here, with this model, differs from how the conversation ran."""
        folder = folder_of(self.continued.info) if self.continued else None
        found = []
        if folder not in (None, os.getcwd()):
            found.append(
                f"This conversation began in {folder}, but its tools now act in the current "
                "folder. To continue the latest conversation that began here, use --continue "
                "--here."
            )
        if self.model not in (None, model):
            found.append(f"This conversation last ran on {self.model}, and goes on with {model}.")
        return found


@frozen(kw_only=True)
class HistoryFlags:
    resume: Annotated[
        bool, Option("--continue", "-c", help="Continue the latest conversation.")
    ] = False
    here: Annotated[
        bool,
        Option("--here", help="With --continue, take the latest one that began in this folder."),
    ] = False
    conversation_id: Annotated[
        str | None,
        Option(metavar="ID", help="Continue this conversation. The start of its id is enough."),
    ] = None
    history: Annotated[
        bool | None, Option(help="Store the conversation. Default: the history_enabled setting.")
    ] = None

    def storage(self, config: Config) -> Storage:
        enabled = config.history_enabled if self.history is None else self.history
        if self.here and (not self.resume or self.conversation_id is not None):
            raise ConfigError("--here works only with --continue, and without a conversation id.")
        if not self.resume and self.conversation_id is None:
            return Storage(history_path() if enabled else None)
        if not enabled:
            raise ConfigError("A conversation cannot go on while history is off. Pass --history.")
        with open_history() as history:
            found = find_conversation(history, self.conversation_id, here=self.here)
            return Storage(
                history_path(),
                history.get(found),
                model_of(history, found),
                reported_tokens(history, found),
            )


def flags_to_go_on(model: str, flags: ModelFlags) -> str:
    """The flags by which a later command reaches the same model."""
    server = ["--base-url", flags.base_url] if flags.base_url else []
    return shlex.join(["--model", model, *server])


def history_path() -> Path:
    return data_dir() / "history.db"


def open_history() -> History:
    return History(history_path())


def stored_conversation(start: str | None) -> StoredConversation:
    with open_history() as history:
        return history.get(find_conversation(history, start))


def find_conversation(history: History, start: str | None, *, here: bool = False) -> str:
    """The id of the conversation whose id begins with `start`, or with None the latest's."""
    if start is None:
        found = history.conversations(labels=labels_here() if here else None)
        # A batch's tasks would bury the conversation that the user has in mind.
        latest = next((info for info in found if info.agent != "batch"), None)
        if latest is None and here:
            raise ConfigError("No conversation began in this folder. Leave out --continue --here.")
        if latest is None:
            raise ConfigError("There is no conversation to continue. Leave out --continue.")
        return latest.id
    ids = [info.id for info in history.conversations() if start and info.id.startswith(start)]
    if start in ids or len(ids) == 1:
        return start if start in ids else ids[0]
    fault = f"{len(ids)} conversations' ids start with" if ids else "No conversation has the id"
    raise ConfigError(f"{fault} {start!r}. See the ids with: forge history list")
