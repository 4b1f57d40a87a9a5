"""The command line's stored conversations."""

from pathlib import Path
from typing import Annotated, Any

from attrs import frozen
from typer import Option

from forge._support.home import data_dir
from forge.agentfiles import AgentFile
from forge.cli.setup.config import Config
from forge.errors import ConfigError
from forge.memory import History, StoredConversation


@frozen
class Storage:
    """Where a command stores its conversation, if anywhere, and the one that it continues."""

    path: Path | None = None
    continued: StoredConversation | None = None

    def for_agent(self, file: AgentFile) -> "Storage":
        if file.disable_history and self.continued:
            raise ConfigError(f"{file.name} sets disable_history. Go on with another agent.")
        return Storage() if file.disable_history else self

    def options(self) -> dict[str, Any]:
        """The arguments for an agent."""
        return {"history": self.path, "conversation_id": self.continued and self.continued.info.id}


@frozen(kw_only=True)
class HistoryFlags:
    resume: Annotated[
        bool, Option("--continue", "-c", help="Go on with the latest conversation.")
    ] = False
    conversation_id: Annotated[
        str | None, Option(metavar="ID", help="Go on with this one. Its start is enough.")
    ] = None
    history: Annotated[
        bool | None, Option(help="Store the conversation. Default: the history_enabled setting.")
    ] = None

    def storage(self, config: Config) -> Storage:
        enabled = config.history_enabled if self.history is None else self.history
        if not self.resume and self.conversation_id is None:
            return Storage(history_path() if enabled else None)
        if not enabled:
            raise ConfigError("A conversation cannot go on while history is off. Pass --history.")
        return Storage(history_path(), stored_conversation(self.conversation_id))


def history_path() -> Path:
    return data_dir() / "history.db"


def open_history() -> History:
    return History(history_path())


def stored_conversation(start: str | None) -> StoredConversation:
    with open_history() as history:
        return history.get(find_conversation(history, start))


def find_conversation(history: History, start: str | None) -> str:
    """The id of the conversation whose id begins with `start`, or with None the latest's."""
    if start is None:
        # A batch's tasks would bury the conversation that the user has in mind.
        latest = next((info for info in history.conversations() if info.agent != "batch"), None)
        if latest is None:
            raise ConfigError("There is no conversation to continue. Leave out --continue.")
        return latest.id
    ids = [info.id for info in history.conversations() if start and info.id.startswith(start)]
    if start in ids or len(ids) == 1:
        return start if start in ids else ids[0]
    fault = f"{len(ids)} conversations' ids start with" if ids else "No conversation has the id"
    raise ConfigError(f"{fault} {start!r}. See the ids with: forge history list")
