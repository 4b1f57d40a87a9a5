"""The techniques, in the order in which they apply."""

from __future__ import annotations

from collections.abc import Collection

from forge.errors import ConfigError
from forge.messages import Reply
from forge.model.coaching.examples import WorkedExamples
from forge.model.coaching.invented_ids import InventedIds
from forge.model.coaching.invented_numbers import InventedNumbers
from forge.model.coaching.named_results import NamedResults
from forge.model.coaching.reminders import Reminders
from forge.model.coaching.repeats import Repeats
from forge.model.coaching.technique import Resample, Technique
from forge.prompts.prompt import Prompt

TECHNIQUES: dict[str, type[Technique]] = {
    technique.name: technique
    for technique in (
        WorkedExamples,
        NamedResults,
        Reminders,
        InventedIds,
        Repeats,
        InventedNumbers,
    )
}


class Coach:
    """The named techniques, for one conversation. With no names it changes nothing."""

    def __init__(self, names: Collection[str] = ()) -> None:
        if unknown := set(names) - TECHNIQUES.keys():
            raise ConfigError(
                f"There is no coaching technique {min(unknown)!r}. Use {', '.join(TECHNIQUES)}."
            )
        self._techniques = [make() for name, make in TECHNIQUES.items() if name in names]

    def prepare(self, prompt: Prompt) -> Prompt:
        for technique in self._techniques:
            prompt = technique.prepare(prompt)
        return prompt

    def review(self, reply: Reply, prompt: Prompt) -> Resample | None:
        """The first objection, if any technique has one."""
        for technique in self._techniques:
            if objection := technique.review(reply, prompt):
                return objection
        return None
