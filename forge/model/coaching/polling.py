"""In a task that waits for something, a result that is not ready yet is no reason to stop."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forge.messages import Message, ToolSpec
from forge.model.coaching.annotating import Annotating
from forge.model.coaching.words import UNFINISHED, seems_to_read
from forge.prompts import advice

_WAITS = re.compile(r"(?i)\b(?:until|till|poll\w*|wait\w*|keep (?:on )?\w+ing|as soon as)\b")
_LONGEST_STATUS = 300


class Polling(Annotating):
    name = "polling"

    def note(self, said: Sequence[Message], results: Sequence[Message], tool: ToolSpec) -> str:
        status = results[-1].content
        if len(status) > _LONGEST_STATUS or not UNFINISHED.search(status):
            return ""
        waits = any(_WAITS.search(message.content) for message in said)
        reads = tool.read_only or seems_to_read(tool)
        return advice.POLL_AGAIN.format(tool=tool.name) if waits and reads else ""
