"""Lets an agent run one turn at a time, from any thread or event loop, until it is closed."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from enum import StrEnum
from functools import partial
from typing import Any

from forge.agent.blocking import BlockingRunner
from forge.agent.turn import Turn, TurnHooks, Work
from forge.errors import BUSY, AgentStateError
from forge.messages import Result

Release = Callable[[], Awaitable[None]]


class State(StrEnum):
    """Whether an agent is idle, running a turn, waiting for input, or closed."""

    IDLE = "idle"
    PROCESSING = "processing"
    AWAITING_INPUT = "awaiting_input"
    CLOSED = "closed"


class TurnSlot:
    def __init__(self, conversation_id: str) -> None:
        self._turn: Turn | None = None
        self._closed = False
        self._conversation_id = conversation_id
        self._lock = threading.Lock()
        self._runner = BlockingRunner()

    def state(self, *, awaits_answer: bool) -> State:
        if self._closed:
            return State.CLOSED
        if self._turn:
            return State.PROCESSING
        return State.AWAITING_INPUT if awaits_answer else State.IDLE

    async def start(
        self, work: Work, hooks: TurnHooks, *, queued: bool = False, deps: Any = None
    ) -> Turn:
        if (previous := self._turn) and previous.cancelled:
            await previous.stop()
        with self._lock:
            self._require(free=self._turn is None)
            self._turn = Turn(
                work, hooks, self._vacate, self._conversation_id, queued=queued, deps=deps
            )
            return self._turn

    @contextlib.contextmanager
    def between_turns(self) -> Iterator[None]:
        """For work on the conversation that is no turn. None starts meanwhile."""
        with self._lock:
            self._require(free=self._turn is None)
            yield

    def block_on(self, run: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        self._require(free=not self._runs_here())
        return self._runner.run(run)

    def cancel(self) -> None:
        if turn := self._turn:
            turn.cancel()

    async def aclose(self, release: Release) -> None:
        """Refuse new turns, and call `release` once the running one has been stopped."""
        if turn := self._shut():
            await turn.stop()
        await release()
        self._runner.close_if_idle()

    def close(self, release: Release) -> None:
        self._shut()
        if self._runs_here():
            self._closing = asyncio.create_task(self.aclose(release))
        else:
            self._runner.close(partial(self.aclose, release))

    def _vacate(self) -> None:
        self._turn = None

    def _shut(self) -> Turn | None:
        with self._lock:
            self._closed = True
            turn = self._turn
        if turn:
            turn.cancel()
        return turn

    def _runs_here(self) -> bool:
        """Whether a turn is on this thread's loop, so that to block for it would be for ever."""
        try:
            return (turn := self._turn) is not None and turn.loop is asyncio.get_running_loop()
        except RuntimeError:
            return False

    def _require(self, *, free: bool) -> None:
        if self._closed:
            raise AgentStateError("This agent is closed. Create a new one.")
        if not free:
            raise AgentStateError(BUSY)
