"""Asking a model about a conversation that may be longer than its window."""

from __future__ import annotations

from attrs import evolve

from forge.agent.session import Session
from forge.errors import ContextOverflowError, ProviderError, require_instance, require_positive
from forge.events import ContextShrunk, Emit, Event, RetryEvent, UsageEvent, WarningEvent
from forge.memory import compaction as shorten
from forge.memory.compaction import Compaction
from forge.memory.conversation import PRUNE_TO
from forge.memory.exchanges import current_request, exchanges, is_from_user, newest_start
from forge.memory.preamble import Preamble
from forge.memory.window import ContextWindow
from forge.messages import Message, ModelInfo, Reply, Request

# Shares of the room for the conversation: what stays as it is when the rest is shortened, and
# how far references alone must shrink it to be worth the loss of the prompt cache.
_RECENT = 0.15
_DEEP = 0.4
_SMALLEST_WINDOW_TO_SUMMARISE = 4096
_FAILURES_BEFORE_GIVING_UP = 2
_TOO_LONG = "Your last reply was too long to keep, and was removed. Go on in smaller steps."


class Context:
    """Fits memory to the window before each request, changing its start as seldom as it can."""

    def __init__(
        self,
        transcript: Session,
        preamble: Preamble,
        compaction: Compaction | None,
        context_budget: int | None,
    ) -> None:
        require_positive(context_budget=context_budget)
        require_instance("compaction", compaction, Compaction)
        self._memory = transcript.memory
        self._save = transcript.save
        self._model = preamble.model
        self._environment = preamble.environment
        self._build_preamble = preamble.build
        self._compaction = compaction
        self._window = ContextWindow(context_budget)
        self._overhead = 0
        self._failures = 0
        self._last: tuple[Request, list[Message]] | None = None
        self._shrunk_by: str | None = None

    async def describe(self, emit: Emit) -> ModelInfo:
        info = await self._model.describe(emit)
        self._window.adopt(info)
        if self._compaction is None:
            # A script cannot know when a summary is due, and a tiny window has no room for one.
            roomy = info.context_window >= _SMALLEST_WINDOW_TO_SUMMARISE
            self._compaction = Compaction(auto=roomy and info.provider != "scripted")
        return info

    async def ask(self, emit: Emit) -> Reply:
        """The model's next reply. If the server finds the prompt too long, shrink it once more."""
        preamble, settings = self._preamble(), self._compaction or Compaction()
        room = self._room(settings.threshold if settings.auto else 1.0)
        if self._memory.tokens > room or not self._fits():
            self._refuse_oversized()
            summarise = settings.auto and self._failures < _FAILURES_BEFORE_GIVING_UP
            await self._shrink(preamble, room, emit, summarise=summarise)
            preamble = self._make_fit(emit)
        elif settings.output_chars and self._ration_outputs(settings.output_chars, emit):
            preamble = self._make_fit(emit)
        try:
            return await self._send(preamble, emit)
        except ContextOverflowError as error:
            emit(RetryEvent(1, 0.0, str(error)))
            self._window.overflowed(self._overhead + self._memory.tokens)
            self._prune(min(self._room(), self._memory.tokens), emit, unread_too=True)
            return await self._send(self._make_fit(emit), emit)

    async def compact(self, emit: Emit) -> str:
        """Summarise now, however short the conversation is, and say what came of it."""
        await self.describe(emit)
        preamble, room, before = self._preamble(), self._room(), self._memory.tokens
        start = shorten.recent_start(self._memory.all(), min(room, before) * _RECENT)
        if not await self._summarise(preamble, start, room, emit):
            self._prune(room, emit)
        return f"The conversation went from about {before:,} to {self._memory.tokens:,} tokens."

    def _preamble(self) -> Request:
        preamble = self._build_preamble()
        self._overhead = self._model.overhead(preamble)
        return preamble

    def _room(self, share: float = 1.0) -> int:
        return self._window.budget(share) - self._overhead

    def _fits(self) -> bool:
        return self._window.fits(self._overhead + self._memory.tokens)

    async def _send(self, preamble: Request, emit: Emit) -> Reply:
        self._save()
        messages = self._memory.all()
        miss = self._cache_miss(preamble, messages)
        reply = await self._reply(preamble, messages, self._memory.tokens, miss, emit)
        self._last, self._shrunk_by = (preamble, messages), None
        if reply.finish_reason == "length" and not reply.attempts:
            emit(WarningEvent("The reply was cut off. Raise max_tokens or context_window."))
        return reply

    async def _reply(
        self, preamble: Request, messages: list[Message], tokens: int, miss: str | None, emit: Emit
    ) -> Reply:
        def explain(event: Event) -> None:
            emit(evolve(event, cache_miss=miss) if isinstance(event, UsageEvent) else event)

        counted = self._overhead + tokens
        limit = self._window.reply_limit(counted)
        request = evolve(preamble, messages=(*preamble.messages, *messages), max_tokens=limit)
        reply = await self._model.reply(request, explain if miss else emit)
        self._window.correct(counted, reply.usage.input_tokens)
        return reply

    def _cache_miss(self, preamble: Request, messages: list[Message]) -> str | None:
        """What has changed in the part of the prompt that the server has seen."""
        if self._last is None:
            return None
        before, sent = self._last
        if self._shrunk_by:
            return self._shrunk_by
        if preamble.tools != before.tools:
            return "tools"
        if preamble.messages != before.messages:
            return "instructions"
        if messages[: len(sent)] != sent or any(m.role == "system" for m in messages[len(sent) :]):
            same = [m for m in messages if m.role == "system"] == [
                m for m in sent if m.role == "system"
            ]
            return "memory" if same else "instructions"
        return None

    async def _shrink(self, preamble: Request, room: int, emit: Emit, *, summarise: bool) -> None:
        messages = self._memory.all()
        old = shorten.old_outputs(messages, room * _RECENT)
        if self._memory.tokens - shorten.saving(messages, old) <= room * _DEEP:
            self._refer(old, emit)
            return
        if summarise:
            start = shorten.recent_start(messages, room * _RECENT)
            work = shorten.size(m for m in messages[:start] if m.role in ("assistant", "tool"))
            # Where the user's own words fill the window, a summary would be due at every step.
            worth_it = work + shorten.size(messages[: max(current_request(messages), 0)]) > room / 4
            done = worth_it and await self._summarise(preamble, start, room, emit)
            if done and self._memory.tokens <= room * PRUNE_TO:
                return
        self._prune(room, emit)

    async def _summarise(self, preamble: Request, start: int, room: int, emit: Emit) -> bool:
        """Put a summary in place of the messages before `start`, if the model gives a good one."""
        messages, before = self._memory.all(), self._memory.tokens
        if not any(message.role == "assistant" for message in messages[:start]):
            return False
        try:
            summary = await self._summary(preamble, messages, start, room, emit)
            work = self._environment.open_work()
            shorter = shorten.with_summary(messages, start, summary, work, room * _RECENT)
            if shorten.size(shorter) >= before:
                raise ProviderError("It was no shorter than what it summarised.")
        except ProviderError as error:
            self._failures += 1
            emit(WarningEvent(f"No summary was made, so old messages are pruned instead. {error}"))
            return False
        self._failures = 0
        self._memory.replace(shorter)
        self._report("summary", before, emit)
        return True

    async def _summary(
        self, preamble: Request, messages: list[Message], start: int, room: int, emit: Emit
    ) -> str:
        def quietly(event: Event) -> None:
            if isinstance(event, UsageEvent | RetryEvent | WarningEvent):
                emit(event)

        self._save()
        question = shorten.summary_request(room * _RECENT)
        # The question is appended, with the same tools, so the server has the rest in its cache.
        for shown in (messages, messages[:start]):
            tokens = shorten.size([*shown, question])
            if self._window.fits(self._overhead + tokens + int(room * _RECENT)):
                break
        else:
            raise ProviderError("The window has no room to ask for one.")
        miss = self._cache_miss(preamble, messages)
        plain = evolve(preamble, tool_choice="none")
        reply = await self._reply(plain, [*shown, question], tokens, miss, quietly)
        if reply.finish_reason == "length":
            raise ProviderError("It was cut off.")
        if reply.attempts or not reply.text.strip():
            raise ProviderError("The model did not reply in plain text.")
        return reply.text.strip()

    def _prune(self, room: int, emit: Emit, *, unread_too: bool = False) -> None:
        before = self._memory.tokens
        self._memory.prune(int(room * PRUNE_TO))
        if self._memory.tokens < before and (work := self._environment.open_work()):
            self._memory.add(Message("user", work, is_note=True))
        self._report("pruning", before, emit)
        # The cache is lost anyway, and the more room there is, the longer until the next loss.
        if self._shrunk_by:
            self._refer(shorten.old_outputs(self._memory.all(), room * _RECENT), emit)
        if unread_too and self._memory.tokens > room * PRUNE_TO:
            self._refer(shorten.long_outputs(self._memory.all()), emit)

    def _ration_outputs(self, budget: int, emit: Emit) -> bool:
        messages = self._memory.all()
        if sum(len(messages[index].content) for index in shorten.long_outputs(messages)) <= budget:
            return False
        self._refer(shorten.old_outputs(messages, budget * _DEEP, len), emit)
        return True

    def _refer(self, outputs: list[int], emit: Emit) -> None:
        if outputs:
            before, keep = self._memory.tokens, self._environment.outputs.keep
            self._memory.replace(shorten.with_references(self._memory.all(), outputs, keep))
            self._report("references", before, emit)

    def _make_fit(self, emit: Emit) -> Request:
        """Last resorts, for a newest exchange that is too large by itself. Gives the preamble."""
        preamble = self._preamble()  # The first reference brings the tool that reads it.
        while not self._fits():
            messages, before = self._memory.all(), self._memory.tokens
            newest = [e for e in exchanges(messages) if e[0] == newest_start(messages)]
            if outputs := shorten.long_outputs(messages):
                self._refer([max(outputs, key=lambda index: len(messages[index].content))], emit)
            elif newest and messages[newest[0][0]].role == "assistant":
                rest = [m for index, m in enumerate(messages) if index not in newest[0]]
                self._memory.replace([*rest, Message("user", _TOO_LONG, is_note=True)])
                self._report("pruning", before, emit)
            else:
                counted = self._overhead + before
                advice = "Shorten the message or the instructions, offer fewer tools"
                raise self._window.refusal("The prompt", counted, advice)
            preamble = self._preamble()
        return preamble

    def _refuse_oversized(self) -> None:
        """Take back a new message that can never fit, before older ones are dropped for it."""
        messages = self._memory.all()
        request, newest = current_request(messages), newest_start(messages)
        counted = self._overhead + shorten.size(m for m in messages if m.role == "system")
        if not self._window.fits(counted):
            self._memory.replace(messages[:request] if request == newest else messages)
            advice = "Shorten them, offer fewer tools"
            raise self._window.refusal("The text of the instructions and tools", counted, advice)
        for index, message in enumerate(messages):
            if is_from_user(message) and (index == request or index >= newest):
                counted += shorten.size([message])
                if index >= newest and not self._window.fits(counted):
                    self._memory.replace(messages[:index] + messages[index + 1 :])
                    advice = "It was not sent. Shorten it, put it in a file for the model to read"
                    raise self._window.refusal("With this message the prompt", counted, advice)

    def _report(self, method: str, before: int, emit: Emit) -> None:
        if self._memory.tokens < before:
            self._shrunk_by = self._shrunk_by or method
            self._window.forget()
            emit(ContextShrunk(method, before, self._memory.tokens))
