"""All that a model has been given, and the questions that can be asked of it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cached_property
from typing import Any

from attrs import frozen

from forge.messages import LOOP_BREAKING, Message, ToolCall, ToolSpec
from forge.model.coaching.values import dates, numbers
from forge.prompts.notes import SUMMARY_HEADING
from forge.prompts.prompt import Prompt

_KEY = re.compile(r"""["'][^"'\n]*["']: ?(?=.)""")
_NO_ID = re.compile(
    r"(?i)\b(?:one|un[oa]?|first|second|third|once|twice|single|both|couple|pair)\b"
)
_EXAMPLE = re.compile(r"(?i)\b(?:e\.g\.|eg\b|for example|for instance|such as|like\b|example).*")
# Scripts that put no space between words do not make a value a part of a longer one.
_IN_A_VALUE = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"


@frozen(slots=False)
class Sources:
    """`said` is from the user and the instructions. `shown` is from tools and their schemas."""

    said: str
    shown: list[str]

    @classmethod
    def of(cls, prompt: Prompt, tool: ToolSpec) -> Sources:
        said = list(prompt.preamble.instructions)
        shown = [_EXAMPLE.sub("", text) for text in _descriptions(tool)]
        proposed: list[str] = []
        calls: dict[str | None, ToolCall] = {}
        for message in prompt.messages:
            if message.role == "assistant":
                calls = {call.id: call for call in message.calls}
                proposed = _told_to_the_user(message)
            elif message.role == "tool":
                shown.append(_without_echo(message, calls.get(message.call_id)))
            elif not message.is_note:
                # "Shall I book 4 May?" "Yes."
                said += [*proposed, message.content]
                proposed = []
            elif message.content.startswith(SUMMARY_HEADING):
                shown.append(message.content)
        return cls("\n".join(said), shown)

    def has_text(self, value: str) -> bool:
        """As a whole value, in any case: not as a part of a longer one, nor as a key of JSON."""
        value = value.strip()
        before = rf"(?<!{_IN_A_VALUE})(?<![A-Za-z\d][-.@_])"
        after = rf"(?!{_IN_A_VALUE})(?![-.@_][A-Za-z\d])"
        pattern = f"{before}{re.escape(value)}{after}"
        return bool(value) and re.search(pattern, self._values, re.IGNORECASE) is not None

    def has_id(self, value: str) -> bool:
        """Keys count too if they have digits, as a result may be a mapping from ids."""
        if self.has_text(value):
            return True
        return bool(re.search(r"\d", value)) and f'"{value}":' in self._all

    def has_digits(self, digits: str) -> bool:
        """A telephone number, however it is spaced, with or without its country's code."""
        written = (re.sub(r"\D", "", each) for each in re.findall(r"\d[\d ()./-]{5,}", self._all))
        return any(len(each) >= 6 and each[-8:] == digits[-8:] for each in written)

    def has_number(self, value: float) -> bool:
        return numbers.is_among(value, self._numbers)

    def has_numeric_id(self, value: float) -> bool:
        """ "One of them" and "the first" name no id."""
        return numbers.is_among(value, numbers.numbers_in(_NO_ID.sub(" ", self._all)))

    def has_in_another_unit(self, value: float) -> bool:
        return numbers.converts_to(value, numbers.numbers_in(self.said))

    def implies_number(self, value: float) -> bool:
        return self.has_number(value) or numbers.follows(value, self.said, self.shown)

    def implies_date(self, day: date) -> bool:
        return dates.gives_date(self._all, self.said, day, date.today())

    def implies_time(self, hour: int, minute: int) -> bool:
        return dates.gives_time(self._all, self.said, hour, minute)

    @cached_property
    def _all(self) -> str:
        return "\n".join([self.said, *self.shown])

    @cached_property
    def _values(self) -> str:
        shown = (re.sub(r"\\[nrt]", " ", _KEY.sub(" ", text)) for text in self.shown)
        return "\n".join([self.said, *shown])

    @cached_property
    def _numbers(self) -> list[float]:
        return numbers.numbers_in(self._all)


def _descriptions(tool: ToolSpec) -> Iterator[str]:
    def within(schema: Any) -> Iterator[str]:
        if isinstance(schema, Mapping):
            if isinstance(text := schema.get("description"), str):
                yield text
            for part in schema.values():
                yield from within(part)

    yield tool.description
    yield from within(tool.parameters)


def _told_to_the_user(reply: Message) -> list[str]:
    endings = (call for call in reply.calls if call.name in LOOP_BREAKING)
    told = [json.dumps(list(call.arguments.values()), ensure_ascii=False) for call in endings]
    return told if reply.calls else [reply.content]


def _without_echo(result: Message, call: ToolCall | None) -> str:
    """ "No order 123" does not make 123 an order. The answer to a finishing call says nothing."""
    text = result.content
    if call is not None and result.is_error:
        for value in call.arguments.values():
            text = re.sub(rf"(?<![\w-]){re.escape(str(value))}(?![\w-])", " ", text)
    return text
