"""Before an act that the task does not name, the model says which act the task asks for.

A small model drifts into acts that nobody wanted. Asked yes or no, it agrees with nearly anything.
Given the acts to choose from, it can tell when the task asks for none of them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

from forge.messages import Message, Reason, Reply, ToolSpec
from forge.model.coaching.choices import MOST_OPTIONS, lettered, picked_in
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    may_write,
    outcomes,
    short_task,
    this_task,
    writes_in,
)
from forge.model.coaching.technique import Inquiry, Objection, Technique
from forge.model.coaching.words import (
    is_about,
    is_general,
    is_named,
    seems_to_act,
    stems,
    stems_of,
    words_of,
)
from forge.prompts import advice
from forge.prompts.prompt import Prompt


class Intent(Technique):
    name = "intent"

    def __init__(self) -> None:
        self._asked_about: list[Message] = []
        self._is_wanted: dict[str, bool] = {}

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        said = [m for m in this_task(prompt.messages) if m.role == "user" and not m.is_note]
        if list(map(id, said)) != list(map(id, self._asked_about)):
            self._asked_about = said
            self._is_wanted = {}
        for _, tool in writes_in(reply, prompt):
            if self._is_wanted.get(tool.name) is False:
                return _refusal(tool)
        return reply

    def inquire(self, reply: Reply, prompt: Prompt) -> Inquiry | None:
        task = short_task(prompt.messages)
        if not task or _answers_a_question(prompt.messages):
            return None
        instructions = "\n".join(prompt.preamble.instructions)
        for _, tool in writes_in(reply, prompt):
            is_spoken_of = _is_spelt_out(tool, task) or is_about(tool, instructions)
            if _is_one_act(tool) and not is_spoken_of and tool.name not in self._is_wanted:
                options = _options(tool, task, prompt)
                return Inquiry(_question(options), partial(self._judge, tool, options))
        return None

    def _judge(self, tool: ToolSpec, options: Sequence[ToolSpec], answer: str) -> Objection | None:
        """Only "none" holds a call back. Between two acts, the answer is no surer than the call."""
        if picked_in(answer) == len(options):
            self._is_wanted = {each.name: False for each in options} | self._is_wanted
            return _refusal(tool)
        self._is_wanted[tool.name] = True
        return None


def _refusal(tool: ToolSpec) -> Objection:
    return Objection(
        reason=f"The model called {tool.name}, and then said that the task does not ask for it.",
        advice=advice.NOT_WANTED,
        refused=tool.name,
        wants_words=True,
    )


def _is_spelt_out(tool: ToolSpec, task: str) -> bool:
    """Its verb alone is not enough: "add up the guests" does not ask for add_reminder."""
    name = stems(tool.name)
    return is_named(tool, task) and len(name & stems(task)) >= min(len(name), 2)


def _is_one_act(tool: ToolSpec) -> bool:
    """A shell or an editor is a means to any end, which no task needs to ask for."""
    is_a_means = is_general(tool) or tool.name in WORKSPACE_TOOLS
    return may_write(tool) and seems_to_act(tool) and not is_a_means


def _answers_a_question(messages: Sequence[Message]) -> bool:
    """Then the request is in an earlier turn, or the user has just agreed to the act."""
    earlier = dropwhile(lambda each: each.role != "user" or each.is_note, reversed(messages))
    last = next((message for message in earlier if message.role == "assistant"), None)
    if last is None:
        return False
    has_asked = any(call.name == Reason.ASK_QUESTION for call in last.calls)
    return has_asked or re.search(r"(?i)[?？]|\bplease\b|\bI need\b", last.content) is not None


def _options(tool: ToolSpec, task: str, prompt: Prompt) -> list[ToolSpec]:
    """The tool, and those acts not yet done that are nearest to the task, in their own order."""
    done = {call.name for call, result in outcomes(prompt.messages) if not result.is_error}
    acts = [each for each in prompt.callable_tools if _is_one_act(each)]
    others = [each for each in acts if each != tool and each.name not in done]
    others.sort(key=lambda each: -len(stems(task) & stems_of(each)))
    chosen = [tool, *others[: MOST_OPTIONS - 1]]
    return [each for each in acts if each in chosen]


def _question(options: Sequence[ToolSpec]) -> str:
    texts = [tool.description.strip() or " ".join(words_of(tool.name)) for tool in options]
    return advice.WHICH_ACT.format(options=lettered(texts, advice.NONE_OF_THESE))
