"""Several models in order of preference, and which of them are down."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator

from attrs import evolve

from forge.errors import (
    AuthenticationError,
    ConfigError,
    ConstraintError,
    ContextOverflowError,
    ModelNotFoundError,
    ProviderError,
)
from forge.messages import Chunk, ModelInfo, Request
from forge.providers.provider import Provider, close, info_of, require_provider
from forge.providers.registry import create_provider

_UNAVAILABLE = (402, 408, 409, 429)
_MISTAKES = (AuthenticationError, ConstraintError, ContextOverflowError, ModelNotFoundError)


def is_down(error: ProviderError) -> bool:
    """Whether the server is at fault. To move on from a wrong request or key would hide it."""
    if isinstance(error, _MISTAKES):
        return False
    status = error.status or 0
    return bool(error.unreachable or error.retryable or status in _UNAVAILABLE or status >= 500)


class FallbackProvider:
    """Uses the first of several models that is available.

    A model that failed is tried last for `cooldown` seconds.

    An agent calls each of the `providers` directly, in that model's own protocol. `describe` and
    `stream` are for other callers, which send the same request whichever model answers.
    """

    def __init__(self, *models: Provider | str, cooldown: float = 60.0) -> None:
        if len(models) < 2:
            raise ConfigError("Give two or more models, as in FallbackProvider(first, second).")
        if isinstance(cooldown, bool) or not (isinstance(cooldown, int | float) and cooldown >= 0):
            raise ConfigError(f"cooldown must be a number of seconds, 0 or more, not {cooldown!r}.")
        self.providers: list[Provider] = []
        self._owned: list[Provider] = []
        for model in models:
            require_provider(model)
            if isinstance(model, str):
                self._owned.append(create_provider(model))
                self.providers.append(self._owned[-1])
            elif isinstance(model, FallbackProvider):
                self.providers += model.providers
            else:
                self.providers.append(model)
        self._cooldown = cooldown
        self._down_until = [0.0] * len(self.providers)

    def order(self) -> list[int]:
        """The places of all the providers, in the order in which to try them now."""
        now = time.monotonic()
        return sorted(range(len(self.providers)), key=lambda place: self._down_until[place] > now)

    def note_down(self, place: int) -> None:
        self._down_until[place] = time.monotonic() + self._cooldown

    def note_up(self, place: int) -> None:
        self._down_until[place] = 0.0

    async def describe(self) -> ModelInfo:
        """Describe the first available model, with only what all can do: unconstrained text."""
        errors: list[ProviderError] = []
        for place in self.order():
            try:
                info = await info_of(self.providers[place])
            except ProviderError as error:
                if not is_down(error):
                    raise
                self.note_down(place)
                errors.append(error)
            else:
                return evolve(
                    info, native_tools=False, constraint=None, thinking=None, vision=False
                )
        raise all_down(errors)

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        """Yield a reply. If it fails after it has begun, the caller's retry uses the next model."""
        errors: list[ProviderError] = []
        for place in self.order():
            has_begun = False
            chunks = self.providers[place].stream(request)
            try:
                async for chunk in chunks:
                    has_begun = True
                    yield chunk
            except ProviderError as error:
                if is_down(error):
                    self.note_down(place)
                if has_begun or not is_down(error):
                    raise
                errors.append(error)
            else:
                self.note_up(place)
                return
            finally:
                await close(chunks)
        raise all_down(errors)

    async def aclose(self) -> None:
        """Close the providers that were made from model strings."""
        for provider in self._owned:
            await close(provider)


def all_down(errors: list[ProviderError]) -> ProviderError:
    last = errors[-1]
    causes = " ".join(f"({number}) {error}" for number, error in enumerate(errors, 1))
    failure = ProviderError(
        f"Every model is down. {causes}",
        status=last.status,
        retryable=last.retryable,
        retry_after=last.retry_after,
    )
    failure.unreachable = all(error.unreachable for error in errors)
    return failure
