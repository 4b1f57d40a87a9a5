"""An optional number is left out, in a task in which nobody has named any quantity."""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import Message, Reply, ToolCall, ToolSpec
from forge.model.coaching.calls import only_call, required, this_task
from forge.model.coaching.technique import Resample, Technique
from forge.prompts.notes import SUMMARY_HEADING
from forge.prompts.prompt import Prompt
from forge.protocol.schema.references import inline_references

_COMBINING = {"allOf", "anyOf", "oneOf", "if", "dependentRequired", "dependencies"}
# A letter outside ASCII counts too, as it may spell a number in a language that this does not know.
_QUANTITY = (
    r"(?i)\b\d|[^\W\x00-\x7f]|\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven"
    r"|twelve|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|\w+illion|dozen"
    r"|half|once|twice|single|double|couple|pair|few|first|second|third|last|minute|hour|day|night"
    r"|week|month|year|decade)s?\b"
)


class InventedNumbers(Technique):
    name = "invented_numbers"

    def review(self, reply: Reply, prompt: Prompt) -> Resample | None:
        if (found := only_call(reply, prompt)) is None:
            return None
        call, tool = found
        if not (names := _invented(call, tool, prompt.messages)):
            return None
        reason = f"The model made up the {' and '.join(names)} for {call.name}."
        return Resample(reason, [_with_only(tool, call.arguments.keys() - names)])


def _invented(call: ToolCall, tool: ToolSpec, messages: Sequence[Message]) -> list[str]:
    schema = inline_references(tool.parameters)
    # Only a plain list of arguments says which of them are optional.
    if _COMBINING & schema.keys() or call.arguments.keys() - schema.get("properties", {}).keys():
        return []
    given = {name for name, value in call.arguments.items() if type(value) in (int, float)}
    names = sorted(given.difference(required(tool)))
    sources = (m.content for m in this_task(messages) if _may_name_quantities(m))
    return [] if not names or any(re.search(_QUANTITY, text) for text in sources) else names


def _may_name_quantities(message: Message) -> bool:
    """Forge's notes have numbers of their own, but a summary stands for the results it replaced."""
    if message.is_note:
        return message.content.startswith(SUMMARY_HEADING)
    return message.role != "assistant"


def _with_only(tool: ToolSpec, names: set[str]) -> ToolSpec:
    schema = inline_references(tool.parameters)
    kept = {name: part for name, part in schema.get("properties", {}).items() if name in names}
    return evolve(tool, parameters={**schema, "properties": kept, "additionalProperties": False})
