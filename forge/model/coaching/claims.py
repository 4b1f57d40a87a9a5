"""An answer that tells of a change, after nothing but lookups and failures, is sent back once."""

from __future__ import annotations

import re

from forge.messages import LOOP_BREAKING, Reply
from forge.model.coaching.conversation import final_words, short_task, tool_named, with_calls
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import NEGATION, is_an_act, is_general, seems_to_read, stems
from forge.prompts import advice
from forge.prompts.project import command_in
from forge.prompts.prompt import Prompt

_CLAIM = re.compile(
    r"(?i)(?:^|[.!:,] |\n|\bso |\band )I(?:'ve| have)? (?:(?:now|just|also|successfully) )*"
    r"(\w+ed|paid|sent|set|bought|froze|frozen)\b(?! (?:no|nothing|none)\b)"
)
_PASSIVE = re.compile(
    r"(?i)\b(?:has|have) (?:now )?been (?:successfully )?(\w+ed|paid|sent|set|bought|frozen)\b"
)
_EDITS = frozenset({"added", "changed", "edited", "fixed", "modified", "replaced", "updated"})
_PRESENT = {"paid": "pay", "sent": "send", "bought": "buy", "froze": "freeze", "frozen": "freeze"}


class Claims(Technique):
    name = "claims"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        answer = final_words(reply) or ""
        verbs = set(map(str.lower, [*_CLAIM.findall(answer), *_passive_claims(answer, prompt)]))
        if not any(is_an_act(_PRESENT.get(verb, verb)) for verb in verbs):
            return reply
        has_called = any(c.name not in LOOP_BREAKING for m in prompt.messages for c in m.calls)
        if not has_called or _may_have_acted(prompt, claims_an_edit=bool(verbs & _EDITS)):
            return reply
        return Objection(
            reason="The model told of a change that no call had made.",
            advice=advice.NOT_DONE,
        )


def _may_have_acted(prompt: Prompt, *, claims_an_edit: bool) -> bool:
    """A command that fails may have changed something on its way. A run of the tests edits none."""
    notes = (message.content for message in prompt.messages if message.is_note and claims_an_edit)
    tests = set(filter(None, map(command_in, notes)))
    for message, call in with_calls(prompt.messages):
        if call is None or call.name in LOOP_BREAKING:
            continue
        if call.name == "shell" and str(call.arguments.get("command")) in tests:
            continue
        tool = tool_named(call.name, prompt)
        if tool is None:
            return True
        is_in_vain = message.is_error and not is_general(tool)
        if not (tool.read_only or seems_to_read(tool) or is_in_vain):
            return True
    return False


def _passive_claims(answer: str, prompt: Prompt) -> list[str]:
    """Such as "it has been moved", where the user said to move it and no result says so."""
    task = short_task(prompt.messages)
    if "?" in task or NEGATION.search(task) or re.search(r"(?i)\b(?:no|nothing|none)\b", answer):
        return []
    shown = stems(" ".join(each.content for each in prompt.messages if each.role == "tool"))
    asked = stems(task)
    return [
        verb
        for verb in _PASSIVE.findall(answer)
        if stems(_PRESENT.get(verb, verb)) & asked and not stems(verb) & shown
    ]
