"""A model may answer, ask or decline in plain text, which is what it was trained to do.

The turn ends for the reason that the fitting one of the three finishing tools would have given.
"""

from __future__ import annotations

import re

from attrs import evolve

from forge.messages import LOOP_BREAKING, Message, Reason, Reply
from forge.model.coaching.conversation import outcomes, tool_named
from forge.model.coaching.technique import Objection, Technique
from forge.prompts import advice, notes
from forge.prompts.prompt import Prompt

_OFFER = re.compile(
    r"(?i)\b(?:anything|something else|how (?:else )?(?:can|may) i|what (?:else )?can i"
    r"|would you like (?:me )?to (?:know|help)|(?:how|what) about you|and you)\b[^.!?\n]{0,100}\?"
)
_REQUEST = re.compile(r"[?？]|(?i:\bplease (?:provide|specify|give|tell|share|confirm)\b)")


class PlainAnswers(Technique):
    name = "plain_answers"

    def prepare(self, prompt: Prompt) -> Prompt:
        if not _takes_text(prompt):
            return prompt
        return evolve(
            prompt,
            messages=tuple(map(_asking_for_words, prompt.messages)),
            preamble=evolve(prompt.preamble, allow_text=True),
            # A model that is set on calling something puts the user's question back to them.
            thought_first=prompt.thought_first or len(prompt.refused) > 1,
        )

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        is_whole_text = reply.text and not reply.attempts and reply.finish_reason != "length"
        if not (is_whole_text and _takes_text(prompt)):
            return reply
        if _REQUEST.search(_OFFER.sub("", reply.text)):
            return evolve(reply, ending=Reason.ASK_QUESTION)
        has_worked = outcomes(prompt.messages)
        return evolve(reply, ending=Reason.TASK_COMPLETION if has_worked else Reason.CONVERSE)


def _asking_for_words(message: Message) -> Message:
    """Told to call a tool that no example shows, a model writes a garbled call as its answer."""
    if message.is_note and message.content == notes.LAST_ITERATION:
        return evolve(message, content=advice.SAY_WHERE_YOU_ARE)
    return message


def _takes_text(prompt: Prompt) -> bool:
    """Whether the agent wants a finishing call, and its answer is of no other type than text."""
    preamble = prompt.preamble
    if preamble.allow_text or not LOOP_BREAKING.issubset(tool.name for tool in preamble.tools):
        return False
    finish = tool_named(Reason.TASK_COMPLETION, prompt)
    assert finish is not None
    return bool(finish.parameters.get("properties") == {"result": {"type": "string"}})
