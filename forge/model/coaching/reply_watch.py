"""Following a reply while it is written, so that no time is spent on one that will not run."""

from __future__ import annotations

from attrs import evolve

from forge.messages import Reply
from forge.model.coaching.coach import Coach
from forge.model.coaching.technique import Objection
from forge.model.native import NativeReader
from forge.model.text import TextReader
from forge.prompts.prompt import Prompt

# Each look for values reads the reply anew. A call's ids and addresses come near its start.
_MOST_CHARACTERS = 1000


class ReplyWatch:
    """Serves one reply. `objection` is set if that was stopped at a value that is refused."""

    def __init__(self, coach: Coach, prompt: Prompt) -> None:
        self.objection: Objection | None = None
        self._coach = coach
        self._prompt = prompt
        self._values_passed = 0

    def interrupts(self, text: str, reader: NativeReader | TextReader) -> bool:
        """Whether to stop the reply now. `text` is its latest part."""
        if self._coach.interrupts(text, reader.call_names, self._prompt):
            return True
        if len(text) <= _MOST_CHARACTERS:
            self.objection = self._objection_to(reader.so_far(), reader.call_names)
        return self.objection is not None

    def _objection_to(self, so_far: Reply, calls: list[str]) -> Objection | None:
        """Only to the first call, as a later one is dropped and the calls before it still run."""
        if len(so_far.attempts) != 1 or calls not in ([], [so_far.attempts[0].name]):
            return None
        [draft] = so_far.attempts
        whole = list(draft.arguments.items())[:-1]  # The last may still be growing.
        if len(whole) == self._values_passed:
            return None
        self._values_passed = len(whole)
        begun = evolve(draft, arguments=dict(whole))
        if not self._coach.doubts(begun, self._prompt):
            return None
        # Another technique may have a better reason, and so better advice.
        reply = evolve(so_far, attempts=(begun,))
        verdict = self._coach.review(reply, self._prompt, only_refusals=True)
        return verdict if isinstance(verdict, Objection) else None
