"""A reply that says what the model will do next, and does not do it, is not the answer."""

from __future__ import annotations

import re

from forge.messages import LOOP_BREAKING, Reply
from forge.model.coaching.conversation import final_words
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import NEGATION, is_an_act, words_of
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_PROMISE = re.compile(
    r"(?i)\b(?:i(?:'ll| will| shall|'m going to| am going to)|let me|let's|now,? i(?: can)?)\b"
    r"(?! (?:not|never|know|be|need|have|require|let you"
    r"|leave|keep|wait|skip|refrain|avoid|hold off|do nothing))"
    r"|\bi(?:'ll| will)? (?:first )?need to (?!know|ask|have)|\b(?:one|a) moment\b"
)
_LOOKS = re.compile(r"(?i) ?(?:(?:first|now|just) )?(?:check|find|look|read|search|verify)\b")
_MOST_WORDS = 20
_WAITS_FOR_THE_USER = re.compile(r"(?i)\?|\b(?:once|when|if) you\b|\bplease (?:provide|specify)")


class Promises(Technique):
    name = "promises"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        words = final_words(reply) or ""
        can_act = any(tool.name not in LOOP_BREAKING for tool in prompt.preamble.tools)
        promise = _PROMISE.search(words)
        if not (can_act and promise) or _WAITS_FOR_THE_USER.search(words):
            return reply
        return Objection(
            reason="The model said what it would do, and did not do it.",
            advice=advice.DO_IT_NOW,
            only_to_look=not _may_promise_an_act(words[: promise.start()], words[promise.end() :]),
        )


def _may_promise_an_act(before: str, promised: str) -> bool:
    """Words such as "I will see to it" may, unless the model has just ruled something out."""
    if any(map(is_an_act, words_of(promised)[:_MOST_WORDS])):
        return True
    return not (_LOOKS.match(promised) or NEGATION.search(before))
