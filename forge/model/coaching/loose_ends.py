"""A model that acts before it has looked, or stops before it has finished, is sent back once."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forge.messages import Message, Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    final_words,
    has_failed,
    outcomes,
    short_task,
    tool_named,
    writes_in,
)
from forge.model.coaching.lookups import readers_of
from forge.model.coaching.mix_ups import rows_meant
from forge.model.coaching.rows import id_label, is_label, listed_rows, parsed
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.values.arguments import values_of
from forge.model.coaching.words import clauses, seems_to_act, stems
from forge.prompts import advice
from forge.prompts.prompt import Prompt

Outcomes = Sequence[tuple[ToolCall, Message]]

_EVERY = re.compile(r"(?i)\b(?:all|every\w*|each|whatever)\b")
_NARROWS = re.compile(r"(?i)\d|\b(?:than|over|under|before|after|that|which|who|with|only)\b")


class LooseEnds(Technique):
    name = "loose_ends"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        task = short_task(prompt.messages)
        has_own_ways = any(tool.name in WORKSPACE_TOOLS for tool in prompt.preamble.tools)
        if not task or has_own_ways or prompt.refused:
            return reply
        done = outcomes(prompt.messages)
        if final_words(reply) is None:
            return _acts_on_all_unseen(reply, task, prompt) or reply
        if not done:
            return reply
        tools = (tool_named(call.name, prompt) for call, _ in done)
        if acts := [tool for tool in tools if tool and seems_to_act(tool)]:
            return _row_left(task, done, acts[-1]) or reply
        return _gave_up(done, prompt) or reply


def _acts_on_all_unseen(reply: Reply, task: str, prompt: Prompt) -> Objection | None:
    """For "hide all her comments", it must first learn which they are."""
    if not _EVERY.search(task) or any(message.role == "tool" for message in prompt.messages):
        return None
    for _, tool in writes_in(reply, prompt):
        if not seems_to_act(tool) or _EVERY.search(f"{tool.name} {tool.description}"):
            continue
        thing = stems(" ".join(list(tool.parameters.get("required") or ())[:1]))
        is_named_by_id = len(re.findall(r"\b\w*\d\w*", task)) > 2
        listing = [each for each in readers_of(prompt.preamble.tools) if thing & stems(each.name)]
        if listing and not is_named_by_id:
            return Objection(
                reason=f"The model called {tool.name} before it knew which items the task means.",
                advice=advice.FIND_WHICH.format(tool=listing[0].name),
            )
    return None


def _row_left(task: str, done: Outcomes, tool: ToolSpec) -> Objection | None:
    """It has acted on some of the rows that the task names as "all", and on no others."""
    if not (every := _EVERY.search(task)) or has_failed(done[-1][1]):
        return None
    calls = (call for call, _ in done if call.name == tool.name)
    used = {str(each.value) for call in calls for each in values_of(call, tool)}
    for _, result in reversed(done):
        rows = listed_rows(parsed(result))
        if not ((label := id_label(rows)) and (selection := rows_meant(task, rows))):
            continue
        phrase = clauses(task[every.start() :])[0].partition(selection.text)[2]
        ids = [str(row.get(label)) for row in selection.rows]
        left = [each for each in ids if each not in used and is_label(each)]
        if 0 < len(left) < len(ids) and not _NARROWS.search(" ".join(phrase.split()[:3])):
            return Objection(
                reason=f"The model stopped before it had come to {label} {left[0]}.",
                advice=advice.ROW_LEFT.format(label=label, id=left[0]),
            )
    return None


def _gave_up(done: Outcomes, prompt: Prompt) -> Objection | None:
    """Its only lookup failed on a name, and an untried tool lists such things."""
    call, result = done[-1]
    names = [name for name, value in call.arguments.items() if not re.search(r"\d", str(value))]
    if len(done) > 1 or not has_failed(result) or not names:
        return None
    for tool in readers_of(prompt.preamble.tools):
        takes_the_same = not set(names).isdisjoint(tool.parameters.get("required") or ())
        if not takes_the_same and stems(" ".join(names)) & stems(tool.name):
            return Objection(
                reason=f"The model gave up after {call.name} failed, with a lookup untried.",
                advice=advice.LOOK_FIRST.format(tool=tool.name),
                only_to_look=True,
            )
    return None
