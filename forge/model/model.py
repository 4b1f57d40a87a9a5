"""A provider with a protocol, coaching and retries: structured requests in, whole replies out."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from attrs import evolve

from forge._support.logs import log
from forge._support.tokens import count_tokens, message_tokens
from forge.errors import ConfigError, ConstraintError
from forge.events import Emit, RetryEvent, UsageEvent, WarningEvent
from forge.messages import ModelInfo, Reply, Request, Usage
from forge.model.coaching.coach import TECHNIQUES, Coach
from forge.model.families import is_coached, style_for
from forge.model.native import NativeProtocol
from forge.model.reply_events import ReplyEvents
from forge.model.text import TextProtocol
from forge.prompts.prompt import Preamble, Prompt
from forge.protocol.limits import ReplyLimits
from forge.protocol.style import Style
from forge.providers.provider import Provider
from forge.providers.registry import create_provider
from forge.providers.retry import Retry
from forge.settings import Settings

Charge = Callable[[Usage], None]


class Model:
    """Serves one conversation at a time, as it caches what it has rendered."""

    def __init__(self, provider: Provider | str, settings: Settings | None = None) -> None:
        if not isinstance(provider, str) and not hasattr(provider, "stream"):
            raise ConfigError(
                f"{provider!r} is not a provider. Give a model string such as 'ollama:qwen3:4b', "
                "an object with stream(request), or FunctionProvider(complete)."
            )
        self._owns_provider = isinstance(provider, str)
        self.provider = create_provider(provider) if isinstance(provider, str) else provider
        self._settings = settings or Settings()
        self._retry = self._settings.retry or Retry()
        # These are chosen once the model has been described.
        self._info: ModelInfo | None = None
        self._style: Style | None = None
        self._protocol: NativeProtocol | TextProtocol = NativeProtocol()
        self._coach = Coach()
        self._allow_text = True

    @property
    def native(self) -> bool:
        """Whether the provider's own API carries the calls. Known after `describe`."""
        return self._style is None

    async def describe(self, emit: Emit) -> ModelInfo:
        """Ask the provider about its model, once, and choose the protocol and the coaching."""
        if self._info is None:
            describe = getattr(self.provider, "describe", None)
            info: ModelInfo = await self._retry.run(describe, emit) if describe else ModelInfo()
            self._choose_protocol(info)
            self._coach = _coach_for(info, self._settings)
            if self._settings.constrain and not self._is_constrained:
                emit(WarningEvent("This back end cannot constrain this protocol; going without."))
            self._info = info
        return self._info

    def overhead(self, request: Request) -> int:
        """The tokens of a request that has no conversation yet."""
        return self._protocol.overhead(self._coach.prepare(self._prompt(request)).preamble)

    async def reply(self, request: Request, emit: Emit, charge: Charge | None = None) -> Reply:
        """Stream one reply as events. A failed attempt leaves nothing behind but its deltas.

        `charge` gets the cost of each sample as soon as it is known, whether or not it is kept.
        """
        info = await self.describe(emit)
        try:
            return await self._coached_reply(request, info, emit, charge)
        except ConstraintError as error:
            if not self._is_constrained:
                raise
            emit(WarningEvent(f"Going on without the decoding constraint. {error}"))
            self._settings = evolve(self._settings, constrain=False)
            self._choose_protocol(info)
            return await self._coached_reply(request, info, emit, charge)

    async def aclose(self) -> None:
        if self._owns_provider and (aclose := getattr(self.provider, "aclose", None)):
            await aclose()

    @property
    def _is_constrained(self) -> bool:
        return self._style is not None and self._style.constraint is not None

    def _choose_protocol(self, info: ModelInfo) -> None:
        self._style = style_for(info, self._settings)
        if self._style is None:
            self._protocol = NativeProtocol()
        else:
            self._protocol = TextProtocol(self._style, self._settings.reply_limits or ReplyLimits())

    def _prompt(self, request: Request) -> Prompt:
        # A request for no calls keeps the prompt as it was, so that it is a cache hit.
        if request.tool_choice != "none":
            self._allow_text = request.tool_choice == "auto"
        preamble = Preamble(
            instructions=tuple(m.content for m in request.messages if m.role == "system"),
            tools=request.tools,
            allow_text=self._allow_text,
            style=self._style,
        )
        return Prompt(preamble, tuple(m for m in request.messages if m.role != "system"))

    async def _coached_reply(
        self, request: Request, info: ModelInfo, emit: Emit, charge: Charge | None
    ) -> Reply:
        async def sample(sent: Request) -> Reply:
            return await self._retry.run(partial(self._sample, sent, info, emit, charge), emit)

        prompt = self._prompt(request)
        sent = self._protocol.encode(request, self._coach.prepare(prompt))
        reply = await sample(sent)
        objection = self._coach.review(reply, prompt)
        if objection and (narrower := self._protocol.restrict(sent, objection.tools)):
            emit(RetryEvent(1, 0.0, objection.reason))
            reply = await sample(narrower)
        return reply

    async def _sample(
        self, sent: Request, info: ModelInfo, emit: Emit, charge: Charge | None
    ) -> Reply:
        """One request to the provider."""
        reader = self._protocol.reader()
        events = ReplyEvents(emit)
        reply = Reply()
        finish_reason = "stop"
        usage = None
        provider_data = None
        characters = 0
        started = time.monotonic()
        log("model_call", model=info.name, messages=len(sent.messages))
        stream = self.provider.stream(sent)
        try:
            async for chunk in stream:
                finish_reason = chunk.finish_reason or finish_reason
                usage = chunk.usage or usage
                provider_data = chunk.provider_data or provider_data
                characters += len(chunk.text) + len(chunk.reasoning)
                for shown in reader.feed(chunk):
                    events.show(shown)
                if reader.settled:
                    break
            reply = reader.finish(finish_reason)
        finally:
            events.end(reply.text, reply.reasoning)
            if aclose := getattr(stream, "aclose", None):
                await aclose()
        usage = usage or _estimated_usage(sent, reply, characters)
        if charge is not None:
            charge(usage)
        seconds = time.monotonic() - started
        log("model_reply", model=info.name, finish_reason=finish_reason, repairs=reply.repairs)
        emit(UsageEvent(usage, info.name, info.provider, finish_reason, seconds))
        return evolve(reply, usage=usage, provider_data=provider_data)


def _coach_for(info: ModelInfo, settings: Settings) -> Coach:
    if settings.techniques is not None:
        return Coach(settings.techniques)
    return Coach(TECHNIQUES if is_coached(info, settings) else ())


def _estimated_usage(sent: Request, reply: Reply, characters: int) -> Usage:
    """For a server that reports none, or a reply that was stopped before it did."""
    written = max(count_tokens(reply.text), (characters + 2) // 3)
    return Usage(sum(map(message_tokens, sent.messages)), 0, written)
