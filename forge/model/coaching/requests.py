"""A tool that acts is not used for a question, against an order, or in place of a refused one."""

from __future__ import annotations

import re

from attrs import evolve

from forge.messages import Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import WORKSPACE_TOOLS, task_text, writes_in
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import (
    clauses,
    is_general,
    is_named,
    seems_to_act,
    stems,
    stems_of,
    words_of,
)
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_QUESTION = re.compile(
    r"(?i)\W*(?:(?:hey|hi|so|and|also|ok|please)\W+)*"
    r"(?:wh(?:at|ich|o|om|ose|en|ere|y)|how|is|are|was|were|does|did|has)\b"
    r"(?! (?:about|if|don't|not|it possible)\b)[^.!?\n]*\?\s*"
)
_POLITE_REQUEST = re.compile(r"(?i)\b(?:(?:can|could|would|will) you|you (?:can|could))\b")
# A tool that is described with one of these works out an answer, and so a question may need it.
_COMPUTING = {
    *("convert", "translate", "summarize", "summarise", "estimate", "evaluate", "solve"),
    *("multiply", "divide", "subtract", "sum", "numbers", "integers"),
}
_BAN = re.compile(r"(?i)\b(?:do not|don['’]?t|never) (\w+)([^,:(—]*)")
_EXCEPTION = re.compile(r"(?i)\b(?:if|unless|until|before|twice|again|more|other)")
# These leave a ban as wide as it was: "do not send her anything yet".
_VAGUE = stems(
    "any anything anyone anybody all the this that these those them her him his their our "
    "yet now just please today for out"
)
_LONGEST_TASK = 1000


class Requests(Technique):
    name = "requests"

    def prepare(self, prompt: Prompt) -> Prompt:
        task = task_text(prompt.messages)
        if not _QUESTION.fullmatch(task) or _POLITE_REQUEST.search(task):
            return prompt
        # All or none, as a model that is kept from one action may take another.
        acting = [tool for tool in prompt.preamble.tools if _acts(tool)]
        if any(is_named(tool, task) for tool in acting):
            return prompt
        return evolve(prompt, withheld=frozenset(tool.name for tool in acting))

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        for call, tool in writes_in(reply, prompt):
            if tool.name in self.prepare(prompt).withheld:
                return Objection(
                    reason=f"The model called {tool.name}, but it was only asked a question.",
                    advice=advice.ONLY_A_QUESTION.format(tool=tool.name),
                    refused=tool.name,
                )
            if _acts(tool) and _is_forbidden(call, tool, task_text(prompt.messages)):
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
    """Whether the tool seems to change something, whatever its arguments."""
    computes = not _COMPUTING.isdisjoint(words_of(f"{tool.name} {tool.description}")[:5])
    return seems_to_act(tool, by_known_verb=True) and not (is_general(tool) or computes)


def _is_a_stand_in(tool: ToolSpec, prompt: Prompt) -> bool:
    """A model that is refused one action may take any other. Only a longer task may want it."""
    if not prompt.refused or tool.name == prompt.refused[0] or not seems_to_act(tool):
        return False
    if tool.name in WORKSPACE_TOOLS and prompt.refused[0] in WORKSPACE_TOOLS:
        return False  # "Fix the bug" names none of the tools that it needs.
    task = task_text(prompt.messages)
    return len(clauses(task)) == 1 and not is_named(tool, task)


def _is_forbidden(call: ToolCall, tool: ToolSpec, task: str) -> bool:
    """Whether all that the task says of the tool's verb is "do not", and that covers this call."""
    if len(task) > _LONGEST_TASK:
        return False
    naming = [clause for clause in clauses(task) if is_named(tool, clause)]
    return bool(naming) and all(_forbids(clause, call, tool) for clause in naming)


def _forbids(clause: str, call: ToolCall, tool: ToolSpec) -> bool:
    """A ban with an object, as in "don't delete P-8", covers only a call with that value."""
    ban = _BAN.search(clause)
    if ban is None or not is_named(tool, ban[1]) or _EXCEPTION.search(clause):
        return False
    target = re.split(r" (?:or|because|as|since|-) ", ban[2])[0]
    if not re.search(r"\d", target) and stems(target) <= _VAGUE | stems_of(tool):
        return True
    values = (re.escape(str(value)) for value in call.arguments.values() if value)
    short = (value for value in values if len(value) <= _LONGEST_TASK)
    return any(re.search(rf"(?i) {value}\s*$", target) for value in short)
