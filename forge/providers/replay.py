"""A real model's replies, recorded once and then played to tests."""

from __future__ import annotations

import difflib
import json
import os
import re
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any

from attrs import evolve

from forge.errors import ConfigError, ProviderError
from forge.messages import Chunk, ModelInfo, Request
from forge.providers.fallback import FallbackProvider
from forge.providers.http.remote import RemoteProvider
from forge.providers.provider import Provider, close, info_of, require_provider
from forge.providers.recording import plain_request, recorded
from forge.providers.registry import BACKENDS, create_provider
from forge.providers.replay_file import (
    RECORD_AGAIN,
    REFUSALS,
    Json,
    RecordedCall,
    as_yaml,
    read_recording,
    write_recording,
)

_DIFF_LINES = 60
_SHORTEST_SECRET = 8  # A placeholder key, such as "x", is also a part of ordinary text.
# The random id by which a prompt refers to a tool's output that was cut.
_REFERENCE = re.compile(r'read_output (?:with|shows it(?: all)?:) id \\?"?([0-9a-f]{16})\b')


class ReplayProvider:
    """A provider for tests, which answers with the replies that are recorded in `path`.

    With `record`, or FORGE_RECORD=1 if `record` is None, it asks `model` and rewrites the file.
    """

    def __init__(
        self, path: str | os.PathLike[str], model: Provider | str, *, record: bool | None = None
    ) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ConfigError(f"The first argument is the recording's path, not {path!r:.60}.")
        require_provider(model)
        if isinstance(model, FallbackProvider):
            raise ConfigError(
                "ReplayProvider cannot record a FallbackProvider. "
                "Give each model its own ReplayProvider."
            )
        if not isinstance(record, bool | None):  # A text such as "0" would overwrite the file.
            raise ConfigError(f"record must be True, False or None, not {record!r:.60}.")
        if record is None:
            record = os.environ.get("FORGE_RECORD", "").lower() in ("1", "true")
        self._path = Path(path)
        self._lock = threading.Lock()
        self._owns_provider = isinstance(model, str)
        self._provider: Provider | None = None
        self._info: ModelInfo | None = None
        self._calls: list[RecordedCall] = []
        """Those that have been recorded, or those that have yet to be played."""
        self._first_mismatch: str | None = None
        if record:
            self._provider = create_provider(model) if isinstance(model, str) else model
        else:
            self._info, self._calls = read_recording(self._path)
        self._secrets = _secrets_of(self._provider or model)

    async def describe(self) -> ModelInfo:
        if self._info is None:
            assert self._provider is not None
            self._info = await info_of(self._provider)
        return self._info

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        unsigned = [evolve(message, provider_data=None) for message in request.messages]
        # The budget follows from the token limit, and so from how this machine counts tokens.
        plain = plain_request(evolve(request, messages=unsigned, thinking_budget=None))
        references = _references_in(plain)
        plain = _replaced(plain, self._secrets | references)
        if self._provider is None:
            chunks = self._play(plain, references)
        else:
            chunks = self._record(self._provider, request, plain, self._secrets | references)
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    async def aclose(self) -> None:
        if self._owns_provider:
            await close(self._provider)

    async def _record(
        self, provider: Provider, request: Request, plain: Json, hidden: Mapping[str, str]
    ) -> AsyncGenerator[Chunk]:
        info = await self.describe()

        def add(call: RecordedCall) -> None:
            with self._lock:
                self._calls.append(call)
                write_recording(self._path, info, self._calls)

        def keep(chunks: list[Chunk], seconds: list[float], whole: bool) -> None:
            add(RecordedCall(plain, _replaced_in_reply(chunks, hidden), whole))

        try:
            async with aclosing(recorded(provider.stream(request), keep)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ProviderError as error:
            if type(error) in REFUSALS.values():
                message = re.sub(r" at https?://\S+", "", _replaced(str(error), hidden))
                add(RecordedCall(plain, [], refusal=type(error)(message)))
            raise

    async def _play(self, request: Json, references: Mapping[str, str]) -> AsyncGenerator[Chunk]:
        call = self._take(request)
        if call.refusal is not None:
            raise call.refusal
        real_ids = {numbered: real for real, numbered in references.items()}
        for chunk in _replaced_in_reply(call.chunks, real_ids):
            yield chunk
        if not call.whole:
            raise ConfigError(f"A reply in {self._path} ends where it was stopped. {RECORD_AGAIN}")

    def _take(self, request: Json) -> RecordedCall:
        """By content, as agents that run at once ask in any order."""
        with self._lock:
            for call in self._calls:
                if _spelt_out(call.request) == _spelt_out(request):
                    self._calls.remove(call)
                    return call
            # A subagent's failure is only a result to its parent, whose next request then differs.
            if self._first_mismatch is None:
                self._first_mismatch = self._mismatch(request)
            raise ConfigError(self._first_mismatch)

    def _mismatch(self, request: Json) -> str:
        if not self._calls:
            return f"All the replies in {self._path} have been played. {RECORD_AGAIN}"
        diff = min((_diff(call.request, request) for call in self._calls), key=len)
        if len(diff) > _DIFF_LINES:
            diff[_DIFF_LINES:] = [f"... {len(diff) - _DIFF_LINES} more lines"]
        heading = f"A request differs from the nearest one in {self._path}. {RECORD_AGAIN}"
        return "\n".join([heading, *diff])


def _spelt_out(request: Json) -> list[str]:
    """Not sorted within a field: the order of a schema's properties reaches the model."""
    return [json.dumps([name, request[name]], default=str) for name in sorted(request)]


def _diff(old: Json, new: Json) -> list[str]:
    before, after = (as_yaml(dict(sorted(each.items()))).splitlines() for each in (old, new))
    return list(difflib.unified_diff(before, after, "recorded", "now", lineterm="", n=2))


def _secrets_of(model: Provider | str) -> dict[str, str]:
    """The keys that Forge knows of, each with its stand-in. A tool may have printed one."""
    names = (name for backend in BACKENDS.values() for name in backend.key_variables)
    secrets = [os.environ.get(name, "").strip() for name in names]
    if isinstance(model, RemoteProvider):
        secrets += model._secrets
    long_enough = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
    return dict.fromkeys(sorted(long_enough, key=len, reverse=True), "***")


def _references_in(request: Json) -> dict[str, str]:
    found = dict.fromkeys(_REFERENCE.findall(json.dumps(request["messages"])))
    return {reference: f"output-{number:09}" for number, reference in enumerate(found, 1)}


def _replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {_replaced(k, replacements): _replaced(v, replacements) for k, v in value.items()}
    if isinstance(value, list):
        return [_replaced(item, replacements) for item in value]
    if isinstance(value, str):
        for old, new in replacements.items():
            value = value.replace(old, new)
    return value


def _replaced_in_reply(chunks: list[Chunk], replacements: Mapping[str, str]) -> list[Chunk]:
    """A copy with no `provider_data`, which only the real server can use."""
    texts = _replaced_across([chunk.text for chunk in chunks], replacements)
    thoughts = _replaced_across([chunk.reasoning for chunk in chunks], replacements)
    deltas = [chunk.call_delta or ("", "") for chunk in chunks]
    arguments = _replaced_across([piece for _, piece in deltas], replacements)
    return [
        Chunk(
            texts[at],
            reasoning=thoughts[at],
            calls=tuple(
                evolve(call, arguments=_replaced(call.arguments, replacements))
                for call in chunk.calls
            ),
            usage=chunk.usage,
            finish_reason=chunk.finish_reason,
            call_delta=(deltas[at][0], arguments[at]) if arguments[at] else None,
        )
        for at, chunk in enumerate(chunks)
    ]


def _replaced_across(pieces: list[str], replacements: Mapping[str, str]) -> list[str]:
    """What is to be replaced may span pieces, so the whole is changed and then cut as before."""
    whole = _replaced("".join(pieces), replacements)
    cut = []
    start = 0
    for piece in pieces:
        cut.append(whole[start : start + len(piece)])
        start += len(piece)
    return cut
