"""What several techniques need to know about a conversation and its tools."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from forge.messages import LOOP_BREAKING, Message, Reply, ToolCall, ToolSpec
from forge.model.coaching.words import LONGEST_TASK
from forge.prompts.listings import is_tool_listing
from forge.prompts.prompt import Prompt

_FAILURE = re.compile(r"""(?i)\s*(?:error\b|failed\b|\{\s*"error": ?(?!null|false|""))""")
WORKSPACE_TOOLS = ("shell", "write_file", "edit_file", "apply_patch")
"""The coding tools that write. What a call does depends on the calls before it."""


def may_write(tool: ToolSpec) -> bool:
    """A tool that is not known to be read-only counts as one that writes."""
    return not (tool.read_only or tool.name in LOOP_BREAKING)


def tool_named(name: str, prompt: Prompt) -> ToolSpec | None:
    return next((tool for tool in prompt.preamble.tools if tool.name == name), None)


def has_built_in(name: str, prompt: Prompt) -> bool:
    """Whether the model has this coding tool of Forge's, and not another of the same name."""
    tool = tool_named(name, prompt)
    return tool is not None and tool.brief is not None


def writes_in(reply: Reply, prompt: Prompt) -> Iterator[tuple[ToolCall, ToolSpec]]:
    """The reply's valid calls that may write, each with its tool."""
    for call in reply.calls:
        tool = tool_named(call.name, prompt)
        if tool is not None and may_write(tool):
            yield call, tool


def this_task(messages: Sequence[Message]) -> Iterator[Message]:
    """From the newest message back to the request that set the task."""
    for message in reversed(messages):
        yield message
        if message.role == "user" and not (message.is_note or message.is_steering):
            return


def fresh_briefing(messages: Sequence[Message]) -> str:
    """The note that comes just before the task, until the model has taken its first step."""
    is_fresh = len(messages) > 1 and messages[-2].is_note and messages[-1].role == "user"
    return messages[-2].content if is_fresh else ""


def task_text(messages: Sequence[Message]) -> str:
    """All that the user has said about the present task."""
    said = [m.content for m in this_task(messages) if m.role == "user" and not m.is_note]
    return "\n".join(reversed(said))


def short_task(messages: Sequence[Message]) -> str:
    """The task, for a guess that rests on single words. Empty if it is too long for that."""
    task = task_text(messages)
    return task if len(task) <= LONGEST_TASK else ""


def with_calls(messages: Iterable[Message]) -> Iterator[tuple[Message, ToolCall | None]]:
    """Each message, with the call that it is the result of, if it is one."""
    calls: dict[str | None, ToolCall] = {}
    for message in messages:
        if message.calls:
            calls = {call.id: call for call in message.calls}
        yield message, calls.get(message.call_id) if message.role == "tool" else None


def outcomes(messages: Sequence[Message]) -> list[tuple[ToolCall, Message]]:
    """The present task's calls with their results, oldest first. None of them ends a turn.

    A search that found tools is left out too, as it has done nothing of the task.
    """
    return [
        (call, message)
        for message, call in with_calls(reversed(list(this_task(messages))))
        if call and call.name not in LOOP_BREAKING and not is_tool_listing(message)
    ]


def has_failed(result: Message) -> bool:
    """A tool may report its failure as text, and a client of the server has no other way."""
    return result.is_error or _FAILURE.match(result.content) is not None


def final_words(reply: Reply) -> str | None:
    """What a reply says to end the turn, in text or through a tool. None if it goes on."""
    if not reply.attempts:
        return reply.text
    call = reply.attempts[0]
    words = next(iter(call.arguments.values()), None)
    return words if call.name in LOOP_BREAKING and isinstance(words, str) else None
