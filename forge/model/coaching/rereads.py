"""A read of a project that was made already, with nothing changed since, is questioned.

A small model often gives the answer, and then reads the same file again, step after step.
"""

from __future__ import annotations

from attrs import evolve

from forge.messages import Message, Reply, ToolCall
from forge.model.coaching.chore_words import only_asks
from forge.model.coaching.conversation import (
    has_built_in,
    may_write,
    outcomes,
    short_task,
    tool_named,
)
from forge.model.coaching.repeat_wishes import waits
from forge.model.coaching.technique import Objection, Technique
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_READS = ("read_file", "grep", "list_files")


class Rereads(Technique):
    name = "rereads"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        task = short_task(prompt.messages)
        if not (reply.attempts and has_built_in("read_file", prompt)) or waits(task):
            return reply
        results = [_earlier_result(call, prompt) for call in reply.attempts]
        if None in results:
            return reply
        has_failed = any(result and result.is_error for result in results)
        has_the_answer = only_asks(task) and not has_failed
        if has_the_answer and reply.text.strip():
            return evolve(reply, attempts=())
        return Objection(
            reason="The model repeated a read that it had made.",
            advice=advice.ALREADY_READ if has_the_answer else advice.SAME_RESULT,
            wants_words=has_the_answer or has_failed,
        )


def _earlier_result(read: ToolCall, prompt: Prompt) -> Message | None:
    if read.name not in _READS:
        return None
    for call, result in reversed(outcomes(prompt.messages)):
        tool = tool_named(call.name, prompt)
        if tool is None or may_write(tool):  # The files may be different now.
            break
        if (call.name, call.arguments) == (read.name, read.arguments):
            return result
    return None
