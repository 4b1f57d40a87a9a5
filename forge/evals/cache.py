"""A cache of greedy replies by request, so that a rerun calls the model only for changed steps."""

from __future__ import annotations

import gzip
import hashlib
import json
import math
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from forge import Provider, ProviderError, Request, __version__
from forge._support.home import cache_dir
from forge._support.logs import log
from forge.evals.identity import identity_of, setting_of
from forge.evals.record import Record, current_record
from forge.messages import Chunk, ModelInfo, new_id, to_plain
from forge.providers.provider import close, info_of
from forge.providers.recording import chunk_from, plain_request, recorded
from forge.providers.thinking import temperature_for

_DAMAGE = (OSError, EOFError, zlib.error, ValueError, TypeError, KeyError)
_CHANGED_ITS_MIND = "The model did not repeat the start of a cached reply. Send the request again."


@frozen
class StoredReply:
    """`seconds` has the time at which each chunk came, and `limit` is the request's token limit.

    A reply is not `whole` if its reader left before the end.
    """

    chunks: Sequence[Chunk]
    seconds: Sequence[float]
    limit: int | None
    whole: bool

    @property
    def reached_limit(self) -> bool:
        return any(chunk.finish_reason == "length" for chunk in self.chunks)

    def holds_under(self, limit: int | None) -> bool:
        """Whether a request with this token limit would get the same reply."""
        if self.reached_limit:
            return limit == self.limit
        if limit is None or limit >= (self.limit or math.inf):
            return True
        counts = [chunk.usage.output_tokens for chunk in self.chunks if chunk.usage]
        if self.whole and counts and counts[-1]:
            return counts[-1] < limit
        # No token is shorter than a byte.
        text = "".join(_written(chunk) + chunk.reasoning for chunk in self.chunks)
        return len(text.encode(errors="replace")) < limit


class ReplyCache:
    """A file for each reply. Renaming lets processes share it, and gzip's checksum finds damage."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str, limit: int | None) -> StoredReply | None:
        for path in (self._path(key, limit), self._path(key)):
            with suppress(*_DAMAGE):
                fields = json.loads(gzip.decompress(path.read_bytes()))
                reply = StoredReply(**fields | {"chunks": list(map(chunk_from, fields["chunks"]))})
                if reply.holds_under(limit):
                    return reply
        return None

    def put(self, key: str, reply: StoredReply) -> None:
        path = self._path(key, reply.limit if reply.reached_limit else None)
        draft = path.with_name(f"{new_id()}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(gzip.compress(json.dumps(to_plain(reply)).encode()))
            draft.replace(path)
        except OSError as error:  # A full disk costs the next run time, and this one nothing.
            log("reply_not_cached", error=error.strerror)
            with suppress(OSError):
                draft.unlink()

    def drop(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def _path(self, key: str, cut_at: int | None = None) -> Path:
        name = key if cut_at is None else f"{key}-{cut_at}"
        return self._folder / key[:2] / f"{name}.json.gz"


class CachedProvider:
    """A provider that answers from the cache where it can, at temperature 0.

    It tells the attempt that it serves what the model wrote, and how long a cached reply first
    took. With `enabled=False` it does only the first.
    """

    def __init__(
        self, provider: Provider, *, folder: Path | None = None, enabled: bool = True
    ) -> None:
        self.provider = provider
        self._folder = folder or cache_dir() / "eval-replies"
        self._cache = ReplyCache(self._folder)
        self._enabled = enabled
        self._identity: dict[str, Any] | None = None

    def around(self, provider: Provider) -> CachedProvider:
        """The same cache for another provider."""
        return CachedProvider(provider, folder=self._folder, enabled=self._enabled)

    async def describe(self) -> ModelInfo:
        return await info_of(self.provider)

    async def aclose(self) -> None:
        await close(self.provider)

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        record = current_record.get() or Record(list)
        record.as_written = ""
        own = setting_of(self.provider, "temperature")
        temperature = temperature_for(request, await self.describe(), own)
        if self._enabled and temperature == 0:
            chunks: AsyncIterator[Chunk] = self._greedy(request, record)
        else:
            chunks = self.provider.stream(request)
        try:
            async for chunk in chunks:
                record.as_written += _written(chunk)
                yield chunk
        finally:
            await close(chunks)

    async def _greedy(self, request: Request, record: Record) -> AsyncGenerator[Chunk]:
        key = await self._key(request)
        limits = (request.max_tokens, (await self.describe()).max_output_tokens)
        limit = min(filter(None, limits), default=None)
        given: Sequence[Chunk] = ()
        if stored := self._cache.get(key, limit):
            seconds = 0.0
            try:
                for place, chunk in enumerate(stored.chunks):
                    seconds = stored.seconds[place]
                    yield chunk
            except GeneratorExit:
                record.add_cached_call(seconds)
                raise
            if stored.whole:
                record.add_cached_call(seconds)
                return
            given = stored.chunks
        # The reader wants more than was kept, or nothing was.
        overlap = _Overlap(given)
        async with aclosing(self._fresh(request, key, limit)) as fresh:
            async for chunk in fresh:
                if (rest := overlap.removed_from(chunk)) is None:
                    break
                yield rest
        if not overlap.is_used_up:
            # A server that batches requests is not quite deterministic. The retry voids the start.
            self._cache.drop(key)
            raise ProviderError(_CHANGED_ITS_MIND, retryable=True, retry_after=0)

    def _fresh(self, request: Request, key: str, limit: int | None) -> AsyncGenerator[Chunk]:
        """The model's own reply, stored as far as it is read."""

        def keep(chunks: list[Chunk], seconds: list[float], whole: bool) -> None:
            self._cache.put(key, StoredReply(chunks, seconds, limit, whole))

        return recorded(self.provider.stream(request), keep)

    async def _key(self, request: Request) -> str:
        if self._identity is None:
            self._identity = await identity_of(self.provider)
        fields = plain_request(evolve(request, temperature=None))
        # Not sorted: the order of a schema's properties reaches the model.
        spelt_out = json.dumps(to_plain([__version__, self._identity, fields]))
        return hashlib.sha256(spelt_out.encode()).hexdigest()


class _Overlap:
    """The start of a reply that its reader already has, however the model now cuts it up."""

    def __init__(self, given: Sequence[Chunk]) -> None:
        self._text = "".join(chunk.text for chunk in given)
        self._reasoning = "".join(chunk.reasoning for chunk in given)
        self._calls = tuple(call for chunk in given for call in chunk.calls)

    @property
    def is_used_up(self) -> bool:
        return not (self._text or self._reasoning or self._calls)

    def removed_from(self, chunk: Chunk) -> Chunk | None:
        """What is new in the chunk, or None if it contradicts what was given."""
        text = len(self._text)
        reasoning = len(self._reasoning)
        calls = len(self._calls)
        if not (
            self._text.startswith(chunk.text[:text])
            and self._reasoning.startswith(chunk.reasoning[:reasoning])
            and self._calls[: len(chunk.calls)] == chunk.calls[:calls]
        ):
            return None
        self._text = self._text[len(chunk.text) :]
        self._reasoning = self._reasoning[len(chunk.reasoning) :]
        self._calls = self._calls[len(chunk.calls) :]
        return evolve(
            chunk,
            text=chunk.text[text:],
            reasoning=chunk.reasoning[reasoning:],
            calls=chunk.calls[calls:],
        )


def _written(chunk: Chunk) -> str:
    calls = (f" {call.name} {json.dumps(call.arguments)}" for call in chunk.calls)
    return chunk.text + "".join(calls)
