"""Reading one reply from a provider: streamed, within its limits, and with retries."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from functools import partial

from attrs import evolve, frozen

from forge._support.logs import log
from forge._support.tokens import count_tokens, message_tokens
from forge.errors import ConstraintError, NoAnswerError
from forge.events import Emit, PromptProgress, RetryEvent, UsageEvent
from forge.messages import Chunk, ModelInfo, Reply, Request, Usage
from forge.model.answer_events import AnswerEvents
from forge.model.direct import DirectProtocol
from forge.model.native import NativeProtocol, NativeReader
from forge.model.reply_events import ReplyEvents
from forge.model.text import TextProtocol, TextReader
from forge.model.thinking import ThinkingWatch, budget_for
from forge.protocol.limits import DEFAULT_LIMITS, ReplyLimits, oversized, utf8_size
from forge.protocol.reading.repetition import loop_period
from forge.providers.provider import Provider
from forge.providers.retry import Retry
from forge.providers.thinking import will_think

Charge = Callable[[Usage], None]

# In characters: how often the coach looks at a reply, and how much of its end is looked at.
_LOOK_EVERY = 8
_LOOK_BACK = 4000
# A stream that always has more ready would keep a cancel and a time limit waiting.
_YIELD_EVERY = 256
# The providers behind which there may be a llama-server, which tells how far it has read.
_TELL_PROGRESS = ("local", "llamacpp", "compat")


@frozen(kw_only=True)
class Sampler:
    """`interrupts` sees a reply's latest text and its reader, and may stop it."""

    provider: Provider
    info: ModelInfo
    protocol: NativeProtocol | TextProtocol | DirectProtocol
    retry: Retry
    limits: ReplyLimits
    thinking_budget: int | None
    interrupts: Callable[[str, NativeReader | TextReader], bool] | None = None
    emit: Emit
    charge: Charge | None
    answer: AnswerEvents | None

    async def reply(self, sent: Request, *, takes_text: bool = False) -> Reply:
        """One reply, with retries. A model whose thinking does not end is then asked to act.

        `takes_text` tells `answer` that a reply with no call would be one.
        """
        sent = self._bounded(sent)
        reply, thinking = await self.retry.run(partial(self._sample, sent, takes_text), self.emit)
        if _has_acted(reply):
            return reply
        if _constraint_held_the_thinking(sent, reply):
            raise ConstraintError("The server applied it to the model's thinking.", retryable=False)
        if thinking.fault is None:
            return reply
        self.emit(RetryEvent(1, 0.0, f"{thinking.fault} Asking it to stop thinking and act."))
        again = thinking.request_to_act(sent)
        reply, thinking = await self.retry.run(partial(self._sample, again, takes_text), self.emit)
        if thinking.must_stop and not _has_acted(reply):
            raise NoAnswerError(
                f"{thinking.fault} It did not act when asked to, so there is no answer. "
                "Try another reasoning_effort or thinking_budget."
            )
        # The caller learns from this count how large its own prompt is.
        added = sum(map(message_tokens, again.messages)) - sum(map(message_tokens, sent.messages))
        read = max(reply.usage.input_tokens - added, 0)
        return evolve(reply, usage=evolve(reply.usage, input_tokens=read))

    def _bounded(self, sent: Request) -> Request:
        """With the limits that the provider, or its server, can keep better than Forge."""
        if self.limits != DEFAULT_LIMITS:
            sent = evolve(sent, max_bytes=self.limits.max_bytes)
        if will_think(self.info, sent):
            budget = budget_for(sent, self.info, self.thinking_budget)
            sent = evolve(sent, thinking_budget=budget)
        if self.info.provider in _TELL_PROGRESS:
            sent = evolve(sent, on_reading=self._tell_progress)
        return sent

    def _tell_progress(self, read: int, total: int, seconds_left: float | None) -> None:
        self.emit(PromptProgress(read, total, seconds_left))

    async def _sample(self, sent: Request, takes_text: bool) -> tuple[Reply, ThinkingWatch]:
        """One request to the provider."""
        thinking = ThinkingWatch(budget_for(sent, self.info, self.thinking_budget), self.info)
        reader = self.protocol.reader()
        events = ReplyEvents(self.emit)
        if self.answer:
            self.answer.begin(takes_text)
        reply = Reply()
        finish_reason = "stop"
        usage = None
        provider_data = None
        characters = 0
        size = 0
        chunks = 0
        recent = ""
        looked_at = 0
        started = time.monotonic()
        log("model_call", model=self.info.name, messages=len(sent.messages))
        stream = self.provider.stream(sent)
        try:
            async for chunk in stream:
                finish_reason = chunk.finish_reason or finish_reason
                usage = chunk.usage or usage
                provider_data = chunk.provider_data or provider_data
                characters += len(chunk.text) + len(chunk.reasoning)
                size += _size_of(chunk)
                if size > self.limits.max_bytes:
                    break
                for shown in reader.feed(chunk):
                    events.show(shown)
                    thinking.see(shown)
                if self.answer:
                    self.answer.see(chunk, reader.so_far)
                recent = (recent + chunk.text[-_LOOK_BACK:])[-_LOOK_BACK:]
                if reader.settled:
                    break
                if thinking.must_stop and not reader.call_names:
                    finish_reason = "length"
                    break
                chunks += 1
                if chunks % _YIELD_EVERY == 0:
                    await asyncio.sleep(0)
                if self.interrupts is not None and characters - looked_at >= _LOOK_EVERY:
                    looked_at = characters
                    if self.interrupts(recent, reader):
                        finish_reason = "length"  # So that a call that is cut never runs.
                        break
            if finish_reason == "length":
                thinking.see_cut()
            if size > self.limits.max_bytes:
                reply = Reply(attempts=(oversized(self.limits.max_bytes),))
            else:
                reply = reader.finish(finish_reason)
            if finish_reason == "length" and thinking.fault and not reply.attempts:
                reply = evolve(reply, text="")  # Words before an unfinished thought are no answer.
            elif (finish_reason == "length" or reader.settled) and reply.text:
                reply = evolve(reply, has_looped=bool(loop_period(recent, tables_too=True)))
        finally:
            events.end(reply.text, reply.reasoning)
            if self.answer:
                self.answer.end(reply)
            if aclose := getattr(stream, "aclose", None):
                await aclose()
        usage = usage or _estimated_usage(sent, reply, characters)
        if self.charge is not None:
            self.charge(usage)
        seconds = time.monotonic() - started
        log("model_reply", model=self.info.name, finish_reason=finish_reason, repairs=reply.repairs)
        self.emit(UsageEvent(usage, self.info.name, self.info.provider, finish_reason, seconds))
        return evolve(reply, usage=usage, provider_data=provider_data), thinking


def _has_acted(reply: Reply) -> bool:
    return bool(reply.attempts or reply.text.strip())


def _constraint_held_the_thinking(sent: Request, reply: Reply) -> bool:
    """For a reply of nothing but reasoning: whether that is what the constraint demanded."""
    if sent.constraint is None or reply.finish_reason != "stop":
        return False
    reasoning = reply.reasoning.strip()
    return reasoning.startswith(("{", "[")) or reasoning.endswith("</tool>")


def _size_of(chunk: Chunk) -> int:
    size = utf8_size(chunk.text + chunk.reasoning)
    for call in chunk.calls:
        size += utf8_size(json.dumps([call.name, call.arguments], ensure_ascii=False, default=str))
    return size


def _estimated_usage(sent: Request, reply: Reply, characters: int) -> Usage:
    """For a server that reports none, or a reply that was stopped before it did."""
    written = max(count_tokens(reply.text), (characters + 2) // 3)
    return Usage(sum(map(message_tokens, sent.messages)), 0, written)
