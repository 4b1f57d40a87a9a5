"""A required id or address that nobody gave the model is looked up, or asked for, first."""

from __future__ import annotations

import re
from collections.abc import Iterator

from forge.messages import Reason, Reply, ToolCall, ToolSpec
from forge.model.coaching.calls import alternatives_to, only_call, required, resample_among
from forge.model.coaching.technique import Resample, Technique
from forge.prompts.prompt import Prompt

_ID_NAME = r"(\w*_)?(id|ID)|\w*[a-z](Id|ID)"
_EMAIL_ADDRESS = r"[^\s@]+@[^\s@]+\.[a-z]+"


class InventedIds(Technique):
    name = "invented_ids"

    def review(self, reply: Reply, prompt: Prompt) -> Resample | None:
        if (found := only_call(reply, prompt)) is None:
            return None
        call, tool = found
        if (name := next(_invented(call, tool, prompt), None)) is None:
            return None
        # Any tool that needs the same value would get the same guess, and the task is not done.
        able = [
            other
            for other in alternatives_to(tool, prompt)
            if name not in required(other) and other.name != Reason.TASK_COMPLETION
        ]
        return resample_among(able, f"The model made up the {name} for {call.name}.", prompt)


def _invented(call: ToolCall, tool: ToolSpec, prompt: Prompt) -> Iterator[str]:
    for name in required(tool):
        value = call.arguments.get(name)
        if not isinstance(value, str):
            continue
        if re.fullmatch(_ID_NAME, name) or re.fullmatch(_EMAIL_ADDRESS, value[:320]):
            said = (message.content for message in prompt.messages if message.role != "assistant")
            sources = [str(tool), *prompt.preamble.instructions, *said]
            if not any(value.casefold() in source.casefold() for source in sources):
                yield name
