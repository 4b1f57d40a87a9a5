"""The model that answers an agent's requests: a single one, or the first available of several."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TypeVar

from forge._support.logs import log
from forge.errors import ProviderError
from forge.events import Emit, RetryEvent
from forge.messages import ModelInfo, Reply, Request, ToolSpec
from forge.model.answer_events import AnswerEvents
from forge.model.sampler import Charge
from forge.model.single import SingleModel
from forge.providers.fallback import FallbackProvider, all_down, is_down
from forge.providers.provider import Provider, close, require_provider
from forge.providers.registry import create_provider
from forge.settings import Settings

T = TypeVar("T")


class _ModelDown(Exception):
    """No `ProviderError`, which the work would handle as if there were no other model."""

    def __init__(self, error: ProviderError) -> None:
        self.error = error


class Model:
    """Serves one conversation at a time. Its members speak for the model that is now in use."""

    def __init__(self, provider: Provider | str, settings: Settings | None = None) -> None:
        require_provider(provider)
        self._owns_provider = isinstance(provider, str)
        self.provider = create_provider(provider) if isinstance(provider, str) else provider
        self._fallback = self.provider if isinstance(self.provider, FallbackProvider) else None
        providers = self._fallback.providers if self._fallback else [self.provider]
        self._models = [SingleModel(each, settings or Settings()) for each in providers]
        self._current = self._models[0]
        self._can_move_on = False

    @property
    def native(self) -> bool:
        """Whether the provider's own API carries the calls. Known after `describe`."""
        return self._current.native

    @property
    def is_coached(self) -> bool:
        """Known after `describe`."""
        return self._current.is_coached

    async def describe(self, emit: Emit) -> ModelInfo:
        """Of the first model that is up. Each is asked only once."""
        return await self.with_fallback(_itself, emit)

    async def with_fallback(self, work: Callable[[ModelInfo], Awaitable[T]], emit: Emit) -> T:
        """Do `work` with the first model that is up, and from its start with the next if need be.

        A request is made for one model's window and protocol, so `work` has to build its own.
        """
        if self._fallback is None:
            return await work(await self._current.describe(emit))
        errors: list[ProviderError] = []
        for place in self._fallback.order():
            if errors:
                emit(RetryEvent(len(errors), 0.0, f"{errors[-1]} The next model is asked."))
            self._current = self._models[place]
            self._can_move_on = True
            try:
                return await work(await self._or_move_on(self._current.describe(emit)))
            except _ModelDown as down:
                log("model_down", place=place, status=down.error.status)
                self._fallback.note_down(place)
                errors.append(down.error)
            finally:
                self._can_move_on = False
        raise all_down(errors)

    def overhead(self, request: Request) -> int:
        """The tokens of a request that has no conversation yet."""
        return self._current.overhead(request)

    async def reply(
        self,
        request: Request,
        emit: Emit,
        charge: Charge | None = None,
        answer: AnswerEvents | None = None,
        unshown: tuple[ToolSpec, ...] = (),
    ) -> Reply:
        """Stream one reply as events. A failed attempt leaves nothing behind but its deltas.

        `charge` gets the cost of each sample as soon as it is known, whether or not it is kept.
        A call is also valid if it is to one of the `unshown` tools, which the request leaves out.
        """
        replying = self._current.reply(request, emit, charge, answer, unshown)
        reply = await self._or_move_on(replying)
        if self._fallback is not None:
            self._fallback.note_up(self._models.index(self._current))
        return reply

    async def aclose(self) -> None:
        if self._owns_provider:
            await close(self.provider)

    async def _or_move_on(self, request: Awaitable[T]) -> T:
        try:
            return await request
        except ProviderError as error:
            if self._can_move_on and is_down(error):
                raise _ModelDown(error) from error
            raise


async def _itself(info: ModelInfo) -> ModelInfo:
    return info
