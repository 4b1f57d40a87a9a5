"""A call that has just succeeded, or has just failed twice, is not made again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from forge.messages import Message, Reason, Reply, ToolCall
from forge.model.coaching.calls import alternatives_to, only_call, resample_among, this_task
from forge.model.coaching.technique import Resample, Technique
from forge.prompts.prompt import Prompt


class Repeats(Technique):
    name = "repeats"

    def review(self, reply: Reply, prompt: Prompt) -> Resample | None:
        if (found := only_call(reply, prompt)) is None:
            return None
        call, tool = found
        if not _is_repeat(call, prompt.messages):
            return None
        # Given the chance, a small model that is stuck puts the user's question back to them.
        onward = [
            each for each in alternatives_to(tool, prompt) if each.name != Reason.ASK_QUESTION
        ]
        return resample_among(onward, f"The model repeated its call to {call.name}.", prompt)


def _is_repeat(call: ToolCall, messages: Sequence[Message]) -> bool:
    latest = list(islice((m for m in this_task(messages) if not m.is_note), 4))
    failures = 0
    for result, reply in zip(latest[::2], latest[1::2], strict=False):
        made = [(each.name, each.arguments) for each in reply.calls]
        if result.role != "tool" or made != [(call.name, call.arguments)]:
            break
        if not result.is_error:
            return True
        failures += 1
    return failures > 1
