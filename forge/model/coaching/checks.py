"""Calls that are valid, but that a small model most likely made by mistake.

Such a reply is drawn again under a narrower constraint. Running it would cost more than the step,
since a small model copies what it sees, its own mistakes included.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from attrs import evolve, frozen

from forge.messages import LOOP_BREAKING, Message, Reason, ToolCall, ToolSpec
from forge.prompts.notes import SUMMARY_HEADING
from forge.protocol.schema.references import inline_references

_ID_NAME = r"(\w*_)?(id|ID)|\w*[a-z](Id|ID)"
_COMBINING = {"allOf", "anyOf", "oneOf", "if", "dependentRequired", "dependencies"}
_EMAIL_ADDRESS = r"[^\s@]+@[^\s@]+\.[a-z]+"
# A letter outside ASCII counts too, as it may spell a number in a language that this does not know.
_QUANTITY = (
    r"(?i)\b\d|[^\W\x00-\x7f]|\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven"
    r"|twelve|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|\w+illion|dozen"
    r"|half|once|twice|single|double|couple|pair|few|first|second|third|last|minute|hour|day|night"
    r"|week|month|year|decade)s?\b"
)


@frozen
class Doubt:
    """`instead` are the tools to choose from in the next draw."""

    reason: str
    instead: Sequence[ToolSpec]


def doubt_about(
    call: ToolCall, messages: Sequence[Message], tools: Sequence[ToolSpec], *, allow_text: bool
) -> Doubt | None:
    spec = next((tool for tool in tools if tool.name == call.name), None)
    if spec is None or call.name in LOOP_BREAKING:
        return None
    others = [tool for tool in tools if tool is not spec]
    if any(tool.read_only for tool in tools):  # A model that is pushed aside may pick anything.
        others = list(filter(_is_harmless, others))
    if name := next(_made_up_ids(call, spec, messages), None):
        # Any tool that needs the same value would get the same guess, and the task is not done.
        able = [t for t in others if name not in _required(t) and t.name != Reason.TASK_COMPLETION]
        doubt = Doubt(f"The model made up the {name} for {call.name}.", able)
    elif _is_repeat(call, messages):
        # Given the chance, a small model that is stuck puts the user's question back to them.
        onward = [tool for tool in others if tool.name != Reason.ASK_QUESTION]
        doubt = Doubt(f"The model repeated its call to {call.name}.", onward)
    elif names := _made_up_numbers(call, spec, messages):
        reason = f"The model made up the {' and '.join(names)} for {call.name}."
        return Doubt(reason, [_with_only(spec, call.arguments.keys() - names)])
    else:
        return None
    # With no way to decline, the model would be forced into an action that it did not choose.
    may_decline = allow_text or any(map(_is_harmless, doubt.instead))
    return doubt if doubt.instead and may_decline else None


def _is_harmless(tool: ToolSpec) -> bool:
    return tool.read_only or tool.name in LOOP_BREAKING


def _required(spec: ToolSpec) -> Sequence[str]:
    return inline_references(spec.parameters).get("required") or ()


def _with_only(spec: ToolSpec, names: set[str]) -> ToolSpec:
    schema = inline_references(spec.parameters)
    kept = {k: v for k, v in schema.get("properties", {}).items() if k in names}
    return evolve(spec, parameters={**schema, "properties": kept, "additionalProperties": False})


def _made_up_ids(call: ToolCall, spec: ToolSpec, messages: Sequence[Message]) -> Iterator[str]:
    """Required ids and addresses that nobody gave the model."""
    for name in _required(spec):
        value = call.arguments.get(name)
        if not isinstance(value, str):
            continue
        if re.fullmatch(_ID_NAME, name) or re.fullmatch(_EMAIL_ADDRESS, value[:320]):
            sources = [str(spec), *(m.content for m in messages if m.role != "assistant")]
            if not any(value.casefold() in source.casefold() for source in sources):
                yield name


def _made_up_numbers(call: ToolCall, spec: ToolSpec, messages: Sequence[Message]) -> list[str]:
    """Optional numbers, in a task in which neither the user nor a tool has named any quantity."""
    schema = inline_references(spec.parameters)
    # Only a plain list of arguments says which of them are optional.
    if _COMBINING & schema.keys() or call.arguments.keys() - schema.get("properties", {}).keys():
        return []
    given = {name for name, value in call.arguments.items() if type(value) in (int, float)}
    names = sorted(given.difference(_required(spec)))
    sources = (m.content for m in _this_task(messages) if _may_name_quantities(m))
    return [] if not names or any(re.search(_QUANTITY, text) for text in sources) else names


def _may_name_quantities(message: Message) -> bool:
    """Forge's notes have numbers of their own, but a summary stands for the results it replaced."""
    if message.is_note:
        return message.content.startswith(SUMMARY_HEADING)
    return message.role != "assistant"


def _is_repeat(call: ToolCall, messages: Sequence[Message]) -> bool:
    """Whether this very call has just succeeded, or has just failed twice."""
    latest = list(islice((m for m in _this_task(messages) if not m.is_note), 4))
    failures = 0
    for result, reply in zip(latest[::2], latest[1::2], strict=False):
        made = [(each.name, each.arguments) for each in reply.calls]
        if result.role != "tool" or made != [(call.name, call.arguments)]:
            break
        if not result.is_error:
            return True
        failures += 1
    return failures > 1


def _this_task(messages: Sequence[Message]) -> Iterator[Message]:
    """From the newest message back to the request that set the task."""
    for message in reversed(messages):
        if message.role != "system":
            yield message
        if message.role == "user" and not (message.is_note or message.is_steering):
            return
