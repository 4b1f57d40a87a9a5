"""An answer that tells of a change, after nothing but lookups, is sent back once."""

from __future__ import annotations

import re

from forge.messages import LOOP_BREAKING, Reply
from forge.model.coaching.conversation import final_words, tool_named
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import is_an_act, seems_to_read
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_CLAIM = re.compile(
    r"(?i)(?:^|[.!:,] |\n|\bso |\band )I(?:'ve| have)? (?:(?:now|just|also|successfully) )*"
    r"(\w+ed|paid|sent|set|bought|froze|frozen)\b(?! (?:no|nothing|none)\b)"
)
_PRESENT = {"paid": "pay", "sent": "send", "bought": "buy", "froze": "freeze", "frozen": "freeze"}


class Claims(Technique):
    name = "claims"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        verbs = (verb.lower() for verb in _CLAIM.findall(final_words(reply) or ""))
        if not any(is_an_act(_PRESENT.get(verb, verb)) for verb in verbs):
            return reply
        names = {call.name for message in prompt.messages for call in message.calls}
        called = [tool_named(name, prompt) for name in names - LOOP_BREAKING]
        if not called or not all(
            tool and (tool.read_only or seems_to_read(tool)) for tool in called
        ):
            return reply
        return Objection(
            reason="The model told of a change that no call had made.",
            advice=advice.NOT_DONE,
        )
