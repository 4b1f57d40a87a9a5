"""A structured conversation as the plain, alternating turns that any chat template takes."""

from __future__ import annotations

from collections.abc import Sequence

from forge.messages import Message, Role
from forge.prompts import notes
from forge.protocol.render import defuse, render_reply
from forge.protocol.style import Style


class Transcript:
    """Renders each message once, for as long as the conversation only grows."""

    def __init__(self, style: Style) -> None:
        self._style = style
        self._source: Sequence[Message] = ()
        self._turns: list[Message] = []

    def render(self, messages: Sequence[Message]) -> list[Message]:
        if messages[: len(self._source)] != self._source:
            self._source, self._turns = (), []
        for message in messages[len(self._source) :]:
            self._add(message)
        self._source = messages
        return self._turns

    def _add(self, message: Message) -> None:
        if message.role == "assistant":
            self._say("assistant", render_reply(message.content, message.calls, self._style))
        elif message.role == "user":
            self._say("user", defuse(message.content))
        elif message.role == "tool" and message.content != notes.DELIVERED:
            mark = "Error: " if message.is_error else ""
            self._say("user", f"<tool_result>{mark}{defuse(message.content)}</tool_result>")

    def _say(self, role: Role, text: str) -> None:
        if not self._turns and role == "assistant":
            self._turns.append(Message("user", notes.EARLIER_LEFT_OUT))
        if self._turns and self._turns[-1].role == role:
            text = f"{self._turns.pop().content}\n{text}"
        self._turns.append(Message(role, text))
