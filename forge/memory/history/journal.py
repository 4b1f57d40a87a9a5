"""Writing a conversation to its history as it happens."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

from forge.errors import ConfigError, ForgeError, HistoryError
from forge.memory.history.entries import Replay, entry, plain_message
from forge.memory.history.history import History, HistoryLike, describe
from forge.memory.history.labels import labels_entry
from forge.messages import Message, Result, ToolCall, Usage, new_id


class Journal:
    """Entries wait here until `write` has stored them, so a write that fails loses none.

    `replay`, `load`, `claim`, `release` and the two writes may block on the database. The rest
    never do, and may be called while one `write` is under way on another thread.
    """

    def __init__(
        self, history: HistoryLike, conversation_id: str, name: str, labels: dict[str, str]
    ) -> None:
        self._history = history if isinstance(history, History) else History(history)
        self._owns_history = self._history is not history
        self._store = self._history.store
        self._id = conversation_id
        self._name = name
        self._labels = labels
        self._writer = ""
        self._length = 0
        self._unsaved: list[str] = []
        self._failure: ForgeError | None = None
        # What a replay of the entries so far would give.
        self._replayed_context: list[Message] = []
        self._replayed_state: dict[str, Any] = {}
        self._results: dict[str | None, str] = {}

    @property
    def claimed(self) -> bool:
        return bool(self._writer)

    @property
    def is_behind(self) -> bool:
        return bool(self._unsaved)

    def replay(self) -> Replay:
        return Replay.of(self._id, self._store.read(self._id))

    def load(self) -> Replay:
        """Start again from what is stored, with results for the calls that a crash left open."""
        entries = self._store.read(self._id)
        replay = Replay.of(self._id, entries)
        if entries:
            self._adopt_labels(replay.labels)
        self._length = len(entries)
        self._unsaved = []
        self._replayed_context = list(replay.context)
        self._replayed_state = replay.environment
        for result in replay.missing_results():
            self.message(result)
        return replay

    def claim(self, title: str) -> bool:
        """Become the only writer. False if another has written since we did."""
        writer = new_id()
        info = describe(self._id, self._name, title)
        length = self._store.claim(info, writer, take_over=self._history.take_over)
        self._writer = writer
        self._failure = None
        return length == self._length

    def write(self) -> None:
        """Store the waiting entries. After one failure, none are until the next claim."""
        if self._failure is not None:
            raise self._failure
        if not (entries := list(self._unsaved)):
            return
        opening = [labels_entry(self._labels)] if self._labels and not self._length else []
        try:
            self._store.append(self._id, self._writer, [*opening, *entries])
        except HistoryError as error:
            self._failure = error
            raise
        self._length += len(opening) + len(entries)
        del self._unsaved[: len(entries)]

    def write_decision(self, call_id: str, decision: bool | str) -> None:
        """If this fails, the decision is not made, so it must not be stored by a later write."""
        self._unsaved.append(entry("decision", call_id=call_id, decision=decision))
        try:
            self.write()
        except BaseException:
            del self._unsaved[-1:]
            raise

    def release(self) -> None:
        """A conversation begins with a message. Until it has one, its other entries wait."""
        try:
            if self._length or self._replayed_context:
                self.write()
        finally:
            self._store.release(self._id, self._writer)
            self._writer = ""

    def close(self) -> None:
        if self._owns_history:
            self._history.close()

    def turn_start(self) -> None:
        self._unsaved.append(entry("turn_start"))

    def turn_end(self, result: Result) -> None:
        self._unsaved.append(entry("turn_end", result=result))

    def reply(self) -> None:
        self._unsaved.append(entry("reply"))
        self._results.clear()

    def usage(self, usage: Usage) -> None:
        self._unsaved.append(entry("usage", usage=usage))

    def message(self, message: Message) -> None:
        self._replayed_context.append(message)
        self._unsaved.append(entry("message", time=time.time(), message=plain_message(message)))
        if message.role == "tool":
            self._results[message.call_id] = message.content

    def hold(self, calls: Sequence[ToolCall], unreadable: Sequence[ToolCall]) -> None:
        self._unsaved.append(entry("hold", calls=calls, unreadable=unreadable))

    def call_start(self, call_id: str) -> None:
        self._unsaved.append(entry("call_start", call_id=call_id))

    def call_end(self, call_id: str, output: str, is_error: bool) -> None:
        """Needed only if the model's copy was cut, or waits for an earlier call to finish."""
        if self._results.get(call_id) != output:
            self._unsaved.append(
                entry("call_end", call_id=call_id, output=output, is_error=is_error)
            )

    def note_state(self, context: list[Message], environment: dict[str, Any]) -> None:
        """Record the memory and the environment's state, where the entries do not imply them."""
        if context != self._replayed_context:
            self._replayed_context = context
            self._unsaved.append(entry("context", messages=list(map(plain_message, context))))
        if environment != self._replayed_state:
            self._replayed_state = environment
            self._unsaved.append(entry("environment", state=environment))

    def _adopt_labels(self, stored: dict[str, str]) -> None:
        """Labels may name an owner, so an agent with others neither reads nor writes here."""
        for name, value in self._labels.items():
            if stored.get(name) != value:
                self._failure = ConfigError(
                    f"Conversation {self._id!r} does not have the label {name}={value!r:.60}. "
                    "Labels cannot change after a conversation starts. Give the labels that it "
                    "started with, or start a new conversation."
                )
                raise self._failure
        self._labels = stored
