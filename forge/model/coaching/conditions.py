"""In a task with a condition, the model looks before it acts, and says where the condition stands.

Otherwise its first token decides between acting and answering, before it has weighed anything.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import LOOP_BREAKING, Message, Reply, ToolSpec
from forge.model.coaching.annotating import Annotating
from forge.model.coaching.conversation import outcomes, task_text, tool_named, writes_in
from forge.model.coaching.technique import Objection
from forge.model.coaching.words import seems_to_act, seems_to_read, stems, stems_of
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_CONDITION = re.compile(
    r"(?i)(?:\b(?:if|unless|in case|provided|as long as|only when|falls|wenn|si|если)\b"
    r"(?! (?:you|possible|so|needed|necessary)\b)|如果|場合)([^,.;!?\n]*)"
)
_STATE = re.compile(r"(?i)\Aif .*\b(?:is|are|was|been) ([a-z]{3,})\s*\Z")
_LONGEST_TASK = 1000  # In a longer one, such as a file that was attached, "if" means little.


class Conditions(Annotating):
    name = "conditions"

    def note(self, said: Sequence[Message], results: Sequence[Message], tool: ToolSpec) -> str:
        condition = _condition("\n".join(message.content for message in said))
        if not condition or seems_to_act(tool):
            return ""
        state = _STATE.search(condition)
        is_the_check = stems(condition) & stems_of(tool)
        if state and is_the_check and stems(state[1]).isdisjoint(stems(results[-1].content)):
            return f"{advice.DOES_NOT_SAY.format(state=state[1])} {advice.WEIGH_THE_CONDITION}"
        return advice.WEIGH_THE_CONDITION

    def prepare(self, prompt: Prompt) -> Prompt:
        called = _called(prompt) if _condition(task_text(prompt.messages)) else []
        prompt = super().prepare(prompt)
        return evolve(
            prompt,
            preamble=evolve(prompt.preamble, keeps_thoughts=True),
            thought_first=prompt.thought_first or (bool(called) and not seems_to_act(called[-1])),
        )

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        task = task_text(prompt.messages)
        condition = _condition(task)
        acting = [tool for _, tool in writes_in(reply, prompt) if seems_to_act(tool)]
        if not (condition and acting) or any(map(seems_to_act, _called(prompt))):
            return reply
        if (check := _unused_check(condition, task, prompt)) is None:
            return reply
        return Objection(
            reason=f"The model called {acting[0].name} before it had checked the condition.",
            advice=advice.CHECK_FIRST.format(tool=check.name),
        )


def _condition(task: str) -> str:
    found = _CONDITION.search(task) if len(task) <= _LONGEST_TASK else None
    return found[0] if found else ""


def _called(prompt: Prompt) -> list[ToolSpec]:
    """The tools that have given a result in this task."""
    names = (call.name for call, result in outcomes(prompt.messages) if not result.is_error)
    return [tool for name in names if (tool := tool_named(name, prompt))]


def _unused_check(condition: str, task: str, prompt: Prompt) -> ToolSpec | None:
    """The reading tool that best fits the condition's words, unless it has been called."""
    if re.match(r"(?i)\w+ (?:it|that|they|there)\b", condition):  # It is named before the "if".
        condition = task.partition(condition)[0] + condition
    readers = [
        tool
        for tool in prompt.preamble.tools
        if tool.name not in LOOP_BREAKING and (tool.read_only or seems_to_read(tool))
    ]
    fit = {tool.name: len(stems(condition) & stems_of(tool)) for tool in readers}
    best = [tool for tool in readers if 0 < fit[tool.name] == max(fit.values())]
    called = _called(prompt)
    return None if any(tool in called for tool in best) else next(iter(best), None)
