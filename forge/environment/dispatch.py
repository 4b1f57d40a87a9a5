"""Running the calls of one reply."""

from __future__ import annotations

import asyncio
import copy
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from attrs import evolve

from forge.environment.hooks import Hooks
from forge.environment.toolbox import Toolbox
from forge.errors import ToolError
from forge.events import EventSink, ToolCallEnd, ToolCallStart
from forge.logs import log
from forge.messages import LOOP_BREAKING, Message, Reason, Result, ToolCall
from forge.prompts import notes
from forge.threads import call_off_loop
from forge.tools.tool import ToolContext, ToolResult

Record = Callable[[Message], None]


class Round:
    """One reply's calls. However it ends, each call has exactly one result, in call order."""

    def __init__(
        self, toolbox: Toolbox, hooks: Hooks, timeout: float | None, sink: EventSink, record: Record
    ) -> None:
        self._toolbox = toolbox
        self._hooks = hooks
        self._timeout = timeout
        self._sink = sink
        self._record = record
        self._results: dict[int, ToolResult] = {}
        self._recorded = 0
        self._ending: Result | None = None

    async def run(self, attempts: Sequence[ToolCall]) -> Result | None:
        """Returns the turn's ending, if a call brought one."""
        self._calls = [call for call in attempts if call.name]
        self._may_finish = all(call.name in LOOP_BREAKING for call in attempts)
        try:
            for batch in self._batches():
                if self._ending is not None:
                    break
                if len(batch) == 1:
                    await self._run_call(batch[0])
                else:
                    async with asyncio.TaskGroup() as group:
                        for index in batch:
                            group.create_task(self._run_call(index))
                self._record_results()
        finally:
            for index in range(self._recorded, len(self._calls)):
                self._results.setdefault(index, ToolResult(notes.NOT_RUN, is_error=True))
            self._record_results()
        for call in attempts:
            if not call.name:
                log("unreadable_call", error=call.error)
                self._record(Message("user", call.error or "", is_error=True, is_note=True))
        return self._ending

    def _batches(self) -> Iterator[list[int]]:
        """Consecutive read-only calls together, and every other call alone."""

        def read_only(index: int) -> bool:
            return getattr(self._toolbox.tools.get(self._calls[index].name), "read_only", False)

        for together, group in groupby(range(len(self._calls)), read_only):
            indexes = list(group)
            yield from [indexes] if together else ([index] for index in indexes)

    def _record_results(self) -> None:
        while (result := self._results.get(self._recorded)) is not None:
            call = self._calls[self._recorded]
            content = f"{result.content}\n{call.note}" if call.note else result.content
            self._recorded += 1
            self._record(Message("tool", content, call_id=call.id, is_error=result.is_error))

    async def _run_call(self, index: int) -> None:
        call, started = self._calls[index], time.monotonic()
        self._sink.emit(ToolCallStart(call.id, call.name, call.arguments))
        log("tool_call", tool=call.name, call_id=call.id, arguments=list(call.arguments))
        result = ToolResult(notes.INTERRUPTED, is_error=True)
        try:
            if call.name in LOOP_BREAKING:
                result = await self._finish(call)
            else:
                result = await self._act(call)
        except Exception as error:
            result = _failure(error)
        finally:
            self._results[index] = result
            seconds = time.monotonic() - started
            log("tool_result", tool=call.name, call_id=call.id, is_error=result.is_error)
            end = ToolCallEnd(call.id, call.name, result.content, result.is_error, seconds)
            self._sink.emit(end)
        if result.stop_run and self._ending is None:
            self._ending = Result(result.content, Reason.STOPPED, output=result.value)

    async def _finish(self, call: ToolCall) -> ToolResult:
        self._check(call)
        if not self._may_finish:
            raise ToolError(notes.FINISH_LATER)
        ending = await self._toolbox.tools[call.name].run(call.arguments, ToolContext(call.id))
        if ending.reason is Reason.TASK_COMPLETION and (left := await self._hooks.objection()):
            raise ToolError(left)
        self._ending = ending
        return ToolResult(notes.DELIVERED)

    async def _act(self, call: ToolCall) -> ToolResult:
        self._check(call)
        # Hooks and tools get a copy: changing the stored call would break the prompt cache.
        call = evolve(call, arguments=copy.deepcopy(call.arguments))
        if self._hooks.before_tool:
            call = await self._hooks.before(call)
            self._check(call)
        return await self._hooks.after(call, await self._execute(call))

    def _check(self, call: ToolCall) -> None:
        if error := call.error or self._toolbox.catalog.check(call):
            raise ToolError(error)

    async def _execute(self, call: ToolCall) -> ToolResult:
        tool, context = self._toolbox.tools[call.name], ToolContext(call.id, self._sink)
        deadline = asyncio.timeout(self._timeout)
        try:
            async with deadline:
                return ToolResult.of(await call_off_loop(tool.run, call.arguments, context))
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                context.cancelled = True
                raise
            return _failure(error)  # The tool's own, from something that it awaited.
        except (Exception, SystemExit) as error:
            if deadline.expired():
                context.cancelled = True
                return ToolResult(notes.TIMED_OUT.format(seconds=self._timeout), is_error=True)
            return _failure(error)
        finally:
            context._detach()


def _failure(error: BaseException) -> ToolResult:
    text = str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"
    return ToolResult(text, is_error=True)
