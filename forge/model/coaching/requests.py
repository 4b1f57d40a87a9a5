"""A tool that acts is not used for a question, against an order, or unasked after another."""

from __future__ import annotations

import re

from attrs import evolve

from forge.messages import Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    has_failed,
    outcomes,
    short_task,
    task_text,
    tool_named,
    writes_in,
)
from forge.model.coaching.rows import is_label
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import (
    LONGEST_TASK,
    clauses,
    is_about,
    is_an_act,
    is_general,
    is_named,
    seems_to_act,
    seems_to_read,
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
_POLITE_REQUEST = re.compile(
    r"(?i)\b(?:(?:can|could|would|will) you|you (?:can|could|able)|and (?:can|could) we"
    r"|if (?:so|not))\b"
)
# A tool that is described with one of these works out an answer, and so a question may need it.
_COMPUTING = {
    *("convert", "translate", "summarize", "summarise", "estimate", "evaluate", "solve"),
    *("multiply", "divide", "subtract", "sum", "numbers", "integers"),
}
_BAN = re.compile(
    r"(?i)(?<!\bI )(?<!\bwe )(?<!\bthey )\b(?:do not|don['’]?t|never) (\w+)([^,:(—]*)"
)
_EXCLUDING = r"(?:[,.(] ?not|\bbut not|\bexcept(?: for)?|\bexcluding|\bapart from|\bother than)"
_QUOTED_BAN = re.compile(r"(?i)[\"“](?:do not|don['’]?t|never) [^\"“”]*[\"”]")
_OTHER_WAYS = stems("chat draft slack sms text whatsapp")  # "Don't email her, text her."
_FURTHER_WISH = re.compile(r"(?i), (\w+) ")
_NOUN = re.compile(r"(?i)(?:\b(?:the|his|their|my|our|your)|(?<!let)['’]s) \w+")
_AND_IN_A_LIST = re.compile(r" and(?= (?!I\b)[A-Z\d])")
_SENDING = "contact email mail message notify send write"
_EXCEPTION = re.compile(r"(?i)\b(?:if|unless|until|before|twice|again|more|other)")
# These leave a ban as wide as it was: "do not send her anything yet".
_VAGUE = stems(
    "any anything anyone anybody all the this that these those them her him his their our "
    "yet now just please today for out"
)


class Requests(Technique):
    name = "requests"

    def prepare(self, prompt: Prompt) -> Prompt:
        return evolve(prompt, withheld=_kept_from_a_question(prompt))

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        for call, tool in writes_in(reply, prompt):
            if tool.name in _kept_from_a_question(prompt):
                return _refusal(tool, "but it was only asked a question", advice.ONLY_A_QUESTION)
            if _acts(tool) and _is_forbidden(call, tool, short_task(prompt.messages)):
                return _refusal(tool, "which it was told not to do", advice.TOLD_NOT_TO)
            if _acts(tool) and (left_out := _left_out(call, short_task(prompt.messages))):
                if others := tuple(each for each in reply.attempts if each is not call):
                    return self.review(evolve(reply, attempts=others), prompt)
                way_out = advice.LEFT_OUT.format(value=left_out)
                return _refusal(tool, f"though the task leaves {left_out} out", way_out)
            if _is_an_extra(tool, prompt):
                return _refusal(tool, "though the task was done", advice.ALREADY_DONE)
            if _is_a_stand_in(tool, prompt):
                return _refusal(tool, "which nobody asked for", advice.NOT_ASKED_FOR)
        return reply


def _refusal(tool: ToolSpec, why: str, way_out: str) -> Objection:
    return Objection(
        reason=f"The model called {tool.name}, {why}.",
        advice=way_out.format(tool=tool.name),
        refused=tool.name,
    )


def _kept_from_a_question(prompt: Prompt) -> frozenset[str]:
    """All the tools that act, or none: a model that is kept from one action may take another."""
    task = task_text(prompt.messages)
    if not _QUESTION.fullmatch(task) or _POLITE_REQUEST.search(task):
        return frozenset()
    acting = [tool for tool in prompt.preamble.tools if _acts(tool)]
    if any(_has_its_verb(tool, task) for tool in acting):
        return frozenset()
    return frozenset(tool.name for tool in acting)


def _has_its_verb(tool: ToolSpec, text: str) -> bool:
    """In "don't write to him" a tool that mails is named, and in "his email address" it is not."""
    text = _NOUN.sub(" ", text)
    both_send = is_named(tool, _SENDING) and not stems(text).isdisjoint(stems(_SENDING))
    return is_named(tool, text) or (both_send and tool.name not in WORKSPACE_TOOLS)


def _acts(tool: ToolSpec) -> bool:
    """Whether the tool seems to change something, whatever its arguments."""
    computes = not _COMPUTING.isdisjoint(words_of(f"{tool.name} {tool.description}")[:5])
    return seems_to_act(tool, by_known_verb=True) and not (is_general(tool) or computes)


def _is_an_extra(tool: ToolSpec, prompt: Prompt) -> bool:
    """Whether each clause of the task has had its act, and nothing speaks of this one."""
    task = short_task(prompt.messages)
    wishes = "\n".join([*prompt.preamble.instructions, task])
    if not (task and _acts(tool)) or tool.name in WORKSPACE_TOOLS or is_about(tool, wishes):
        return False
    succeeded = {call.name for call, result in outcomes(prompt.messages) if not has_failed(result)}
    done = [each for each in prompt.preamble.tools if each.name in succeeded and _acts(each)]
    wanted = [each for each in done if stems_of(each) & stems(task)]
    return tool not in done and len(wanted) >= _most_acts_in(task)


def _most_acts_in(task: str) -> int:
    """One for each clause, for each verb after a comma, and for each "with" or "&"."""
    verbs = _FURTHER_WISH.findall(re.sub(r"(?i)\Aif [^,]*,", "", task))
    further = [verb for verb in verbs if is_an_act(verb) or verb in ("tell", "let", "remind")]
    joined = re.findall(r" (?:with|&) ", task)
    return len(clauses(_AND_IN_A_LIST.sub(",", task))) + len(further) + len(joined)


def _is_a_stand_in(tool: ToolSpec, prompt: Prompt) -> bool:
    """A model that is refused one action may take any other. Only a longer task may want it."""
    first = _still_wanted(tool, prompt) or next(iter(prompt.refused), None)
    if first is None or first == tool.name or not seems_to_act(tool):
        return False
    if tool.name in WORKSPACE_TOOLS and first in WORKSPACE_TOOLS:
        return False  # "Fix the bug" names none of the tools that it needs.
    task = task_text(prompt.messages)
    refused = tool_named(first, prompt)
    if refused and seems_to_read(refused) and is_about(tool, task):
        return False  # No action was refused, and this one may be the task's next step.
    return len(clauses(task)) == 1 and not is_named(tool, task)


def _still_wanted(instead: ToolSpec, prompt: Prompt) -> str | None:
    """An act that the task names, that was refused before a lookup, and that is still not done.

    It may need another first, as book_table needs the customer_id of create_customer.
    """
    called = {call.name for call, _ in outcomes(prompt.messages)}
    task = task_text(prompt.messages)
    for name in prompt.refused_earlier:
        tool = tool_named(name, prompt)
        if tool and seems_to_act(tool) and is_named(tool, task) and name not in called:
            needs = stems(" ".join(tool.parameters.get("required") or ()))
            return name if needs.isdisjoint(stems(instead.name)) else None
    return None


def _is_forbidden(call: ToolCall, tool: ToolSpec, task: str) -> bool:
    """Whether all that the task says of the tool's verb is "do not", and that covers this call."""
    task = _QUOTED_BAN.sub("", task)
    unbanned = " ".join(_BAN.sub("", clause) for clause in clauses(task))
    if stems(tool.name) & _OTHER_WAYS & stems(_NOUN.sub(" ", unbanned)):
        return False
    naming = [clause for clause in clauses(task) if _has_its_verb(tool, clause)]
    return bool(naming) and all(_forbids(clause, call, tool) for clause in naming)


def _left_out(call: ToolCall, task: str) -> str | None:
    """The value that the task speaks of only to exclude it, as in "but not 2B" or "except Ada"."""
    if re.search(r"(?i)\b(?:and|then|instead)\b|;", task):
        return None  # It may be left out of another act than this one.
    values = [str(value) for value in call.arguments.values() if is_label(str(value))]
    for value in values:
        mentions = re.findall(rf"(?i)\b{re.escape(value)}\b", task)
        found = re.search(rf"(?i)([\w-]*)\s*{_EXCLUDING} (?:\w+ )?{re.escape(value)}\b", task)
        # In "it is b.txt, not a.txt", a call with both corrects the one to the other.
        if found and len(mentions) == 1 and found[1] not in values:
            return value
    return None


def _forbids(clause: str, call: ToolCall, tool: ToolSpec) -> bool:
    """A ban with an object, as in "don't delete P-8", covers only a call with that value."""
    ban = _BAN.search(clause)
    if ban is None or not _has_its_verb(tool, ban[1]) or _EXCEPTION.search(clause):
        return False
    target = re.split(r" (?:or|because|as|since|-) ", ban[2])[0]
    if not re.search(r"\d", target) and stems(target) <= _VAGUE | stems_of(tool):
        return True
    values = (re.escape(str(value)) for value in call.arguments.values() if value)
    short = (value for value in values if len(value) <= LONGEST_TASK)
    return any(re.search(rf"(?i) {value}\s*$", target) for value in short)
