"""Calls that are valid, but that a small model most likely made by mistake.

Such a reply is drawn again without its tool. Running it would cost more than the step, since a
small model copies what it sees, its own mistakes included.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from attrs import frozen

from forge.messages import LOOP_BREAKING, Message, Reason, ToolCall, ToolSpec

_ID_NAME = re.compile(r"(\w*_)?(id|ID)|\w*[a-z](Id|ID)")
_EMAIL_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+\.[a-z]+")


@frozen
class Doubt:
    """`instead` are the tools to choose from in the next draw."""

    reason: str
    instead: tuple[ToolSpec, ...]


def doubt_about(
    call: ToolCall, messages: Sequence[Message], tools: Sequence[ToolSpec]
) -> Doubt | None:
    spec = next((tool for tool in tools if tool.name == call.name), None)
    if spec is None or call.name in LOOP_BREAKING:
        return None
    others = [tool for tool in tools if tool is not spec]
    if name := next(_made_up(call, spec, messages), None):
        reason = f"The model made up the {name} for {call.name}."
        # Any tool that needs the same value would get the same guess, and the task is not done.
        others = [
            t for t in others if name not in _required(t) and t.name != Reason.TASK_COMPLETION
        ]
    elif _is_repeat(call, messages):
        reason = f"The model repeated its call to {call.name}."
    else:
        return None
    if any(tool.read_only for tool in tools):  # A model that is pushed aside may pick anything.
        others = [tool for tool in others if tool.read_only or tool.name in LOOP_BREAKING]
    return Doubt(reason, tuple(others)) if others else None


def _required(spec: ToolSpec) -> Sequence[str]:
    return spec.parameters.get("required") or ()


def _made_up(call: ToolCall, spec: ToolSpec, messages: Sequence[Message]) -> Iterator[str]:
    """Required ids and addresses that nobody gave the model."""
    for name in _required(spec):
        value = call.arguments.get(name)
        if isinstance(value, str) and (_ID_NAME.fullmatch(name) or _EMAIL_ADDRESS.fullmatch(value)):
            sources = [str(spec), *(m.content for m in messages if m.role != "assistant")]
            if not any(value.casefold() in source.casefold() for source in sources):
                yield name


def _is_repeat(call: ToolCall, messages: Sequence[Message]) -> bool:
    """Whether this very call has just succeeded, or has just failed twice."""
    task = takewhile(lambda m: m.role != "user" or m.is_note, reversed(messages))
    latest = list(islice((m for m in task if m.role != "user"), 4))
    failures = 0
    for result, reply in zip(latest[::2], latest[1::2], strict=False):
        if [(c.name, c.arguments) for c in reply.calls] != [(call.name, call.arguments)]:
            break
        if not result.is_error:
            return True
        failures += 1
    return failures > 1
