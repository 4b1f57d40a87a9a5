"""Fitting a conversation into a model's context window."""

from __future__ import annotations

from attrs import evolve

from forge.errors import ContextOverflowError
from forge.memory.conversation import PRUNE_TO, Memory
from forge.messages import ModelInfo, Request, Usage

_REPLY_SHARE = 4
_REPLY_ROOM_AT_MOST = 8192
_MARGIN = 1.05


class ContextWindow:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._scale = 1.0  # The server's tokens for each one that we count.
        self._counted = 0

    def fit(self, preamble: Request, overhead: int, info: ModelInfo) -> Request:
        """The request with the conversation in it. `overhead` is the size of the preamble."""
        window = info.context_window
        budget = (window - min(window // _REPLY_SHARE, _REPLY_ROOM_AT_MOST)) / self._scale
        if overhead + self._memory.tokens > budget:
            self._memory.prune(int((budget - overhead) * PRUNE_TO))
        self._counted = overhead + self._memory.tokens
        room = window - int(self._counted * self._scale)
        if room < window // 16:
            raise ContextOverflowError(
                f"The prompt needs about {window - room:,} tokens, but the model's window is "
                f"{window:,}. Shorten the message, offer fewer tools, or raise context_window."
            )
        return evolve(
            preamble,
            messages=(*preamble.messages, *self._memory.all()),
            max_tokens=min(room, info.max_output_tokens or room),
        )

    def correct(self, usage: Usage) -> None:
        """Learn from the server's count of the last request."""
        if usage.input_tokens and self._counted:
            # Some servers leave cached tokens out of the count, so a low one is not trusted far.
            self._scale = max(0.6, usage.input_tokens / self._counted * _MARGIN)
