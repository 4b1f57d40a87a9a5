"""A streamed reply as start, delta and end events."""

from forge.events import (
    Emit,
    ReasoningDelta,
    ReasoningEnd,
    ReasoningStart,
    TextDelta,
    TextEnd,
    TextStart,
)
from forge.messages import Chunk


class ReplyEvents:
    """Every start gets its end. Reasoning ends where text begins; text ends with the reply."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._reasoning: list[str] = []
        self._reasoning_open = False
        self._reasoning_told = ""
        self._text_open = False

    def show(self, chunk: Chunk) -> None:
        if chunk.reasoning:
            if not self._reasoning_open:
                self._reasoning_open = True
                self._emit(ReasoningStart())
            self._reasoning.append(chunk.reasoning)
            self._emit(ReasoningDelta(chunk.reasoning))
        if chunk.text:
            if self._reasoning_open:
                self._end_reasoning("".join(self._reasoning).strip())
            if not self._text_open:
                self._text_open = True
                self._emit(TextStart())
            self._emit(TextDelta(chunk.text))

    def end(self, text: str, reasoning: str) -> None:
        """Close with the settled text, and show it first if none of it was streamed."""
        if not self._reasoning_open and reasoning.strip() != self._reasoning_told:
            self.show(Chunk(reasoning=reasoning))
        if self._reasoning_open:
            self._end_reasoning(reasoning.strip())
        if not self._text_open:
            self.show(Chunk(text))
        if self._text_open:
            self._emit(TextEnd(text))

    def _end_reasoning(self, reasoning: str) -> None:
        self._reasoning_open, self._reasoning_told = False, reasoning
        self._emit(ReasoningEnd(reasoning))
