"""Techniques that add a note after each round of results."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from attrs import evolve

from forge.messages import LOOP_BREAKING, Message, ToolSpec
from forge.model.coaching.technique import Technique
from forge.prompts.examples import Examples
from forge.prompts.prompt import Prompt


class Annotating(Technique, ABC):
    """The examples get their notes too, so that they look like the conversation."""

    def __init__(self) -> None:
        self._conversation = _Annotated(self)
        self._examples: dict[Examples, Examples] = {}

    @abstractmethod
    def note(self, said: Sequence[Message], results: Sequence[Message], tool: ToolSpec) -> str:
        """What to add, if anything, given the user's messages and the results of a task so far.

        `tool` gave the last of those.
        """

    def reworded(self, request: Message) -> Message:
        """A message that sets a task, as the model is to see it."""
        return request

    def prepare(self, prompt: Prompt) -> Prompt:
        preamble = prompt.preamble
        if preamble.style is None or not preamble.tools:
            return prompt
        if (examples := preamble.examples) is not None:
            if examples not in self._examples:
                messages = _Annotated(self).of(examples.messages, examples.tools)
                self._examples[examples] = evolve(examples, messages=messages)
            preamble = evolve(preamble, examples=self._examples[examples])
        messages = self._conversation.of(prompt.messages, preamble.tools) if prompt.messages else ()
        return evolve(prompt, preamble=preamble, messages=messages)


class _Annotated:
    """A conversation with its notes. Each message is read once, for as long as it only grows."""

    def __init__(self, technique: Annotating) -> None:
        self._technique = technique
        self._start_over()

    def _start_over(self) -> None:
        self._source: Sequence[Message] = ()
        self._messages: list[Message] = []
        self._unanswered: dict[str | None, str] = {}
        self._said: list[Message] = []
        self._results: list[Message] = []

    def of(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> tuple[Message, ...]:
        if messages[: len(self._source)] != self._source:
            self._start_over()
        for message in messages[len(self._source) :]:
            self._add(message, tools)
        self._source = messages
        return tuple(self._messages)

    def _add(self, message: Message, tools: Sequence[ToolSpec]) -> None:
        if message.role == "user" and not message.is_note:
            if not message.is_steering:
                message = self._technique.reworded(message)
                self._said = []
                self._results = []
            self._said.append(message)
        self._messages.append(message)
        if message.role == "assistant":
            self._unanswered = {c.id: c.name for c in message.calls if c.name not in LOOP_BREAKING}
        elif message.role == "tool" and message.call_id in self._unanswered:
            name = self._unanswered.pop(message.call_id)
            if message.is_error:
                return
            self._results.append(message)
            tool = next((tool for tool in tools if tool.name == name), ToolSpec(name, "", {}))
            if not self._unanswered and (
                note := self._technique.note(self._said, self._results, tool)
            ):
                self._messages.append(Message("user", note, is_note=True))
