"""What the techniques that check a call all need to know about it and its task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from forge.messages import LOOP_BREAKING, Message, Reply, ToolCall, ToolSpec
from forge.model.coaching.technique import Resample
from forge.prompts.prompt import Prompt
from forge.protocol.schema.references import inline_references


def only_call(reply: Reply, prompt: Prompt) -> tuple[ToolCall, ToolSpec] | None:
    """A reply's one valid call and its tool, unless that call ends the turn."""
    if len(reply.calls) != 1 or reply.calls[0].name in LOOP_BREAKING:
        return None
    call = reply.calls[0]
    return next(((call, tool) for tool in prompt.preamble.tools if tool.name == call.name), None)


def required(tool: ToolSpec) -> Sequence[str]:
    return inline_references(tool.parameters).get("required") or ()


def alternatives_to(tool: ToolSpec, prompt: Prompt) -> list[ToolSpec]:
    """The harmless ones, where that is known: a model that is pushed aside may pick anything."""
    tools = prompt.preamble.tools
    others = [other for other in tools if other is not tool]
    if any(each.read_only for each in tools):
        return [other for other in others if _is_harmless(other)]
    return others


def resample_among(tools: Sequence[ToolSpec], reason: str, prompt: Prompt) -> Resample | None:
    """With no way to decline, the model would be forced into an action that it did not choose."""
    may_decline = prompt.preamble.allow_text or any(map(_is_harmless, tools))
    return Resample(reason, tools) if tools and may_decline else None


def this_task(messages: Sequence[Message]) -> Iterator[Message]:
    """From the newest message back to the request that set the task."""
    for message in reversed(messages):
        yield message
        if message.role == "user" and not (message.is_note or message.is_steering):
            return


def _is_harmless(tool: ToolSpec) -> bool:
    return tool.read_only or tool.name in LOOP_BREAKING
