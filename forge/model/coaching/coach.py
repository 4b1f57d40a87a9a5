"""The techniques, in the order in which they apply."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from attrs import evolve

from forge.errors import ConfigError
from forge.messages import Message, Reason, Reply
from forge.model.coaching.arithmetic import Arithmetic
from forge.model.coaching.brief_tools import BriefTools
from forge.model.coaching.claims import Claims
from forge.model.coaching.closing import Closing
from forge.model.coaching.conditions import Conditions
from forge.model.coaching.conversation import this_task
from forge.model.coaching.echoes import Echoes
from forge.model.coaching.examples import WorkedExamples
from forge.model.coaching.failed_edits import FailedEdits
from forge.model.coaching.failing_tests import FailingTests
from forge.model.coaching.grounding import Grounding
from forge.model.coaching.guesses import Guesses
from forge.model.coaching.intent import Intent
from forge.model.coaching.line_counts import LineCounts
from forge.model.coaching.lookups import Lookups
from forge.model.coaching.loose_ends import LooseEnds
from forge.model.coaching.mix_ups import MixUps
from forge.model.coaching.named_results import NamedResults
from forge.model.coaching.pacing import Pacing
from forge.model.coaching.plain_answers import PlainAnswers
from forge.model.coaching.plain_files import PlainFiles
from forge.model.coaching.polling import Polling
from forge.model.coaching.promises import Promises
from forge.model.coaching.read_first import ReadFirst
from forge.model.coaching.reminders import Reminders
from forge.model.coaching.repeats import Repeats
from forge.model.coaching.requests import Requests
from forge.model.coaching.rereads import Rereads
from forge.model.coaching.retests import Retests
from forge.model.coaching.scope import EditScope
from forge.model.coaching.signposts import Signposts
from forge.model.coaching.slips import Slips
from forge.model.coaching.technique import Inquiry, Objection, Technique
from forge.prompts.prompt import Prompt

TECHNIQUES: dict[str, type[Technique]] = {
    technique.name: technique
    for technique in (
        BriefTools,
        PlainFiles,
        LineCounts,
        FailingTests,
        Retests,
        Pacing,
        Requests,
        Intent,
        ReadFirst,
        EditScope,
        Slips,
        Signposts,
        FailedEdits,
        Rereads,
        Repeats,
        Grounding,
        Promises,
        Claims,
        Echoes,
        LooseEnds,
        PlainAnswers,
        Closing,
        WorkedExamples,
        Lookups,
        NamedResults,
        Conditions,
        Polling,
        Reminders,
        Arithmetic,
        MixUps,
        Guesses,
    )
}
MOST_REFUSALS = 3
"""In one task. The last of them ends the turn."""


class Coach:
    """The named techniques, for one conversation. With no names it changes nothing."""

    def __init__(self, names: Collection[str] = ()) -> None:
        if unknown := set(names) - TECHNIQUES.keys():
            raise ConfigError(
                f"There is no coaching technique {min(unknown)!r}. Use {', '.join(TECHNIQUES)}."
            )
        self._techniques = [make() for name, make in TECHNIQUES.items() if name in names]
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
