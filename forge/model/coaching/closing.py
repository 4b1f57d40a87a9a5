"""After what looks like the last result that a task needs, the reply must open with words.

A small model that has made one call tends to make another. Once it has begun a sentence, it
answers. Every tool stays open to it after that sentence.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import LOOP_BREAKING, Message, ToolCall, ToolSpec
from forge.model.coaching.chore_words import only_asks
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    has_built_in,
    has_failed,
    outcomes,
    short_task,
    tool_named,
)
from forge.model.coaching.repeat_wishes import times_wanted
from forge.model.coaching.rows import list_in, listed_rows, parsed, selected_by
from forge.model.coaching.technique import Technique
from forge.model.coaching.values.numbers import is_id_label
from forge.model.coaching.words import EACH, UNFINISHED, is_general, seems_to_act, stems
from forge.prompts.listings import is_tool_listing, only_guides
from forge.prompts.prompt import Prompt

_SEVERAL = re.compile(r"(?i)\b(?:and|then|also|both|than|or|y|et|und|e|и)\b|&")
_ASKS = re.compile(r"(?i)[?？]|\b(?:tell|show|give) me\b|\bi need\b")
_KEY = re.compile(r'"(\w+)": ?')

Outcomes = Sequence[tuple[ToolCall, Message]]


class Closing(Technique):
    name = "closing"

    def prepare(self, prompt: Prompt) -> Prompt:
        return evolve(prompt, thought_first=True) if _looks_done(prompt) else prompt


def _looks_done(prompt: Prompt) -> bool:
    task = short_task(prompt.messages)
    if not task or prompt.messages[-1].role != "tool" or not (done := outcomes(prompt.messages)):
        return False
    call, result = done[-1]
    tool = tool_named(call.name, prompt)
    if is_tool_listing(prompt.messages[-1]) or (tool and only_guides(tool)):
        return False
    if tool is None or has_failed(result) or tool.name in WORKSPACE_TOOLS or is_general(tool):
        return False
    if call.name == "read_file" and has_built_in(call.name, prompt):
        return only_asks(task)
    if seems_to_act(tool):
        is_wanted_once = times_wanted(task, call, tool, prompt.preamble.tools) == 1
        return is_wanted_once and _has_acted_enough(task, done)
    if _SEVERAL.search(task) or EACH.search(task) or UNFINISHED.search(result.content):
        return False
    if any((list_in(parsed(earlier)) or ())[1:] for _, earlier in done[:-1]):
        return False  # It may be going through a list.
    return bool(_ASKS.search(task)) and not _leads_on(task, done, prompt.preamble.tools)


def _has_acted_enough(task: str, done: Outcomes) -> bool:
    """Once for each row that the task selects, or else once if it asks for one thing."""
    last = done[-1][0]
    times = sum(call.name == last.name for call, _ in done)
    took_a_list = any(isinstance(value, list) for value in last.arguments.values())
    if len(_SEVERAL.findall(task)) > took_a_list:
        return False  # Unless the "and" went into a list, it may call for another act.
    for _, result in reversed(done[:-1]):
        rows = listed_rows(parsed(result))
        if selection := selected_by(task, rows):
            return times >= len(selection.rows)
        if rows[1:] and EACH.search(task):
            return times >= len(rows)
    return not EACH.search(task)


def _leads_on(task: str, done: Outcomes, tools: Sequence[ToolSpec]) -> bool:
    """Whether the last result may hold an argument for a tool that has not been called."""
    text = done[-1][1].content
    keys = _KEY.findall(text)
    if not keys:
        return text.strip() != "[]"  # There is no telling what plain text holds.
    offered = stems(" ".join(keys))
    needs_more = "id" in keys and offered.isdisjoint(stems(task))
    called = {call.name for call, _ in done} | LOOP_BREAKING
    others = (tool for tool in tools if tool.name not in called and not seems_to_act(tool))
    wanted = (name for tool in others for name in tool.parameters.get("required") or ())
    return any(stems(name) & offered or (needs_more and is_id_label(name)) for name in wanted)
