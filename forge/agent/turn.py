"""One turn, run as an asyncio task: its events, its cancellation and its one result."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Self

from attrs import evolve, frozen

from forge.errors import ForgeError
from forge.events import ErrorEvent, Event, TurnEnd, TurnStart
from forge.messages import Reason, Result, ToolCall, Usage

_BACKLOG = 64
_CANCELLED = Result("", Reason.CANCELLED)

Work = Callable[["Turn"], Awaitable[Result]]


@frozen(kw_only=True)
class TurnHooks:
    """What a turn tells its agent. `settle` gets the result before anyone hears of the ending."""

    on_event: Callable[[Event, Any], None]
    on_usage: Callable[[Usage], None]
    pending: Callable[[], tuple[ToolCall, ...]]
    settle: Callable[[Result], Awaitable[None]]


class Turn:
    """Runs `work`, and ends with one `TurnEnd` however that goes.

    `vacate` is called just before that event, so the agent is ready to run again by the time it
    arrives. Events queue up for a reader only if `queued` is set. `deps` are the host's, for
    tools and hooks.
    """

    def __init__(
        self,
        work: Work,
        hooks: TurnHooks,
        vacate: Callable[[], None],
        conversation_id: str,
        *,
        queued: bool,
        deps: Any,
    ) -> None:
        self.deps = deps
        self.iterations = 0
        self.usage = Usage()
        self.writes: list[ToolCall] = []
        self.cancelled = False
        self.loop = asyncio.get_running_loop()
        self._conversation_id = conversation_id
        self._hooks = hooks
        self._queue: deque[Event] | None = deque() if queued else None
        self._moved = asyncio.Event()
        self._working = False
        self._error: ForgeError | None = None
        self._vacate = vacate
        self._result: Result | None = None
        self._begun = False
        self._task = self.loop.create_task(self._run(work))
        # A task that is cancelled before its first step, as its loop shuts down, runs no code.
        self._task.add_done_callback(lambda _: self._end(_CANCELLED))

    def emit(self, event: Event) -> None:
        """Pass an event to the listeners and the reader. Nothing else follows from it."""
        if self._result is not None:
            return
        if not event.conversation_id:
            event = evolve(event, conversation_id=self._conversation_id)
        self._hooks.on_event(event, self.deps)
        if self._queue is not None:
            self._queue.append(event)
            self._moved.set()

    def add_usage(self, usage: Usage) -> None:
        """Count the cost of a model call, a subagent's too."""
        self.usage += usage
        self._hooks.on_usage(usage)

    def add_write(self, call: ToolCall) -> None:
        self.writes.append(call)

    def carry_over(self, iterations: int, usage: Usage) -> None:
        """Count the work that this turn goes on with, which has been paid for already."""
        self.iterations += iterations
        self.usage += usage

    def raise_if_cancelled(self) -> None:
        """The task itself hears of a cancel only at its next wait, and a tool may swallow that."""
        if self.cancelled:
            raise asyncio.CancelledError

    async def drain(self) -> None:
        while self._queue is not None and len(self._queue) > _BACKLOG and not self.cancelled:
            await self._movement()

    async def next_event(self) -> Event | None:
        """The next queued event, or None after the last."""
        while not self._queue:
            if self._result is not None:
                return None
            await self._movement()
        self._moved.set()
        return self._queue.popleft()

    def cancel(self) -> None:
        """Safe from any thread. Only the first call counts, so that clean-up is not cut short."""
        if not self.cancelled:
            self.cancelled = True
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                self.loop.call_soon_threadsafe(lambda: self._working and self._task.cancel())

    async def stop(self) -> None:
        """Cancel the turn and wait until it has ended."""
        self.cancel()
        if self.loop is asyncio.get_running_loop():
            await asyncio.wait([self._task])
        while self._result is None and self.loop.is_running():
            await asyncio.sleep(0.01)

    async def result(self) -> Result:
        try:
            await asyncio.wait([self._task])
        except asyncio.CancelledError:
            await self.stop()
            raise
        result = self._result or _CANCELLED
        if self._error is not None:
            self._error.result = result
            raise self._error
        return result

    async def _movement(self) -> None:
        self._moved.clear()
        await self._moved.wait()

    async def _run(self, work: Work) -> None:
        result = _CANCELLED
        self._begin()
        self._working = not self.cancelled
        try:
            if self._working:
                result = await work(self)
        except asyncio.CancelledError:
            pass
        except Exception as error:
            result = self._fail(error)
        finally:
            self._working = False
            self._end(await self._settle(result))

    async def _settle(self, result: Result) -> Result:
        try:
            await self._hooks.settle(self.with_totals(result))
        except asyncio.CancelledError:  # The loop is shutting down, and the turn is ending anyway.
            pass
        except Exception as error:
            return result if self._error else self._fail(error)
        return result

    def with_totals(self, result: Result) -> Result:
        return evolve(
            result,
            iterations=self.iterations,
            usage=self.usage,
            writes=tuple(self.writes),
            pending=self._hooks.pending(),
        )

    def _begin(self) -> None:
        if not self._begun:
            self._begun = True
            self.emit(TurnStart())

    def _end(self, result: Result) -> None:
        if self._result is not None:
            return
        self._begin()
        self._vacate()
        result = self.with_totals(result)
        self.emit(TurnEnd(result))
        self._result = result
        self.deps = None

    def _fail(self, error: BaseException) -> Result:
        while isinstance(error, ExceptionGroup):  # From calls that ran at once.
            error = error.exceptions[0]
        if isinstance(error, ForgeError):
            self._error = error
        else:
            self._error = ForgeError(f"{type(error).__name__}: {error}")
            self._error.__cause__ = error
        self.emit(ErrorEvent(type(error).__name__, str(self._error)))
        return Result(str(self._error), Reason.ERROR)


class EventStream:
    """The events of a turn that starts when the first is asked for.

    Not a generator: dropping one of those cancels it only some loop cycles later, by when the
    caller's next `run` would have found the agent busy.
    """

    def __init__(self, start: Callable[[], Awaitable[Turn]]) -> None:
        self._start = start
        self._turn: Turn | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if self._turn is None:
            self._turn = await self._start()
        try:
            event = await self._turn.next_event()
        except asyncio.CancelledError:
            await self.aclose()
            raise
        if event is None:
            raise StopAsyncIteration
        return event

    async def aclose(self) -> None:
        if self._turn is not None:
            await self._turn.stop()

    def __del__(self) -> None:
        if self._turn is not None:
            self._turn.cancel()
