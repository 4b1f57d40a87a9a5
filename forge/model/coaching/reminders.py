"""The task again after each round of results, as a small model goes by what it read last."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from forge._support.tokens import count_tokens
from forge.messages import Message, ToolSpec
from forge.model.coaching.annotating import Annotating
from forge.prompts import static

# A longer task would cost more, repeated at each step, than the reminder is worth.
_LONGEST_TASK = 300
_MOST_TOKENS = 150  # Binds in a script such as Chinese, where a character costs more.


class Reminders(Annotating):
    name = "reminders"

    def reworded(self, request: Message) -> Message:
        return evolve(request, content=static.TASK + request.content)

    def note(self, said: Sequence[Message], results: Sequence[Message], tool: ToolSpec) -> str:
        if len(said) != 1 or said[0].is_steering:  # What was said since may have changed the task.
            return ""
        task = said[0].content
        return task if len(task) <= _LONGEST_TASK and count_tokens(task) <= _MOST_TOKENS else ""
