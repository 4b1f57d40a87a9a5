"""Applying the techniques to a prompt and a reply, in their order."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from forge.messages import Message, Reason, Reply, ToolCall
from forge.model.coaching.conversation import this_task
from forge.model.coaching.technique import Inquiry, Objection, Technique
from forge.prompts.prompt import Prompt

MOST_REFUSALS = 3
"""In one task. The last of them ends the turn."""


class Coach:
    """Serves one conversation. With no techniques it changes nothing."""

    def __init__(self, techniques: Sequence[Technique] = ()) -> None:
        self._techniques = techniques
        self._last_said: Message | None = None
        self._refusals: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._techniques)

    def prepare(self, prompt: Prompt) -> Prompt:
        for technique in self._techniques:
            prompt = technique.prepare(prompt)
        if prompt.withheld and not _may_decline(prompt):
            return evolve(prompt, withheld=frozenset())
        return prompt

    def interrupts(self, text: str, calls: Sequence[str], prompt: Prompt) -> bool:
        return any(technique.interrupts(text, calls, prompt) for technique in self._techniques)

    def doubts(self, begun: ToolCall, prompt: Prompt) -> bool:
        return any(technique.doubts(begun, prompt) for technique in self._techniques)

    def review(self, reply: Reply, prompt: Prompt, *, only_refusals: bool) -> Reply | Objection:
        """The reply as the techniques leave it, or the first objection to it."""
        for technique in self._techniques:
            verdict = technique.review(reply, prompt)
            if isinstance(verdict, Reply):
                reply = verdict
                continue
            counts = verdict.refused or not only_refusals
            if counts and _may_decline(prompt):
                return verdict
        return reply

    def inquire(self, reply: Reply, prompt: Prompt) -> Inquiry | None:
        """The next question that must be answered before a reply that has passed may run."""
        if not _may_decline(prompt):
            return None
        inquiries = (technique.inquire(reply, prompt) for technique in self._techniques)
        return next(filter(None, inquiries), None)

    def refusals_in(self, prompt: Prompt) -> list[str]:
        """The tools that were refused since the user last spoke. The caller adds to this list."""
        from_user = (m for m in this_task(prompt.messages) if m.role == "user" and not m.is_note)
        last_said = next(from_user, None)
        if last_said is not self._last_said or len(self._refusals) >= MOST_REFUSALS:
            self._last_said = last_said
            self._refusals = []
        return self._refusals


def _may_decline(prompt: Prompt) -> bool:
    """A client of the server can demand a call. To object would only force another action."""
    preamble = prompt.preamble
    return preamble.allow_text or any(tool.name == Reason.CONVERSE for tool in preamble.tools)
