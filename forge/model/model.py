"""A provider, a protocol and retries: structured requests in, whole replies out."""

from __future__ import annotations

import time
from functools import partial
from typing import Literal, get_args

from attrs import evolve

from forge._support.logs import log
from forge._support.tokens import count_tokens, message_tokens
from forge.errors import ConfigError, ConstraintError
from forge.events import Emit, RetryEvent, UsageEvent, WarningEvent
from forge.messages import ModelInfo, Reply, Request, Usage
from forge.model.families import style_for
from forge.model.native import NativeProtocol
from forge.model.reply_events import ReplyEvents
from forge.model.text import TextProtocol
from forge.protocol.limits import ReplyLimits
from forge.providers.provider import Provider
from forge.providers.registry import create_provider
from forge.providers.retry import Retry

ProtocolName = Literal["auto", "xml", "json", "native"]


class Model:
    """Serves one conversation at a time, as it caches what it has rendered."""

    def __init__(
        self,
        provider: Provider | str,
        *,
        protocol: ProtocolName = "auto",
        constrain: bool | str = "auto",
        chain_of_thought: bool = False,
        coach: bool | None = None,
        retry: Retry | None = None,
        reply_limits: ReplyLimits | None = None,
    ) -> None:
        if protocol not in get_args(ProtocolName):
            raise ConfigError(f"protocol must be auto, xml, json or native, not {protocol!r}.")
        if constrain not in ("auto", True, False):
            raise ConfigError(f'constrain must be "auto", True or False, not {constrain!r}.')
        if coach not in (None, True, False):
            raise ConfigError(f"coach must be None, True or False, not {coach!r}.")
        if not isinstance(provider, str) and not hasattr(provider, "stream"):
            raise ConfigError(
                f"{provider!r} is not a provider. Give a model string such as 'ollama:qwen3:4b', "
                "an object with stream(request), or FunctionProvider(complete)."
            )
        self._owns_provider = isinstance(provider, str)
        self.provider = create_provider(provider) if isinstance(provider, str) else provider
        self._protocol_name = protocol
        self._constrain = constrain
        self._chain_of_thought = chain_of_thought
        self._coach = coach
        self._retry = retry or Retry()
        self._limits = reply_limits or ReplyLimits()
        self._info: ModelInfo | None = None
        self._protocol: NativeProtocol | TextProtocol = NativeProtocol()

    @property
    def native(self) -> bool:
        """Known once the model has been described."""
        return isinstance(self._protocol, NativeProtocol)

    async def describe(self, emit: Emit) -> ModelInfo:
        """Ask the provider about its model, once, and choose the protocol."""
        if self._info is None:
            describe = getattr(self.provider, "describe", None)
            info: ModelInfo = await self._retry.run(describe, emit) if describe else ModelInfo()
            self._adopt(info)
            if self._constrain is True and not self._protocol.constrained:
                emit(WarningEvent("This back end cannot constrain this protocol; going without."))
            self._info = info
        return self._info

    def overhead(self, preamble: Request) -> int:
        """The tokens of a request that has no conversation yet."""
        return self._protocol.overhead(preamble)

    async def reply(self, request: Request, emit: Emit) -> Reply:
        """Stream one reply as events. A failed attempt leaves nothing behind but its deltas."""
        info = await self.describe(emit)
        try:
            return await self._draw(request, info, emit)
        except ConstraintError as error:
            if not self._protocol.constrained:
                raise
            emit(WarningEvent(f"Going on without the decoding constraint. {error}"))
            self._constrain = False
            self._adopt(info)
            return await self._draw(request, info, emit)

    async def aclose(self) -> None:
        if self._owns_provider and (aclose := getattr(self.provider, "aclose", None)):
            await aclose()

    def _adopt(self, info: ModelInfo) -> None:
        name = self._protocol_name
        if name == "native" or (name == "auto" and info.native_tools):
            self._protocol = NativeProtocol()
        else:
            style = style_for(
                info,
                name,
                constrain=bool(self._constrain),
                thought=self._chain_of_thought,
                coach=self._coach,
            )
            self._protocol = TextProtocol(style, self._limits)

    async def _draw(self, request: Request, info: ModelInfo, emit: Emit) -> Reply:
        attempt = partial(self._attempt, request, info, emit)
        sent = self._protocol.encode(request)
        reply = await self._retry.run(partial(attempt, sent), emit)
        if resample := self._protocol.resample(request, sent, reply):
            reason, narrower = resample
            emit(RetryEvent(1, 0.0, reason))
            reply = await self._retry.run(partial(attempt, narrower), emit)
        return reply

    async def _attempt(self, request: Request, info: ModelInfo, emit: Emit, sent: Request) -> Reply:
        reader = self._protocol.reader(request)
        events, started = ReplyEvents(emit), time.monotonic()
        reply, finish_reason, usage, provider_data, length = Reply(), "stop", None, None, 0
        log("model_call", model=info.name, messages=len(sent.messages))
        stream = self.provider.stream(sent)
        try:
            async for chunk in stream:
                finish_reason = chunk.finish_reason or finish_reason
                usage = chunk.usage or usage
                provider_data = chunk.provider_data or provider_data
                length += len(chunk.text) + len(chunk.reasoning)
                for shown in reader.feed(chunk):
                    events.show(shown)
                if reader.settled:
                    break
            reply = reader.finish(finish_reason)
        finally:
            events.end(reply.text, reply.reasoning)
            if aclose := getattr(stream, "aclose", None):
                await aclose()
        if usage is None:  # The server reports none, or the reply was stopped before it did.
            prompt = sum(map(message_tokens, sent.messages))
            usage = Usage(prompt, 0, max(count_tokens(reply.text), (length + 2) // 3))
        seconds = time.monotonic() - started
        log("model_reply", model=info.name, finish_reason=finish_reason, repairs=reply.repairs)
        emit(UsageEvent(usage, info.name, info.provider, finish_reason, seconds))
        return evolve(reply, usage=usage, provider_data=provider_data)
