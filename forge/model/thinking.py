"""Limiting a model's thinking, and asking it to act once it reaches the limit."""

from __future__ import annotations

from attrs import evolve

from forge._support.tokens import count_tokens
from forge.messages import Chunk, Message, ModelInfo, Request
from forge.protocol.defusing import defuse
from forge.protocol.limits import utf8_size
from forge.protocol.reading.repetition import WINDOWS, loop_period, without_loop
from forge.providers.thinking import EFFORT_TOKENS

_BYTES_PER_TOKEN = 4
_LOOP_CHECK_EVERY = 100
# Where the server keeps the budget by its exact count, Forge's rough one is only a backstop.
_BACKSTOP = 3
_CHARACTERS_SHOWN = 4000
_ACT_NOW = "Your thinking so far:\n{thoughts}\n\nThere is no time to think further. Act on it now."


def budget_for(request: Request, info: ModelInfo, chosen: int | None) -> int | None:
    """The tokens that a reply may spend on thinking. Half of its room is kept for what follows."""
    budget = request.thinking_budget or chosen
    if budget is None and info.thinking is not None:
        effort = request.reasoning_effort or info.thinking.effort or "medium"
        budget = EFFORT_TOKENS.get(effort, EFFORT_TOKENS["minimal"])
    if budget is None:
        return None
    rooms = filter(None, (request.max_tokens, info.max_output_tokens))
    return min([budget, *(max(room // 2, 1) for room in rooms)])


class ThinkingWatch:
    """Follows one reply.

    `fault` says why its thinking has to end, and `must_stop` that it has gone on even so.
    """

    def __init__(self, budget: int | None, info: ModelInfo) -> None:
        self.fault: str | None = None
        self.must_stop = False
        self._budget = budget
        self._slack = _BACKSTOP if info.thinking and info.thinking.keeps_budget else 1
        self._thoughts: list[str] = []
        self._bytes = 0
        self._recent = ""
        self._unchecked = 0
        self._is_thinking = False

    def see(self, chunk: Chunk) -> None:
        if chunk.text.strip() or chunk.calls:
            self._is_thinking = False
            self.fault = None
            self.must_stop = False
            return
        if not chunk.reasoning:
            return
        self._is_thinking = True
        self.must_stop = self.fault is not None
        self._thoughts.append(chunk.reasoning)
        self._bytes += utf8_size(chunk.reasoning)
        if self._is_looping(chunk.reasoning):
            self.fault = "The model's thinking was repeating itself."
        elif self._budget and self._bytes > self._budget * self._slack * _BYTES_PER_TOKEN:
            self.fault = f"The model's thinking passed its budget of {self._budget:,} tokens."

    def see_cut(self) -> None:
        """The server has cut the reply at its token limit."""
        if self._budget and self._is_thinking:
            self.fault = self.fault or "The model's thinking took up the whole reply."

    def request_to_act(self, sent: Request) -> Request:
        """The request again, with thinking off and the end of the thoughts to go by."""
        shown = min(_CHARACTERS_SHOWN, (sent.max_tokens or _CHARACTERS_SHOWN * 4) // 4)
        thoughts = without_loop("".join(self._thoughts))[-(shown or 1) :].strip()
        note = _ACT_NOW.format(thoughts=defuse(thoughts))
        *earlier, last = sent.messages
        if last.role == "user":  # Some templates refuse two turns of one role.
            ending = [evolve(last, content=f"{last.content}\n\n{note}")]
        else:
            ending = [last, Message("user", note, is_note=True)]
        room = sent.max_tokens and max(
            sent.max_tokens - count_tokens(note), sent.max_tokens // 2, 1
        )
        return evolve(sent, messages=[*earlier, *ending], max_tokens=room, reasoning_effort="none")

    def _is_looping(self, reasoning: str) -> bool:
        self._recent += reasoning
        self._unchecked += len(reasoning)
        if self._unchecked < _LOOP_CHECK_EVERY:
            return False
        self._recent = self._recent[-WINDOWS[-1] :]
        self._unchecked = 0
        return bool(loop_period(self._recent, tables_too=True))
