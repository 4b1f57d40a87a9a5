"""A reply is cut where it gets ahead of its results, runs on in calls, or loops in a value."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from forge.messages import Reply
from forge.model.coaching.conversation import may_write, task_text, tool_named
from forge.model.coaching.technique import Objection, Technique
from forge.prompts import static
from forge.prompts.prompt import Prompt
from forge.protocol.reading.repetition import loop_period

_MOST_CALLS = 8


class Pacing(Technique):
    name = "pacing"

    def interrupts(self, text: str, calls: Sequence[str], prompt: Prompt) -> bool:
        return _may_run(calls, prompt) < len(calls) or bool(loop_period(text, tables_too=True))

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        if reply.attempts and (answer := _before_an_invented_task(reply.text, prompt)):
            return evolve(reply, text=answer, attempts=())
        count = _may_run([call.name for call in reply.attempts], prompt)
        return evolve(reply, attempts=reply.attempts[:count])


def _before_an_invented_task(text: str, prompt: Prompt) -> str:
    """A model may answer, write itself a new task as the prompt shows them, and act on that."""
    answer, _, rest = text.partition(f"\n{static.TASK}")
    task = rest.partition("\n")[0].strip()
    return "" if task in task_text(prompt.messages) else answer.strip()


def _may_run(calls: Sequence[str], prompt: Prompt) -> int:
    """How many of the calls may run now.

    Nothing says which result a write depends on: a condition leaves no trace in its arguments.
    So a write may follow only calls to its own tool, as when it acts on each of a list. No
    command follows another, as two commands need not be alike at all.
    """
    for index, name in enumerate(calls[:_MOST_CALLS]):
        tool = tool_named(name, prompt)
        must_wait = any(earlier != name or name == "shell" for earlier in calls[:index])
        if tool is not None and may_write(tool) and must_wait:
            return index
    return min(len(calls), _MOST_CALLS)
