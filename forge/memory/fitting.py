"""Fitting a conversation into a model's window, while changing its start as rarely as possible."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from forge.errors import ProviderError
from forge.events import ContextShrunk, Emit, WarningEvent
from forge.memory import compaction as shorten
from forge.memory.compaction import Compaction
from forge.memory.conversation import PRUNE_TO, Memory
from forge.memory.exchanges import current_request, exchanges, is_from_user, newest_start
from forge.memory.outputs import OutputStore
from forge.memory.window import ContextWindow
from forge.messages import Message, ModelInfo, Reply

Summariser = Callable[[list[Message]], Awaitable[Reply]]
"""Has the model reply in plain text to a conversation that ends with a request for a summary."""

# Shares of the room for the conversation: what stays as it is when the rest is shortened, and
# how far references alone must shrink it to be worth the loss of the prompt cache.
_RECENT = 0.15
_DEEP = 0.4
_SMALLEST_WINDOW_TO_SUMMARISE = 4096
_FAILURES_BEFORE_GIVING_UP = 2
_TOO_LONG = "Your last reply was too long to keep, and was removed. Go on in smaller steps."


class Fitter:
    """Shortens one memory. `open_work`, wherever it is given, is text that must outlive that."""

    def __init__(
        self,
        memory: Memory,
        outputs: OutputStore,
        compaction: Compaction | None,
        context_budget: int | None,
    ) -> None:
        self.window = ContextWindow(context_budget)
        self.shrunk_by: str | None = None
        """How the conversation was first shortened, since whoever sends it last reset this."""
        self._memory = memory
        self._outputs = outputs
        self._chosen = compaction
        self._compaction = compaction or Compaction()
        self._failures = 0

    def adopt(self, info: ModelInfo) -> None:
        self.window.adopt(info)
        if self._chosen is None:
            has_room = info.context_window >= _SMALLEST_WINDOW_TO_SUMMARISE
            self._compaction = Compaction(auto=has_room and info.can_summarise)

    def fits(self) -> bool:
        return self.window.fits(self._memory.tokens)

    async def shrink_if_due(self, summariser: Summariser, open_work: str, emit: Emit) -> bool:
        """Shorten the older part of a conversation that has grown too long. True if it had."""
        compaction = self._compaction
        room = self.window.room(compaction.threshold if compaction.auto else 1.0)
        if self._memory.tokens <= room and self.fits():
            return self._limit_outputs(emit)
        self._refuse_oversized()
        messages = self._memory.all()
        old = shorten.old_outputs(messages, room * _RECENT)
        if self._memory.tokens - shorten.saving(messages, old) <= room * _DEEP:
            self._use_references(old, emit)
            return True
        start = shorten.recent_start(messages, room * _RECENT)
        summarised = self._is_worth_a_summary(start, room) and await self._summarise(
            start, room, summariser, open_work, emit
        )
        if not summarised or self._memory.tokens > room * PRUNE_TO:
            self._prune(room, open_work, emit)
        return True

    async def compact(self, summariser: Summariser, open_work: str, emit: Emit) -> str:
        """Summarise now, however short the conversation is, and say what came of it."""
        room = self.window.room()
        before = self._memory.tokens
        start = shorten.recent_start(self._memory.all(), min(room, before) * _RECENT)
        if not await self._summarise(start, room, summariser, open_work, emit):
            self._prune(room, open_work, emit)
        return f"The conversation went from about {before:,} to {self._memory.tokens:,} tokens."

    def shrink_after_overflow(self, open_work: str, emit: Emit) -> None:
        """The server has found the prompt too long, so even unread outputs may have to be cut."""
        self.window.overflowed(self._memory.tokens)
        room = min(self.window.room(), self._memory.tokens)
        self._prune(room, open_work, emit)
        if self._memory.tokens > room * PRUNE_TO:
            self._use_references(shorten.old_outputs(self._memory.all(), 0), emit)
        if self._memory.tokens > room * PRUNE_TO:
            self._cut_outputs(room * PRUNE_TO, emit)

    def shrink_newest(self, emit: Emit) -> None:
        """A last resort, for a newest exchange that is too large by itself."""
        messages = self._memory.all()
        before = self._memory.tokens
        newest = [each for each in exchanges(messages) if each[0] == newest_start(messages)]
        if read := shorten.old_outputs(messages, 0):
            self._use_references(read, emit)
        elif shorten.long_outputs(messages):
            self._cut_outputs(self.window.room(), emit)
        elif newest and messages[newest[0][0]].role == "assistant":
            rest = [message for index, message in enumerate(messages) if index not in newest[0]]
            self._memory.replace([*rest, Message("user", _TOO_LONG, is_note=True)])
            self._report("pruning", before, emit)
        else:
            advice = "Shorten the message or the instructions, offer fewer tools"
            raise self.window.refusal("The prompt", before, advice)

    def _is_worth_a_summary(self, start: int, room: int) -> bool:
        """Where the user's own words fill the window, a summary would be due at every step."""
        if not self._compaction.auto or self._failures >= _FAILURES_BEFORE_GIVING_UP:
            return False
        messages = self._memory.all()
        work = shorten.size(m for m in messages[:start] if m.role in ("assistant", "tool"))
        earlier_tasks = shorten.size(messages[: max(current_request(messages), 0)])
        return work + earlier_tasks > room / 4

    async def _summarise(
        self, start: int, room: int, summariser: Summariser, open_work: str, emit: Emit
    ) -> bool:
        """Put a summary in place of the messages before `start`, if the model gives a good one."""
        messages = self._memory.all()
        before = self._memory.tokens
        if not any(message.role == "assistant" for message in messages[:start]):
            return False
        try:
            summary = _summary_in(await summariser(self._summary_request(messages, start, room)))
            shorter = shorten.with_summary(messages, start, summary, open_work, room * _RECENT)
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

    def _summary_request(self, messages: list[Message], start: int, room: int) -> list[Message]:
        """The question is appended, so that the server has the rest in its cache."""
        question = shorten.summary_request(room * _RECENT)
        for shown in ([*messages, question], [*messages[:start], question]):
            if self.window.fits(shorten.size(shown) + int(room * _RECENT)):
                return shown
        raise ProviderError("The window has no room for the request to summarise.")

    def _prune(self, room: int, open_work: str, emit: Emit) -> None:
        before = self._memory.tokens
        self._memory.prune(int(room * PRUNE_TO))
        if self._memory.tokens < before and open_work:
            self._memory.add(Message("user", open_work, is_note=True))
        self._report("pruning", before, emit)
        # The cache is lost anyway, and the more room there is, the longer until the next loss.
        if self.shrunk_by:
            self._use_references(shorten.old_outputs(self._memory.all(), room * _RECENT), emit)

    def _limit_outputs(self, emit: Emit) -> bool:
        if not (budget := self._compaction.output_chars):
            return False
        messages = self._memory.all()
        if sum(len(messages[index].content) for index in shorten.long_outputs(messages)) <= budget:
            return False
        self._use_references(shorten.old_outputs(messages, budget * _DEEP, len), emit)
        return True

    def _use_references(self, outputs: list[int], emit: Emit) -> None:
        """Put references in place of the outputs at these positions."""
        if outputs:
            before = self._memory.tokens
            shorter = shorten.with_references(self._memory.all(), outputs, self._outputs.keep)
            self._memory.replace(shorter)
            self._report("references", before, emit)

    def _cut_outputs(self, tokens: float, emit: Emit) -> None:
        """For outputs that the model has yet to read: it gets as much of them as fits."""
        before = self._memory.tokens
        shorter = shorten.with_outputs_cut(self._memory.all(), tokens, self._outputs.keep)
        self._memory.replace(shorter)
        self._report("references", before, emit)

    def _refuse_oversized(self) -> None:
        """Take back a new message that can never fit, before older ones are dropped for it."""
        messages = self._memory.all()
        request = current_request(messages)
        newest = newest_start(messages)
        counted = shorten.size(message for message in messages if message.role == "system")
        if not self.window.fits(counted):
            self._memory.replace(messages[:request] if request == newest else messages)
            advice = "Shorten them, offer fewer tools"
            raise self.window.refusal("The text of the instructions and tools", counted, advice)
        for index, message in enumerate(messages):
            if is_from_user(message) and (index == request or index >= newest):
                counted += shorten.size([message])
                if index >= newest and not self.window.fits(counted):
                    self._memory.replace(messages[:index] + messages[index + 1 :])
                    advice = "It was not sent. Shorten it, put it in a file for the model to read"
                    raise self.window.refusal("With this message the prompt", counted, advice)

    def _report(self, method: str, before: int, emit: Emit) -> None:
        if self._memory.tokens < before:
            self.shrunk_by = self.shrunk_by or method
            self.window.forget()
            emit(ContextShrunk(method, before, self._memory.tokens))


def _summary_in(reply: Reply) -> str:
    if reply.has_looped:
        raise ProviderError("It kept repeating itself.")
    if reply.finish_reason == "length":
        raise ProviderError("It was cut off.")
    if reply.attempts or not reply.text.strip():
        raise ProviderError("The model did not reply in plain text.")
    return reply.text.strip()
