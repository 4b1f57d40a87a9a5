"""An edit that has failed is not tried again as it was. A greedy model would do so for ever."""

from __future__ import annotations

import re

from forge.messages import Reply
from forge.model.coaching.conversation import WORKSPACE_TOOLS, has_built_in, outcomes
from forge.model.coaching.technique import Objection, Technique
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_MISQUOTED = ("No match for old_string", "old_string ", "new_string ")
_OFFERED_EDIT = re.compile(r'(?m)^For line \d+.*: "old_string":')


class FailedEdits(Technique):
    name = "failed_edits"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        error = _earlier_error(reply, prompt)
        if not error:
            return reply
        offers_edits = _OFFERED_EDIT.search(error) is not None
        return Objection(
            reason="The model repeated an edit that had failed.",
            advice=advice.PICK_THE_PLACE if offers_edits else advice.EDIT_FAILED,
            refused="edit_file",
            wants_words=not offers_edits,
        )


def _earlier_error(reply: Reply, prompt: Prompt) -> str:
    """What one of the reply's edits has failed with since the last change, if any has."""
    edits = [call.arguments for call in reply.calls if call.name == "edit_file"]
    if not (edits and has_built_in("edit_file", prompt)):
        return ""
    for call, result in reversed(outcomes(prompt.messages)):
        is_misquoted = result.is_error and result.content.startswith(_MISQUOTED)
        if is_misquoted and call.name == "edit_file" and call.arguments in edits:
            return result.content
        if call.name in WORKSPACE_TOOLS and not is_misquoted:
            break
    return ""
