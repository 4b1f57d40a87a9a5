"""One agent's conversation: its memory, and its stored history (if any), kept in step."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from attrs import evolve

from forge._support.logs import log
from forge._support.threads import in_thread, in_thread_uninterrupted
from forge.environment import Environment
from forge.environment.approval import declined
from forge.errors import ConfigError, HistoryError
from forge.memory.conversation import Memory
from forge.memory.exchanges import current_request
from forge.memory.history.entries import NOTHING, Replay
from forge.memory.history.labels import checked_labels
from forge.memory.suspension import Suspension
from forge.messages import (
    LOOP_BREAKING,
    Image,
    Message,
    Reason,
    Reply,
    Result,
    ToolCall,
    Usage,
    new_id,
)
from forge.prompts import notes

if TYPE_CHECKING:
    from forge.memory.history.history import HistoryLike
    from forge.memory.history.journal import Journal

_UNFINISHED = (
    Reason.MAX_ITERATIONS,
    Reason.BUDGET,
    Reason.LOOP,
    Reason.CANCELLED,
    Reason.ERROR,
    Reason.APPROVAL,
)
_GO_ON = "Go on with the task."


class Session:
    """The sync methods change the memory and queue entries. Only the async ones touch the store.

    They do so on a thread, so that a locked database holds up no other agent. A cancel waits for
    them, so that what has been stored is always known. The memory and the environment are never
    touched on that thread. `decide` alone waits for the store on its caller's thread.
    """

    def __init__(
        self,
        memory: Memory,
        environment: Environment,
        history: HistoryLike | None,
        conversation_id: str | None,
        name: str,
        labels: Mapping[str, str] | None,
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
        labels = checked_labels(labels)
        self.memory = memory
        self.suspension = Suspension()
        self._environment = environment
        self._system: Message | None = None
        self._result: Result | None = None  # How the last task ended, or None if it has not.
        self._spent = NOTHING  # What a task had cost when its process died.
        self._task_is_open = False
        self._journal: Journal | None = None
        self._saving = asyncio.Lock()
        if history is not None:
            from forge.memory.history.journal import Journal

            self._journal = Journal(history, self.id, name, labels)
            try:
                if conversation_id is not None:  # A new one need not wait for the database.
                    self._restore(self._journal.load())
            except BaseException:
                self.close()
                raise

    @property
    def awaits_answer(self) -> bool:
        asked = self._result is not None and self._result.reason is Reason.ASK_QUESTION
        return asked and current_request(self.memory.all()) >= 0  # Unless memory was cleared.

    @property
    def finished(self) -> bool:
        return self._result is not None and self._result.reason not in _UNFINISHED

    @property
    def system_prompt(self) -> str:
        return self._system.content if self._system else ""

    async def claim(self, title: str | None) -> None:
        """Become the conversation's only writer until `release`, and catch up with earlier ones.

        `title` is for a conversation that is new. With None, only an existing one is claimed.
        """
        if (journal := self._journal) is None:
            return
        may_be_new = title is None and not self.memory.all()
        if may_be_new and not (await in_thread(journal.replay)).messages:
            return
        self._saving = asyncio.Lock()  # A lock serves one event loop, and turns may differ in that.
        newer: Replay | None = None

        def claim_and_load() -> None:
            nonlocal newer
            if not journal.claim(title or ""):
                newer = journal.load()

        try:
            await in_thread_uninterrupted(claim_and_load)
        finally:
            # After a cancel too, or the old memory would be stored over the newer entries.
            if newer is not None:
                self._restore(newer)

    async def release(self) -> None:
        """Store what is left, and let others write."""
        if self._journal and self._journal.claimed:
            try:
                self._journal.note_state(self.memory.all(), self._environment.snapshot())
            finally:
                await in_thread_uninterrupted(self._journal.release)

    def set_system_prompt(self, text: str | None) -> None:
        """Put it first, in place of the last one. No text leaves the conversation as it is."""
        if not text:
            return
        system = Message("system", text)
        messages = self.memory.all()
        if system not in messages:
            self.memory.replace([system, *(m for m in messages if m != self._system)])
            if self._journal:
                self._journal.message(system)
        self._system = system

    def add_prompt(self, prompt: str, images: Sequence[Image] = ()) -> None:
        """Add the user's next request, or their answer to a question."""
        is_answer = self.awaits_answer
        self._open_task()
        self.add(Message("user", prompt, is_steering=is_answer, images=images))

    def resume(self) -> Result:
        """Take up the last task. Gives its result if it had finished, or else its cost so far."""
        if self._result is not None and self.finished:
            return self._result
        messages = self.memory.all()
        if current_request(messages) < 0:
            raise ConfigError("This conversation has no turn to continue. Give a prompt.")
        spent = self._spent if self._result is None else NOTHING
        self._open_task()
        if messages[-1].role == "assistant" and not self.waiting_calls():
            # Servers would continue that reply, or refuse.
            self.add(Message("user", _GO_ON, is_note=True))
        return spent

    def waiting_calls(self) -> list[ToolCall]:
        """The rest of a reply that was suspended for approval."""
        return self.suspension.waiting(self.memory.all()) if self.suspension.held else []

    def pending(self) -> tuple[ToolCall, ...]:
        return self.suspension.pending(self.memory.all()) if self.suspension.held else ()

    def hold(self, calls: Sequence[ToolCall], unreadable: Sequence[ToolCall]) -> None:
        self.suspension.hold(calls, unreadable)
        if self._journal:
            self._journal.hold(calls, unreadable)

    def decide(self, call_id: str, decision: bool | str) -> None:
        """Under a claim, so that of two workers' decisions the first stands and the other fails."""
        if not isinstance(decision, bool | str):
            raise ConfigError(
                f"A decision is True, False or a reason to decline, not {decision!r:.60}."
            )
        journal = self._journal
        if journal is None or not (self.memory.all() or journal.replay().messages):
            self._decide(call_id, decision)
            return
        is_current = journal.claim("")
        try:
            if not is_current:
                self._restore(journal.load())
            self._decide(call_id, decision)
        finally:
            journal.release()

    def decline_waiting_calls(self) -> None:
        """Also those that are approved: the user's new words may take the request back."""
        for call in self.waiting_calls():
            self._open_task()
            decision = self.suspension.decisions.get(call.id, True)
            text = notes.OVERTAKEN if decision is True else str(declined(decision))
            self.add(Message("tool", text, call_id=call.id, is_error=True))

    def end_task(self, result: Result) -> None:
        """Record how the open task ended, if there is one."""
        if self._task_is_open:
            self._task_is_open = False
            self._result = result
            if self._journal:
                self._journal.turn_end(result)

    def add(self, message: Message) -> None:
        self.memory.add(message)
        if self._journal:
            self._journal.message(message)

    def add_reply(self, reply: Reply) -> Reply:
        """Gives the reply as it is kept."""
        if self._environment.may_suspend or self.suspension.held:
            reply = evolve(reply, attempts=self.suspension.with_distinct_ids(reply.attempts))
        if self._journal:
            self._journal.reply()
        message = reply.to_message()
        if message.content or message.calls:
            self.add(message)
        return reply

    def add_usage(self, usage: Usage) -> None:
        if self._journal:
            self._journal.usage(usage)

    async def save(self) -> None:
        """Calls that run at once also save at once. They go on in the order in which they came."""
        if self._journal and self._journal.claimed:
            self._journal.note_state(self.memory.all(), self._environment.snapshot())
            async with self._saving:
                if self._journal.is_behind:
                    await in_thread_uninterrupted(self._journal.write)

    async def save_call_start(self, call: ToolCall) -> None:
        """A call that ends the turn changes nothing, so it is never of unknown outcome."""
        if self._journal and call.name not in LOOP_BREAKING:
            self._journal.call_start(call.id)
        await self.save()

    async def save_call_end(self, call: ToolCall, output: str, is_error: bool) -> None:
        """A failure is raised by the next `save` instead, so that a round always ends whole."""
        if self._journal is None:
            return
        self._journal.call_end(call.id, output, is_error)
        # A final answer's receipt is stored with the turn's end: after a crash between them,
        # the model would think its answer delivered.
        if call.name not in LOOP_BREAKING:
            with contextlib.suppress(HistoryError):
                await self.save()

    async def stored_output(self, call_id: str) -> str | None:
        if self._journal is None:
            return None
        return (await in_thread(self._journal.replay)).outputs.get(call_id)

    def close(self) -> None:
        if self._journal:
            self._journal.close()

    def _decide(self, call_id: str, decision: bool | str) -> None:
        decisions = self.suspension.decisions
        if isinstance(call_id, str) and call_id in decisions:
            if decisions[call_id] == decision:  # A request that is sent again does no harm.
                return
            earlier = "approved" if decisions[call_id] is True else "declined"
            raise ConfigError(f"Call {call_id!r} was already {earlier}, and that decision stands.")
        if call_id not in [call.id for call in self.pending()]:
            raise ConfigError(
                f"No call with the id {call_id!r:.60} waits for approval in conversation "
                f"{self.id!r}. Give the id of one in result.pending."
            )
        if self._journal:
            self._journal.write_decision(call_id, decision)
        decisions[call_id] = decision
        outcome = "approved" if decision is True else "declined"
        log("policy", decision=outcome, tool=self.suspension.held[call_id].name, call_id=call_id)

    def _open_task(self) -> None:
        if self._journal and self._result is not None:
            self._journal.turn_start()
        self._result = None
        self._task_is_open = True

    def _restore(self, replay: Replay) -> None:
        if replay.messages:
            self.memory.replace([*replay.context, *replay.missing_results()])
            self._system = replay.system
            self._result = replay.result
            self._spent = replay.spent
            self.suspension = replay.suspension
            self._environment.restore(replay.environment)
        else:
            self._give_up_waiting_calls()

    def _give_up_waiting_calls(self) -> None:
        """The conversation was deleted, and with it the record of whether another has run them."""
        for call in self.waiting_calls():
            self.memory.add(Message("tool", notes.INTERRUPTED, call_id=call.id, is_error=True))
        self.suspension = Suspension()
