"""Writing a conversation to its history as it happens."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from forge.errors import HistoryError
from forge.events import Event, ToolCallEnd, ToolCallStart, UsageEvent
from forge.memory.history.entries import Replay, entry, plain_message
from forge.memory.history.history import History, describe
from forge.messages import LOOP_BREAKING, Message, Result, new_id

if TYPE_CHECKING:
    from forge.agent.session import HistoryLike


class Journal:
    """Entries wait here until they are stored, so a write that fails loses none.

    Nothing happens in the world, and nothing is sent to the model, before `save` has returned.
    """

    def __init__(
        self,
        history: HistoryLike,
        conversation_id: str,
        name: str,
        context: Callable[[], list[Message]],
        snapshot: Callable[[], dict[str, Any]],
    ) -> None:
        self._history = history if isinstance(history, History) else History(history)
        self._owns_history = self._history is not history
        self._store = self._history.store
        self._id = conversation_id
        self._name = name
        self._context = context
        self._snapshot = snapshot
        self._writer = ""
        self._length = 0
        self._unsaved: list[str] = []
        self._failure: HistoryError | None = None
        # What a replay of the entries so far would give.
        self._replayed_context: list[Message] = []
        self._replayed_state: dict[str, Any] = {}
        self._results: dict[str | None, str] = {}
        self._finishing: set[str] = set()

    @property
    def claimed(self) -> bool:
        return bool(self._writer)

    def replay(self) -> Replay:
        return Replay.of(self._id, self._store.read(self._id))

    def load(self) -> Replay:
        """Start again from what is stored, with results for the calls that a crash left open."""
        entries = self._store.read(self._id)
        replay = Replay.of(self._id, entries)
        self._length, self._unsaved = len(entries), []
        self._replayed_context, self._replayed_state = list(replay.context), replay.environment
        for result in replay.missing_results():
            self._queue(result)
        return replay

    def claim(self, prompt: str) -> bool:
        """Become the only writer. False if another has written since we did.

        Whoever builds the prompt from a template leaves what was typed as the state's "title".
        """
        title = self._snapshot().get("title") or prompt
        info, writer = describe(self._id, self._name, title), new_id()
        length = self._store.claim(info, writer, take_over=self._history.take_over)
        self._writer, self._failure = writer, None
        return length == self._length

    def release(self) -> None:
        try:
            self.save()
        finally:
            self._store.release(self._id, self._writer)
            self._writer = ""

    def turn_start(self) -> None:
        self._unsaved.append(entry("turn_start"))

    def turn_end(self, result: Result) -> None:
        self._unsaved.append(entry("turn_end", result=result))

    def reply(self) -> None:
        self._unsaved.append(entry("reply"))
        self._results.clear()
        self._finishing.clear()

    def message(self, message: Message) -> None:
        self._queue(message)
        # A system prompt is stored with the request, and a final answer's receipt with the
        # turn's end: after a crash between them, the model would think its answer delivered.
        if message.role != "system" and message.call_id not in self._finishing:
            self._try_to_save()

    def observe(self, event: Event) -> None:
        if isinstance(event, UsageEvent):
            self._unsaved.append(entry("usage", usage=event.usage))
        elif isinstance(event, ToolCallStart) and event.name in LOOP_BREAKING:
            self._finishing.add(event.call_id)
        elif isinstance(event, ToolCallStart):
            self._unsaved.append(entry("call_start", call_id=event.call_id))
            self.save()
        elif isinstance(event, ToolCallEnd) and self._results.get(event.call_id) != event.output:
            # The model's copy was cut, or waits for an earlier call to finish.
            details = {"call_id": event.call_id, "output": event.output, "is_error": event.is_error}
            self._unsaved.append(entry("call_end", **details))
            self._try_to_save()

    def save(self) -> None:
        """After one failure, nothing more is written until the next claim."""
        if self._failure is not None:
            raise self._failure
        if (context := self._context()) != self._replayed_context:
            self._replayed_context = context
            self._unsaved.append(entry("context", messages=list(map(plain_message, context))))
        if (state := self._snapshot()) != self._replayed_state:
            self._replayed_state = state
            self._unsaved.append(entry("environment", state=state))
        if self._unsaved:
            try:
                self._store.append(self._id, self._writer, self._unsaved)
            except HistoryError as error:
                self._failure = error
                raise
            self._length, self._unsaved = self._length + len(self._unsaved), []

    def close(self) -> None:
        if self._owns_history:
            self._history.close()

    def _queue(self, message: Message) -> None:
        self._replayed_context.append(message)
        self._unsaved.append(entry("message", time=time.time(), message=plain_message(message)))
        if message.role == "tool":
            self._results[message.call_id] = message.content

    def _try_to_save(self) -> None:
        with contextlib.suppress(HistoryError):
            self.save()
