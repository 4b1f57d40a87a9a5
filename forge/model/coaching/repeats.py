"""A write that has succeeded is not run again with the same arguments, unless the task asks."""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import (
    has_failed,
    may_write,
    outcomes,
    task_text,
    tool_named,
    writes_in,
)
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.values.numbers import NUMBER, numbers_in
from forge.model.coaching.words import (
    NEGATION,
    UNFINISHED,
    clauses,
    is_named,
    seems_to_act,
    seems_to_read,
)
from forge.prompts import advice
from forge.prompts.prompt import Prompt

# In English, Spanish, French, German, Italian, Portuguese, Dutch, Russian, Chinese and Japanese.
_WAITING = re.compile(
    r"(?i)\b(?:until|till|poll\w*|wait\w*|again|as soon as|once|when|monitor\w*|watch|hasta"
    r"|jusqu\w*|bis|finch[eé]|fino a|até|totdat|пока)\b|直到|まで"
)
_ON_AND_ON = re.compile(
    r"(?i)\b(?:keep (?:on )?\w+ing|repeat(?:edly)?|again and again|over and over"
    r"|as (?:often|many times) as)\b"
)
_TWICE = re.compile(r"(?i)\b(?:twice|two identical|zweimal|дважды)\b")
_TIMES = re.compile(
    rf"(?i)({NUMBER}) ?(?:(?:more|separate) )?(?:times|copies|veces|fois|mal|volte|vezes|keer)\b"
    r"|(\d+) ?(?:раза?\b|次|回)"
)
_ONCE_MORE = re.compile(r"(?i)\b(?:again|once more|one more|a second time|another|repeat)\b")
# What these do depends on the workspace, so a call is a new one once something has changed there.
_OF_THE_WORKSPACE = ("shell", "write_file", "edit_file", "apply_patch")


class Repeats(Technique):
    name = "repeats"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        writes = list(writes_in(reply, prompt))
        if not writes:
            return reply
        done = [call for call, result in outcomes(prompt.messages) if not has_failed(result)]
        repeats = []
        for call, tool in writes:
            times = _times_done(call, tool, done, prompt)
            if not times or times < _times_wanted(tool, prompt) or _is_polling(tool, prompt):
                done.append(call)
            else:
                repeats.append(call)
        others = tuple(call for call in reply.attempts if not any(call is it for it in repeats))
        if others:
            return evolve(reply, attempts=others)
        return Objection(
            reason=f"The model repeated a call to {repeats[0].name} that had already succeeded.",
            advice=advice.ALREADY_DONE.format(tool=repeats[0].name),
            refused=repeats[0].name,
        )


def _times_done(call: ToolCall, tool: ToolSpec, done: Sequence[ToolCall], prompt: Prompt) -> int:
    times = 0
    for earlier in done:
        if earlier.name == call.name and _with_defaults(earlier, tool) == _with_defaults(
            call, tool
        ):
            times += 1
        elif tool.name in _OF_THE_WORKSPACE and _may_have_written(earlier, prompt):
            times = 0  # As when the tests are run again after an edit.
    return times


def _with_defaults(call: ToolCall, tool: ToolSpec) -> dict[str, object]:
    """To spell out a default makes no new call."""
    arguments = dict(call.arguments)
    for name, schema in (tool.parameters.get("properties") or {}).items():
        if isinstance(schema, dict) and "default" in schema:
            arguments.setdefault(name, schema["default"])
    return arguments


def _may_have_written(call: ToolCall, prompt: Prompt) -> bool:
    tool = tool_named(call.name, prompt)
    return tool is None or may_write(tool)


def _times_wanted(tool: ToolSpec, prompt: Prompt) -> float:
    """How often the task asks for one call. A clause that names another tool is about that one."""
    others = [other for other in prompt.preamble.tools if may_write(other) and other is not tool]
    wanted = 1.0
    for position, clause in enumerate(clauses(task_text(prompt.messages))):
        is_about_it = is_named(tool, clause) or not any(is_named(o, clause) for o in others)
        if NEGATION.search(clause) or not is_about_it:
            continue
        if _TWICE.search(clause):
            times = 2.0
        elif found := _TIMES.search(clause):
            times = max(numbers_in(found[1] or found[2]), default=1)
        else:
            times = 1.0
        # In a first clause, "again" speaks of something before the task.
        is_added = position > 0 and (_ONCE_MORE.search(clause) or " more times" in clause)
        wanted = wanted + times if is_added else max(wanted, times)
    return wanted


def _is_polling(tool: ToolSpec, prompt: Prompt) -> bool:
    """Whether the task waits for something, and this is the tool to go on with."""
    task = task_text(prompt.messages)
    for clause in clauses(task):
        if _ON_AND_ON.search(clause) and is_named(tool, clause) and not NEGATION.search(clause):
            return True
    if seems_to_act(tool) or not (_WAITING.search(task) or _ON_AND_ON.search(task)):
        return False
    results = [result for call, result in outcomes(prompt.messages) if call.name == tool.name]
    return seems_to_read(tool) or any(UNFINISHED.search(last.content) for last in results[-1:])
