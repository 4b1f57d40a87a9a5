"""The task again after each round of results, as a small model goes by what it read last."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from forge._support.tokens import count_tokens
from forge.messages import LOOP_BREAKING, Message
from forge.model.coaching.technique import Technique
from forge.prompts import notes, static
from forge.prompts.examples import Examples
from forge.prompts.prompt import Prompt

# A longer task would cost more, repeated at each step, than the reminder is worth.
_LONGEST_TASK_TO_REPEAT = 300
_MOST_TOKENS_TO_REPEAT = 150  # Binds in a script such as Chinese, where a character costs more.


class Reminders(Technique):
    """The examples get reminders too, so that they look like the conversation."""

    name = "reminders"

    def __init__(self) -> None:
        self._conversation = _Reminded()
        self._examples: dict[Examples, Examples] = {}

    def prepare(self, prompt: Prompt) -> Prompt:
        preamble = prompt.preamble
        if preamble.style is None:
            return prompt
        if preamble.examples is not None:
            preamble = evolve(preamble, examples=self._in_examples(preamble.examples))
        messages = self._conversation.of(prompt.messages) if prompt.messages else ()
        return Prompt(preamble, messages)

    def _in_examples(self, examples: Examples) -> Examples:
        if examples not in self._examples:
            messages = _Reminded().of(examples.messages)
            self._examples[examples] = evolve(examples, messages=messages)
        return self._examples[examples]


class _Reminded:
    """A conversation with reminders in it. Each message is read once, while it only grows."""

    def __init__(self) -> None:
        self._start_over()

    def _start_over(self) -> None:
        self._source: Sequence[Message] = ()
        self._messages: list[Message] = []
        self._unanswered: dict[str | None, str] = {}
        self._task = ""

    def of(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        if messages[: len(self._source)] != self._source:
            self._start_over()
        for message in messages[len(self._source) :]:
            self._add(message)
        self._source = messages
        return tuple(self._messages)

    def _add(self, message: Message) -> None:
        if message.role == "user" and not message.is_note:
            # Steering may have changed the task, so its old wording is not repeated.
            self._task = "" if message.is_steering else static.TASK + message.content
            message = evolve(message, content=self._task or message.content)
        self._messages.append(message)
        if message.role == "assistant":
            self._unanswered = {call.id: call.name for call in message.calls}
        elif message.role == "tool" and not self._ended_the_turn(message):
            self._unanswered.pop(message.call_id, None)
            reminder = static.TRY_AGAIN if message.is_error else self._task
            if not self._unanswered and _is_short(reminder):
                self._messages.append(Message("user", reminder, is_note=True))

    def _ended_the_turn(self, result: Message) -> bool:
        name = self._unanswered.get(result.call_id)
        return name in LOOP_BREAKING and result.content == notes.DELIVERED


def _is_short(text: str) -> bool:
    return 0 < len(text) <= _LONGEST_TASK_TO_REPEAT and count_tokens(text) <= _MOST_TOKENS_TO_REPEAT
