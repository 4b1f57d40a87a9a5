"""One agent's conversation: its memory and, with a history, the stored record kept in step."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from forge.errors import ConfigError
from forge.events import Event, UsageEvent
from forge.memory.conversation import Memory
from forge.memory.exchanges import current_request
from forge.memory.history.entries import NOTHING
from forge.messages import Message, Reason, Result, new_id

if TYPE_CHECKING:
    from forge.memory.history.history import History
    from forge.memory.history.journal import Journal
    from forge.memory.history.store import HistoryStore

HistoryLike: TypeAlias = "str | os.PathLike[str] | History | HistoryStore"

_UNFINISHED = (Reason.MAX_ITERATIONS, Reason.BUDGET, Reason.LOOP, Reason.CANCELLED, Reason.ERROR)
_GO_ON = "Go on with the task."


class Stateful(Protocol):
    def snapshot(self) -> dict[str, Any]: ...

    def restore(self, state: Mapping[str, Any]) -> None: ...


class Session:
    def __init__(
        self,
        memory: Memory,
        environment: Stateful,
        history: HistoryLike | None,
        conversation_id: str | None,
        name: str,
    ) -> None:
        self.id = new_id() if conversation_id is None else conversation_id
        if not (isinstance(self.id, str) and self.id.isprintable() and 0 < len(self.id) <= 500):
            raise ConfigError(f"conversation_id must be a short line of text, not {self.id!r:.60}.")
        if not (isinstance(name, str) and name.isprintable()):
            raise ConfigError(f"name must be a line of text, not {name!r:.60}.")
        if isinstance(memory, type) or not isinstance(memory, Memory):
            raise ConfigError(
                f"memory must be a Memory, such as ConversationMemory(), not {memory!r:.60}."
            )
        self.result: Result | None = None
        """How the last turn ended, or None if it has not."""
        self.memory = memory
        self._environment = environment
        self._system: Message | None = None
        self._spent = NOTHING
        self._journal: Journal | None = None
        if history is not None:
            from forge.memory.history.journal import Journal

            self._journal = Journal(history, self.id, name, memory.all, environment.snapshot)
            try:
                self._load(self._journal)
            except BaseException:
                self.close()
                raise

    @property
    def awaits_answer(self) -> bool:
        asked = self.result is not None and self.result.reason is Reason.ASK_QUESTION
        return asked and current_request(self.memory.all()) >= 0  # Unless memory was cleared.

    @property
    def finished(self) -> bool:
        return self.result is not None and self.result.reason not in _UNFINISHED

    def open(self, system_prompt: str, prompt: str | None) -> None:
        """Become the conversation's only writer until `end`, and catch up with earlier ones."""
        if prompt is None and self._is_blank():
            return  # A claim would put a conversation with no title in the history.
        if self._journal and not self._journal.claim(prompt or ""):
            self._load(self._journal)
        if not isinstance(system_prompt, str):
            raise ConfigError(f"system_prompt must be text, not {system_prompt!r:.60}.")
        system, messages = Message("system", system_prompt), self.memory.all()
        if system_prompt and system not in messages:
            self.memory.replace([system, *(m for m in messages if m != self._system)])
            if self._journal:
                self._journal.message(system)
        self._system = system if system_prompt else self._system

    def ask(self, prompt: str) -> None:
        """Add the user's next request, or their answer to a question."""
        is_answer = self.awaits_answer
        self._start()
        self.add(Message("user", prompt, is_steering=is_answer))
        self.save()

    def resume(self) -> Result:
        """Take up the last turn. Gives its result if it had finished, or else its cost so far."""
        if self.result is not None and self.finished:
            return self.result
        messages = self.memory.all()
        if current_request(messages) < 0:
            raise ConfigError("This conversation has no turn to continue. Give a prompt.")
        spent = self._spent if self.result is None else NOTHING
        self._start()
        if messages[-1].role == "assistant":  # Servers would continue that reply, or refuse.
            self.add(Message("user", _GO_ON, is_note=True))
        return spent

    def add(self, message: Message) -> None:
        """A failure to store it is raised later, by `save`, so that a round always ends whole."""
        self.memory.add(message)
        if self._journal:
            self._journal.message(message)

    def add_reply(self, message: Message) -> None:
        if self._journal:
            self._journal.reply()
        if message.content or message.calls:
            self.add(message)

    def observe(self, event: Event) -> None:
        if self._journal and (event.agent is None or isinstance(event, UsageEvent)):
            self._journal.observe(event)

    def save(self) -> None:
        if self._journal:
            self._journal.save()

    def end(self, result: Result | None) -> None:
        """Record a turn's result, if it brought a new one, and let others write."""
        journal = self._journal
        if journal and not journal.claimed:
            return
        if result is not None and self.result is None:
            self.result = result
            if journal:
                journal.turn_end(result)
        if journal:
            journal.release()

    def stored_output(self, call_id: str) -> str | None:
        return self._journal.replay().outputs.get(call_id) if self._journal else None

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _is_blank(self) -> bool:
        return not (self.memory.all() or (self._journal and self._journal.replay().messages))

    def _start(self) -> None:
        if self._journal and self.result is not None:
            self._journal.turn_start()
        self.result = None

    def _load(self, journal: Journal) -> None:
        replay = journal.load()
        if replay.messages:
            missing = replay.missing_results()
            self.memory.replace([*replay.context, *missing])
            self._system, self.result, self._spent = replay.system, replay.result, replay.spent
            self._environment.restore(replay.environment)
