"""A write that has succeeded is not run again with the same arguments, unless the task asks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import Message, Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    has_failed,
    may_write,
    outcomes,
    task_text,
    this_task,
    tool_named,
    writes_in,
)
from forge.model.coaching.repeat_wishes import may_wait, times_wanted, waits
from forge.model.coaching.sameness import is_reworded, is_the_same
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import UNFINISHED, is_general, seems_to_act, seems_to_read
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_LOOKING = re.compile(r"(?:cat|grep|head|ls|pwd|tail|wc)\b[^\n;&|>`$]*")


class Repeats(Technique):
    name = "repeats"

    def __init__(self) -> None:
        self._request: Message | None = None
        self._succeeded: list[ToolCall] = []

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        done = self._done(prompt)
        repeats = []
        for call, tool in writes_in(reply, prompt):
            if _is_unwanted(call, tool, done, prompt):
                repeats.append(call)
            else:
                done.append(call)
        if not repeats:
            return reply
        others = tuple(call for call in reply.attempts if not any(call is it for it in repeats))
        if others:
            return evolve(reply, attempts=others)
        is_an_act = _is_final(repeats[0], prompt) or repeats[0].name in WORKSPACE_TOOLS
        return Objection(
            reason=f"The model repeated a call to {repeats[0].name} that had already succeeded.",
            advice=advice.ALREADY_DONE if is_an_act else advice.ALREADY_READ,
            refused=repeats[0].name,
            wants_words=True,
        )

    def _done(self, prompt: Prompt) -> list[ToolCall]:
        """The calls that have succeeded in this task, with the acts that were pruned since."""
        request = None
        for message in this_task(prompt.messages):
            request = message
        if request is not self._request:
            self._request = request
            self._succeeded = []
        visible = [call for call, result in outcomes(prompt.messages) if not has_failed(result)]
        identities = set(map(id, visible))
        pruned = [call for call in self._succeeded if id(call) not in identities]
        self._succeeded = [call for call in pruned if _is_final(call, prompt)] + visible
        return list(self._succeeded)


def _is_final(call: ToolCall, prompt: Prompt) -> bool:
    """Whether a call is made for its effect. Any other may be needed again for its result."""
    tool = tool_named(call.name, prompt)
    return tool is not None and seems_to_act(tool) and not _depends_on_the_workspace(tool)


def _is_unwanted(call: ToolCall, tool: ToolSpec, done: Sequence[ToolCall], prompt: Prompt) -> bool:
    times = _times_done(call, tool, done, prompt)
    if not times or _is_polling(tool, prompt):
        return False
    return times >= times_wanted(task_text(prompt.messages), call, tool, prompt.preamble.tools)


def _times_done(call: ToolCall, tool: ToolSpec, done: Sequence[ToolCall], prompt: Prompt) -> int:
    """How often the call has succeeded since anything changed what it would do."""
    is_final = _is_final(call, prompt)
    times = 0
    for earlier in done:
        if is_the_same(call, earlier, tool) or (
            is_final and is_reworded(call, earlier, tool, prompt)
        ):
            times += 1
        elif times and _is_outdated_by(tool, earlier, prompt):
            times = 0
    return times


def _only_looks(call: ToolCall) -> bool:
    command = call.arguments.get("command") if call.name == "shell" else None
    return isinstance(command, str) and _LOOKING.fullmatch(command) is not None


def _is_outdated_by(tool: ToolSpec, call: ToolCall, prompt: Prompt) -> bool:
    """Tests are run again after an edit, and a balance is read again after a payment."""
    later = tool_named(call.name, prompt)
    if later is None or not may_write(later) or _only_looks(call):
        return False
    if tool.name in WORKSPACE_TOOLS:
        return True
    if seems_to_read(tool):
        return not seems_to_read(later)
    return _depends_on_the_workspace(tool) and later.name in WORKSPACE_TOOLS


def _depends_on_the_workspace(tool: ToolSpec) -> bool:
    return tool.name in WORKSPACE_TOOLS or is_general(tool)


def _is_polling(tool: ToolSpec, prompt: Prompt) -> bool:
    """Whether something is awaited, and this is the tool to ask about it."""
    task = task_text(prompt.messages)
    results = [result for call, result in outcomes(prompt.messages) if call.name == tool.name]
    is_unfinished = bool(results) and UNFINISHED.search(results[-1].content) is not None
    if seems_to_read(tool):
        return is_unfinished or may_wait(task)
    if tool.name == "shell" or not seems_to_act(tool):
        return is_unfinished and waits(task)
    return False
