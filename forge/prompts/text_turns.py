"""A structured conversation as the plain, alternating turns that any chat template takes."""

from __future__ import annotations

from collections.abc import Sequence

from forge._support.tokens import count_tokens
from forge.messages import LOOP_BREAKING, Message, Role
from forge.prompts import notes, static
from forge.protocol.defusing import defuse
from forge.protocol.render import render_reply
from forge.protocol.style import Style

# A longer task would cost more, repeated at each step, than the reminder is worth.
_LONGEST_TASK_TO_REPEAT = 300
_MOST_TOKENS_TO_REPEAT = 150  # Binds in a script such as Chinese, where a character costs more.


class TextTurns:
    """Renders each message once, for as long as the conversation only grows.

    `lead` starts the first user turn.
    """

    def __init__(self, style: Style, lead: str = "") -> None:
        self._style = style
        self._lead = lead
        self._source: Sequence[Message] = ()
        self._turns: list[Message] = []
        self._unanswered: dict[str | None, str] = {}
        self._task = ""

    def render(self, messages: Sequence[Message]) -> list[Message]:
        if messages[: len(self._source)] != self._source:
            self._source, self._turns, self._task = (), [], ""
        for message in messages[len(self._source) :]:
            self._add(message)
        self._source = messages
        return self._turns or ([Message("user", self._lead)] if self._lead else [])

    def _add(self, message: Message) -> None:
        if message.role == "assistant":
            self._unanswered = {call.id: call.name for call in message.calls}
            self._say("assistant", render_reply(message.content, message.calls, self._style))
        elif message.role == "user":
            self._say("user", self._from_user(message))
        elif message.role == "tool" and not self._is_receipt(message):
            self._say("user", self._result(message))

    def _is_receipt(self, message: Message) -> bool:
        """The result of a call that ended a turn, which tells the model nothing."""
        name = self._unanswered.get(message.call_id)
        return name in LOOP_BREAKING and message.content == notes.DELIVERED

    def _from_user(self, message: Message) -> str:
        text = defuse(message.content)
        if not self._style.coach or message.is_note:
            return text
        # Steering may have changed the task, so its old wording is not repeated.
        self._task = "" if message.is_steering else static.TASK + text
        return self._task or text

    def _result(self, message: Message) -> str:
        text = defuse(message.content)
        if not self._style.coach:
            return f"<tool_result>{'Error: ' * message.is_error}{text}</tool_result>"
        name = self._unanswered.pop(message.call_id, None)
        # A model or a client wrote the name, which stands outside the frame: it may add no line.
        name = defuse(name) if name is not None and name.isprintable() else "The call"
        outcome = "failed" if message.is_error else "returned"
        result = f"{name} {outcome}: <tool_result>{text}</tool_result>"
        reminder = static.TRY_AGAIN if message.is_error else self._task
        is_due = not self._unanswered and _is_short(reminder)
        return f"{result}\n{reminder}" if is_due else result

    def _say(self, role: Role, text: str) -> None:
        if not self._turns and role == "assistant":
            self._say("user", notes.EARLIER_LEFT_OUT)
        if not self._turns:
            text = self._lead + text
        elif self._turns[-1].role == role:
            text = f"{self._turns.pop().content}\n{text}"
        self._turns.append(Message(role, text))


def _is_short(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_TASK_TO_REPEAT and count_tokens(text) <= _MOST_TOKENS_TO_REPEAT
