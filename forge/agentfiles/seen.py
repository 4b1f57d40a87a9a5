"""A conversation as its user saw it."""

from collections.abc import Iterable, Iterator

from forge.messages import LOOP_BREAKING, Message, ToolCall
from forge.tools.tool import as_text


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
