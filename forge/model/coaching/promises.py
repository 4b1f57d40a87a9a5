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
    r"(?! (?:not|never|know|be|need|have|require|let you))"
    r"|\bi(?:'ll| will)? (?:first )?need to (?!know|ask|have)|\b(?:one|a) moment\b"
)
_WAITS_FOR_THE_USER = re.compile(r"(?i)\?|\b(?:once|when|if) you\b|\bplease (?:provide|specify)")


class Promises(Technique):
    name = "promises"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        words = final_words(reply)
        can_act = any(tool.name not in LOOP_BREAKING for tool in prompt.preamble.tools)
        if not (words and can_act and _PROMISE.search(words)) or _WAITS_FOR_THE_USER.search(words):
            return reply
        return Objection(
            reason="The model said what it would do, and did not do it.",
            advice=advice.DO_IT_NOW,
        )
