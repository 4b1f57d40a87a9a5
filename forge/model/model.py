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
from forge.messages import Message, ModelInfo, Reason, Reply, Request, Usage
from forge.model.coaching.coach import MOST_REFUSALS, TECHNIQUES, Coach
from forge.model.coaching.conversation import final_words, may_write
from forge.model.coaching.technique import Objection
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

# How often the coach looks at a reply as it is written, and how much it sees, in characters.
_LOOK_EVERY = 8
_LOOK_BACK = 4000
_HELD_BACK = "Calls left out of this reply, as repeats or until results are in: {count}."
_ABANDONED = "Stopped after three refused replies. {reason} That call did not run."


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

    @property
    def is_coached(self) -> bool:
        """Known after `describe`."""
        return bool(self._coach)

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
        """Ask until the coach accepts a reply, or has refused too many."""
        prompt = self._prompt(request)
        feedback: list[Message] = []
        refusals = 0
        attempt = 0
        while True:
            attempt += 1
            sent = self._encode(request, prompt, feedback, is_last=refusals + 1 == MOST_REFUSALS)
            sample = partial(self._sample, sent, prompt, info, emit, charge)
            reply = await self._retry.run(sample, emit)
            if not feedback:
                usage = reply.usage  # Only this prompt is the caller's own.
            if request.tool_choice == "none":
                return reply
            verdict = self._coach.review(reply, prompt, only_refusals=bool(feedback))
            if isinstance(verdict, Reply):
                held_back = len(reply.attempts) - len(verdict.attempts)
                if held_back > 0:
                    emit(WarningEvent(_HELD_BACK.format(count=held_back)))
                return evolve(verdict, usage=usage)
            if verdict.refused:
                prompt = evolve(prompt, refused=(*prompt.refused, verdict.refused))
                refusals = self._coach.count_refusal(prompt)
                if refusals == MOST_REFUSALS:
                    return Reply(
                        text=_ABANDONED.format(reason=verdict.reason),
                        usage=usage,
                        ending=Reason.LOOP,
                    )
            emit(RetryEvent(attempt, 0.0, verdict.reason))
            feedback += _feedback(reply, verdict)
            prompt = evolve(prompt, thought_first=verdict.wants_words)

    def _encode(
        self, request: Request, prompt: Prompt, feedback: list[Message], *, is_last: bool
    ) -> Request:
        """`is_last` says that one more refusal would end the turn, so no write is on offer."""
        if feedback:
            prompt = evolve(prompt, messages=(*prompt.messages, *feedback))
            if request.max_tokens is not None:  # The limit may be all the room that was left.
                left = request.max_tokens - 2 * sum(map(message_tokens, feedback))
                request = evolve(request, max_tokens=max(left, request.max_tokens // 2, 1))
        prompt = self._coach.prepare(prompt)
        if is_last:
            writes = frozenset(tool.name for tool in request.tools if may_write(tool))
            prompt = evolve(prompt, withheld=writes)
        return self._protocol.encode(request, prompt)

    async def _sample(
        self, sent: Request, prompt: Prompt, info: ModelInfo, emit: Emit, charge: Charge | None
    ) -> Reply:
        """One request to the provider."""
        reader = self._protocol.reader()
        events = ReplyEvents(emit)
        reply = Reply()
        finish_reason = "stop"
        usage = None
        provider_data = None
        characters = 0
        recent = ""
        looked_at = 0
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
                if self._coach:
                    recent = (recent + chunk.text)[-_LOOK_BACK:]
                    if characters - looked_at >= _LOOK_EVERY:
                        looked_at = characters
                        if self._coach.interrupts(recent, reader.call_names, prompt):
                            finish_reason = "length"  # So that a call that is cut never runs.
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


def _feedback(reply: Reply, objection: Objection) -> list[Message]:
    """The advice, after the words that it is about. A call is never shown: it would be copied."""
    advice = Message("user", objection.advice, is_note=True)
    words = None if objection.refused else final_words(reply)
    return [Message("assistant", words), advice] if words else [advice]


def _estimated_usage(sent: Request, reply: Reply, characters: int) -> Usage:
    """For a server that reports none, or a reply that was stopped before it did."""
    written = max(count_tokens(reply.text), (characters + 2) // 3)
    return Usage(sum(map(message_tokens, sent.messages)), 0, written)
