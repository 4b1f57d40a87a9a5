"""A tool that acts is not used for a question, against an order, or in place of a refused one."""

from __future__ import annotations

import re

from attrs import evolve

from forge.messages import Reply, ToolSpec
from forge.model.coaching.conversation import task_text, writes_in
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import clauses, is_named, seems_to_act, words_of
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_QUESTION = re.compile(
    r"(?i)\W*(?:(?:hey|hi|so|and|also|ok|please)\W+)*"
    r"(?:wh(?:at|ich|o|om|ose|en|ere|y)|how|is|are|was|were|does|did|has)\b"
    r"(?! (?:about|if|don't|not|it possible)\b)[^.!?\n]*\?\s*"
)
# Whether these change anything depends on their arguments, and a question may need them.
_GENERAL = {"shell", "run", "execute", "exec", "call", "request", "spawn", "ask"}
_LONGEST_TASK = 1000


class Requests(Technique):
    name = "requests"

    def prepare(self, prompt: Prompt) -> Prompt:
        task = task_text(prompt.messages)
        if not _QUESTION.fullmatch(task):
            return prompt
        # All or none, as a model that is kept from one action may take another.
        acting = [tool for tool in prompt.preamble.tools if _acts(tool)]
        if any(is_named(tool, task) for tool in acting):
            return prompt
        return evolve(prompt, withheld=frozenset(tool.name for tool in acting))

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        for _, tool in writes_in(reply, prompt):
            if tool.name in self.prepare(prompt).withheld:
                return Objection(
                    reason=f"The model called {tool.name}, but it was only asked a question.",
                    advice=advice.ONLY_A_QUESTION.format(tool=tool.name),
                    refused=tool.name,
                )
            if _acts(tool) and _is_forbidden(tool, task_text(prompt.messages)):
                return Objection(
                    reason=f"The model called {tool.name}, which it was told not to do.",
                    advice=advice.TOLD_NOT_TO.format(tool=tool.name),
                    refused=tool.name,
                )
            if _is_a_stand_in(tool, prompt):
                return Objection(
                    reason=f"The model turned to {tool.name}, which nobody asked for.",
                    advice=advice.NOT_ASKED_FOR.format(tool=tool.name),
                    refused=tool.name,
                )
        return reply


def _acts(tool: ToolSpec) -> bool:
    verbs = {*words_of(tool.name)[:1], *words_of(tool.description)[:1]}
    return seems_to_act(tool) and _GENERAL.isdisjoint(verbs)


def _is_a_stand_in(tool: ToolSpec, prompt: Prompt) -> bool:
    """A model that is refused one action may take any other. Only a longer task may want it."""
    if not prompt.refused or tool.name == prompt.refused[0] or not seems_to_act(tool):
        return False
    task = task_text(prompt.messages)
    return len(clauses(task)) == 1 and not is_named(tool, task)


def _is_forbidden(tool: ToolSpec, task: str) -> bool:
    """Whether all that the task says of the tool's verb is "do not", with no condition."""
    if len(task) > _LONGEST_TASK:
        return False
    naming = [clause for clause in clauses(task) if is_named(tool, clause)]
    return bool(naming) and all(_forbids(clause, tool) for clause in naming)


def _forbids(clause: str, tool: ToolSpec) -> bool:
    order = re.search(r"(?i)\b(?:do not|don['’]?t|never) (\w+)", clause)
    if order is None or not is_named(tool, order[1]):
        return False
    return not re.search(r"(?i)\b(?:if|unless|until|before|twice|again|more|other)", clause)
