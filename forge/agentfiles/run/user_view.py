"""A conversation as its user saw it."""

import re
from collections.abc import Iterable, Iterator

from attrs import evolve

from forge.messages import LOOP_BREAKING, Message, ToolCall
from forge.tools.tool import as_text

_ATTACHED = re.compile(r'<attachment name="([^\n]*)">\n.*?\n</attachment>\n\n', re.DOTALL)


def user_view(messages: Iterable[Message]) -> Iterator[Message | ToolCall]:
    """The messages to show: no notes, attachments by name, and answers as the assistant's text."""
    finishing = set()
    for message in messages:
        shown = not (message.role == "system" or message.is_note or message.call_id in finishing)
        if shown and message.role == "user":
            yield evolve(message, content=_ATTACHED.sub(r"[attached: \1]\n", message.content))
        elif shown and (message.content.strip() or message.role == "tool"):
            yield message
        for call in message.calls:
            if call.name in LOOP_BREAKING:
                finishing.add(call.id)
                words = (value for key, value in call.arguments.items() if key != "suggestions")
                yield Message("assistant", as_text(next(words, "")))
            else:
                yield call
