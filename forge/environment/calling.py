"""Taking one call through validation, hooks and approval, and then running its tool."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from forge._support.threads import call_off_loop
from forge.environment.approval import Approval
from forge.environment.hooks import Hooks
from forge.environment.registry import ToolRegistry
from forge.errors import ToolError
from forge.events import Emit
from forge.messages import LOOP_BREAKING, ToolCall
from forge.prompts import notes
from forge.protocol.catalog import only_reads
from forge.tools.effect import Effect
from forge.tools.function import no_effect
from forge.tools.tool import Tool, ToolContext, ToolResult, UnknownOutcomeError

if TYPE_CHECKING:
    from forge.checkpoints.recorder import CheckpointRecorder


@frozen
class AdmittedCall:
    """A call as it may run. `effect` is what approval saw: to ask again might give another."""

    tool: Tool
    call: ToolCall
    effect: Effect


UNKNOWN_EFFECT = Effect("execute")


@frozen
class Caller:
    registry: ToolRegistry
    hooks: Hooks
    approvals: Sequence[Approval]
    timeout: float | None
    checkpoints: CheckpointRecorder | None = None

    def check(self, call: ToolCall) -> Tool:
        if error := call.error or self.registry.catalog.check(call):
            raise ToolError(error)
        return self.registry.tools[call.name]

    async def admit(self, call: ToolCall, context: ToolContext, emit: Emit) -> AdmittedCall:
        """Raises `ToolError` if the call may not run."""
        tool, call = await self.prepare(call, context)
        effect = await effect_of(tool, copied(call)) if self.approvals else UNKNOWN_EFFECT
        for approval in self.approvals:
            await approval.require(copied(call), effect, emit)
        return AdmittedCall(tool, call, effect)

    async def prepare(self, call: ToolCall, context: ToolContext) -> tuple[Tool, ToolCall]:
        """The part of `admit` that comes before approval: validation and hooks."""
        tool = self.check(call)
        # Hooks and tools get a copy: changing the stored call would break the prompt cache.
        call = copied(call)
        if self.hooks.before_tool:
            call = await self.hooks.before(call, context)
            tool = self.check(call)
        if call.name in LOOP_BREAKING:
            raise ToolError(f"Only the model can call {call.name}.")
        return tool, call

    async def execute(
        self, admitted: AdmittedCall, context: ToolContext, on_write: Callable[[ToolCall], None]
    ) -> ToolResult:
        """`on_write` hears of a write that ran, whatever a hook then makes of its result."""
        tool = admitted.tool
        call = admitted.call
        as_run = copied(call) if _may_change_things(tool) else None  # The tool may alter its own.
        has_run = False
        async with self._checkpoint(admitted):
            try:
                result = await self._run(tool, call, context)
                has_run = result.may_have_written or not result.is_error
            finally:
                # A call that was cut off may have done its work, or go on to do it on its thread.
                if as_run is not None and (has_run or context.cancelled):
                    on_write(as_run)
        return await self.hooks.after(call, result, context)

    def _checkpoint(self, admitted: AdmittedCall) -> contextlib.AbstractAsyncContextManager[None]:
        """Not a hook: it begins after approval, which may take long, and ends on a cancel too."""
        if self.checkpoints is None or not _may_change_things(admitted.tool):
            return contextlib.nullcontext()
        return self.checkpoints.call(admitted.effect)

    async def _run(self, tool: Tool, call: ToolCall, context: ToolContext) -> ToolResult:
        deadline = asyncio.timeout(self.timeout)
        try:
            async with deadline:
                return ToolResult.of(await call_off_loop(tool.run, call.arguments, context))
        except asyncio.CancelledError as error:
            if is_cancelling():
                context.cancelled = True
                raise
            # The tool's own, from something that it awaited.
            return await self.hooks.failure(call, error, context)
        except (Exception, SystemExit) as error:
            if deadline.expired():
                context.cancelled = True
                return ToolResult(notes.TIMED_OUT.format(seconds=self.timeout), is_error=True)
            result = await self.hooks.failure(call, error, context)
            if isinstance(error, UnknownOutcomeError):
                return evolve(result, may_have_written=True)
            return result
        finally:
            context._detach()


def is_cancelling() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def _may_change_things(tool: Tool) -> bool:
    return not (only_reads(tool) or getattr(tool, "effect", None) is no_effect)


def copied(call: ToolCall) -> ToolCall:
    return evolve(call, arguments=copy.deepcopy(call.arguments))


async def effect_of(tool: Tool, call: ToolCall) -> Effect:
    if (predict := getattr(tool, "effect", None)) is not None:
        return await call_off_loop(predict, call.arguments)  # type: ignore[no-any-return]
    preview = json.dumps(call.arguments, ensure_ascii=False, default=str)
    return Effect("read" if getattr(tool, "read_only", False) else "execute", preview=preview)
