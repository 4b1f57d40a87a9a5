"""The model behind the server, and the part of its stream that a client may see."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence

from attrs import evolve, frozen

from forge.errors import ProviderError
from forge.messages import Chunk, ModelInfo, Request
from forge.providers.fallback import FallbackProvider
from forge.providers.provider import Provider, info_of


class Upstream:
    """A provider that is asked about its model once, however many requests there are."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._info: ModelInfo | None = None
        self._lock = asyncio.Lock()

    async def describe(self) -> ModelInfo:
        async with self._lock:
            if self._info is None:
                self._info = await info_of(self._provider)
            return self._info

    def stream(self, request: Request) -> AsyncIterator[Chunk]:
        return self._provider.stream(request)

    def for_calls(self) -> Provider:
        """Several models are not hidden behind this, as each has its own way to write calls."""
        return self._provider if isinstance(self._provider, FallbackProvider) else self


@frozen
class Relay:
    """An upstream for plain chat: cut at a stop sequence, and given to `show` as it comes."""

    upstream: Upstream
    stops: Sequence[str]
    show: Callable[[Chunk], None] | None

    async def describe(self) -> ModelInfo:
        return await self.upstream.describe()

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        chunks = self.upstream.stream(request)
        shown = False
        try:
            async for chunk in _until_stop(chunks, self.stops):
                if self.show and (chunk.text or chunk.reasoning):
                    shown = True
                    self.show(chunk)
                yield chunk
        except ProviderError as error:
            if shown:  # A second attempt would contradict what the client already has.
                error.retryable = False
            raise
        finally:
            if aclose := getattr(chunks, "aclose", None):
                await aclose()


def before_stop(text: str, stops: Sequence[str]) -> str:
    """The text up to the stop sequence that ends first, as a stream would be cut."""
    found = [(at + len(stop), at) for stop in stops if (at := text.find(stop)) >= 0]
    return text[: min(found)[1]] if found else text


async def _until_stop(chunks: AsyncIterator[Chunk], stops: Sequence[str]) -> AsyncIterator[Chunk]:
    """Holds back as much text as could be the start of a stop sequence."""
    held = ""
    reach = max(map(len, stops), default=1) - 1
    async for chunk in chunks:
        text = held + chunk.text
        if (kept := before_stop(text, stops)) != text:
            yield evolve(chunk, text=kept, finish_reason="stop")
            return
        safe = max(0, len(text) - reach)
        held = text[safe:]
        yield evolve(chunk, text=text[:safe])
    yield Chunk(held)
