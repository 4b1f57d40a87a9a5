"""The command line's stored conversations."""

from collections.abc import Iterable, Iterator

from forge.errors import ConfigError
from forge.home import data_dir
from forge.memory import History
from forge.messages import LOOP_BREAKING, Message, ToolCall
from forge.tools.tool import as_text


def open_history() -> History:
    return History(data_dir() / "history.db")


def find_conversation(history: History, start: str | None) -> str:
    """The id that begins so, or with None the latest."""
    if start is None:
        if (latest := history.latest()) is None:
            raise ConfigError("There is no conversation to continue. Leave out --continue.")
        return latest.id
    ids = [info.id for info in history.conversations() if start and info.id.startswith(start)]
    if start in ids or len(ids) == 1:
        return start if start in ids else ids[0]
    fault = f"{len(ids)} conversations' ids start with" if ids else "No conversation has the id"
    raise ConfigError(f"{fault} {start!r}. See the ids with: forge history list")


def as_seen(messages: Iterable[Message]) -> Iterator[Message | ToolCall]:
    """A conversation as its user saw it: no notes, and each answer as the assistant's words."""
    finishing = set()
    for message in messages:
        shown = not (message.role == "system" or message.is_note or message.call_id in finishing)
        if shown and (message.content.strip() or message.role == "tool"):
            yield message
        for call in message.calls:
            if call.name in LOOP_BREAKING:
                finishing.add(call.id)
                words = (value for key, value in call.arguments.items() if key != "suggestions")
                yield Message("assistant", as_text(next(words, "")))
            else:
                yield call
