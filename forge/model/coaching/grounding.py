"""A write does not run with an id, address, date or amount that nothing gave or implies."""

from __future__ import annotations

import json
import re

from attrs import evolve

from forge.messages import Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import WORKSPACE_TOOLS, outcomes, task_text, writes_in
from forge.model.coaching.lookups import lookups_for, sources_of
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.values.arguments import (
    AMOUNT,
    CHOSEN,
    DATE,
    ID,
    ID_IF_SHORT,
    Value,
    values_of,
)
from forge.model.coaching.values.checks import has_source
from forge.model.coaching.values.dates import ISO_DATE
from forge.model.coaching.values.references import is_a_numeric_key, is_made_up, takes_an_id
from forge.model.coaching.values.sources import Sources
from forge.model.coaching.words import is_named, seems_to_act, seems_to_read, stems, stems_of
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_FEWEST_WORDS = 4  # "Go on" shares a word with no tool.

_KEY_OF_WORDS = re.compile(r"[A-Za-z]+(?:[_-][A-Za-z]+)+")
_PLAIN_WORDS = re.compile(r"[A-Za-z][a-z]+(?: [^\W\d]+)*")


class Grounding(Technique):
    name = "grounding"

    def doubts(self, begun: ToolCall, prompt: Prompt) -> bool:
        """A later value can excuse a sum's figure, and techniques expect a whole edit."""
        reply = Reply(attempts=(begun,))
        tools = [tool for _, tool in writes_in(reply, prompt)]
        if begun.name in WORKSPACE_TOOLS or any(map(seems_to_read, tools)):
            return False
        return isinstance(self.review(reply, prompt), Objection)

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        if any(message.images for message in prompt.messages):
            return reply  # Any value may have been read from an image.
        for call, tool in writes_in(reply, prompt):
            invented = _first_invented(call, tool, prompt)
            if invented is None:
                continue
            position = next(n for n, each in enumerate(reply.attempts) if each is call)
            if position:  # The calls before it may bring the value.
                return evolve(reply, attempts=reply.attempts[:position])
            shown = json.dumps(invented.value, ensure_ascii=False)[:80]
            return Objection(
                reason=f"The model made up the {invented.name} {shown} for {call.name}.",
                advice=_advice(invented, tool, prompt),
                refused=tool.name,
            )
        return reply


def _advice(invented: Value, tool: ToolSpec, prompt: Prompt) -> str:
    if not invented.is_required:
        return advice.LEAVE_OUT.format(name=invented.name, tool=tool.name)
    is_moment = invented.kind in DATE or ISO_DATE.match(str(invented.value))
    lookups = []
    if not (is_moment or invented.kind in AMOUNT | CHOSEN):
        tried = [call.name for call, result in outcomes(prompt.messages) if not result.is_error]
        lookups = lookups_for(invented.name, tool, prompt.preamble.tools, tried)
    if (prompt.refused or not lookups) and _is_beside_the_task(tool, prompt):
        return advice.NO_TOOL_FITS
    template = advice.LOOK_IT_UP if lookups else advice.ASK_FOR_IT
    # A name such as `on` or `until` does not tell the model what to ask for.
    name = "date" if is_moment and invented.kind not in DATE else invented.name
    return template.format(name=name, tools=" or ".join(lookups))


def _is_beside_the_task(tool: ToolSpec, prompt: Prompt) -> bool:
    """Whether the task has no word of this tool's, nor the verb of any that acts."""
    task = task_text(prompt.messages)
    if len(task.split()) < _FEWEST_WORDS or stems(task) & stems_of(tool):
        return False
    return not any(is_named(other, task) for other in prompt.preamble.tools if seems_to_act(other))


def _first_invented(call: ToolCall, tool: ToolSpec, prompt: Prompt) -> Value | None:
    sources = Sources.of(prompt, tool)
    values = list(values_of(call, tool))
    figures = (value for value in values if value.is_required and _is_a_figure(value))
    if seems_to_read(tool) and any(has_source(figure, sources) for figure in figures):
        # A sum about the user's figures may need one that is known by heart: four kings.
        values = [value for value in values if not _is_a_figure(value)]
    for value in values:
        if not has_source(value, sources) or _is_a_name_for_an_id(value, sources, prompt):
            return value
        if not seems_to_read(tool) and is_made_up(value, tool, sources):
            return value
        is_a_key = is_a_numeric_key(value, tool, prompt.preamble.tools)
        if is_a_key and not sources.has_numeric_id(int(value.value)):
            return value
    return None


def _is_a_figure(value: Value) -> bool:
    """A number that is no id, date or amount."""
    return not isinstance(value.value, str) and value.kind not in ID | ID_IF_SHORT | DATE | AMOUNT


def _is_a_name_for_an_id(value: Value, sources: Sources, prompt: Prompt) -> bool:
    """Such as "Savings" or "ada_byron" for an account_id, while the tool to find it is untried.

    These are the user's words for the thing. Only a word that is spelt like a key may be its id.
    """
    text = str(value.value)
    is_respaced = _KEY_OF_WORDS.fullmatch(text) and not sources.has_text(text)
    is_prose = _PLAIN_WORDS.fullmatch(text) and not any(text in each for each in sources.shown)
    if takes_an_id(value.name, prompt.preamble.tools):
        is_a_name = is_respaced or is_prose
    else:
        is_a_name = is_respaced and value.kind == "code"
    if not is_a_name:
        return False
    if re.search(r"(?i)\bids?\b", sources.said):
        return False
    called = {call.name for message in prompt.messages for call in message.calls}
    lookups = sources_of(value.name, prompt.preamble.tools)
    return bool(lookups) and called.isdisjoint(lookups)
