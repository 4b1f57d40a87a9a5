"""A reply that says what the model will do next, and does not do it, is not the answer."""

from __future__ import annotations

import re

from forge.messages import LOOP_BREAKING, Reply
from forge.model.coaching.conversation import final_words
from forge.model.coaching.technique import Objection, Technique
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_PROMISE = re.compile(
    r"(?i)\b(?:i(?:'ll| will| shall|'m going to| am going to)|let me|let's|now,? i(?: can)?)\b"
    r"(?! (?:not|never|know|be|need|have|require|let you"
    r"|leave|keep|wait|skip|refrain|avoid|hold off|stand by|do nothing))"
    r"|\bi(?:'ll| will)? (?:first )?need to (?!know|ask|have)|\b(?:one|a) moment\b"
)
_LOOKS = re.compile(r"(?i) ?(?:(?:first|now|just) )?(?:check|find|look|read|search|verify)\b")
_FURTHER_VERB = re.compile(r"(?i)\b(?:and then|and|then|before) (\w+)")
_WAITS = re.compile(r"(?i)\?|\b(?:once|when|if) you\b|\bplease (?:provide|specify)|\blater\b")


class Promises(Technique):
    name = "promises"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        words = final_words(reply) or ""
        can_act = any(tool.name not in LOOP_BREAKING for tool in prompt.preamble.tools)
        promise = _PROMISE.search(words)
        if not (can_act and promise) or _WAITS.search(words):
            return reply
        return Objection(
            reason="The model said what it would do, and did not do it.",
            advice=advice.DO_IT_NOW,
            only_to_look=_promises_only_to_look(words[promise.end() :]),
        )


def _promises_only_to_look(promised: str) -> bool:
    """An act would come after "and" or "then". Elsewhere a word such as "email" is a noun."""
    further_verbs = _FURTHER_VERB.findall(promised)
    return bool(_LOOKS.match(promised)) and all(map(_LOOKS.match, further_verbs))
