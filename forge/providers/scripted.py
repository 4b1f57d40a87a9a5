"""A model that follows a script, for tests and examples."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Iterable

from forge._support.tokens import count_tokens, message_tokens
from forge.errors import ProviderError
from forge.messages import DEFAULT_WINDOW, Chunk, ModelInfo, Request, Usage


class ScriptedProvider:
    """A provider for tests, which answers with the replies that it was given.

    The replies are parsed as a real model's would be. `requests` holds the requests that it
    received.

    An exception in the script is raised in place of a reply. Usage is Forge's own count.
    """

    def __init__(
        self,
        replies: Iterable[str | Exception],
        *,
        context_window: int = DEFAULT_WINDOW,
        chunk_size: int = 16,
    ) -> None:
        self.requests: list[Request] = []
        self._replies = deque([replies] if isinstance(replies, str) else replies)
        self._context_window = context_window
        self._chunk_size = chunk_size

    async def describe(self) -> ModelInfo:
        return ModelInfo(
            name="scripted",
            provider="scripted",
            context_window=self._context_window,
            can_summarise=False,  # A script cannot know when a summary is due.
            vision=True,
        )

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        self.requests.append(request)
        if not self._replies:
            raise ProviderError(
                f"The script has no reply for request {len(self.requests)}. Add one, or see "
                "whether a call was refused: requests[-1].messages[-1] has Forge's last message."
            )
        reply = self._replies.popleft()
        if isinstance(reply, Exception):
            raise reply
        for start in range(0, len(reply), self._chunk_size):
            yield Chunk(reply[start : start + self._chunk_size])
        prompt = sum(map(message_tokens, request.messages))
        yield Chunk(usage=Usage(prompt, 0, count_tokens(reply)), finish_reason="stop")
