"""The shell tool."""

from __future__ import annotations

import re
from typing import Any

from attrs import evolve, field, frozen

from forge._support.binary import without_binary
from forge._support.threads import in_thread
from forge.errors import ToolError
from forge.tools.coding.jobs import BackgroundJobs
from forge.tools.coding.screen import as_displayed
from forge.tools.effect import Effect
from forge.tools.function import FunctionTool
from forge.tools.sets import compact_tool, with_brief
from forge.tools.tool import ToolContext, ToolResult
from forge.workspace.process import CommandResult
from forge.workspace.workspace import Workspace

_JOBS = "With background, it runs on as a job."
_RUNNING = (
    "[Job {number} is running. For more output, call shell with job={number}. "
    "Add timeout_ms to wait for its end, or stop=true to end it.]"
)
# A job that fails at once should say so at once.
_FIRST_LOOK_SECONDS = 0.5
_NOT_FOUND = 127
_MISSING_PYTHON = re.compile(r": (python|pip): (?:command )?not found")


def shell_tool(workspace: Workspace, timeout: float, max_timeout: float) -> FunctionTool:
    shell = Shell(workspace, timeout, max_timeout)
    limit = f"Run a shell command, for up to {min(timeout, max_timeout):g} s"
    whole = evolve(
        compact_tool(shell.shell, shell.effect), description=f"{limit} or timeout_ms. {_JOBS}"
    )
    return with_brief(whole, "command", description=f"{limit}.")


async def as_shown(output: str) -> str:
    return await in_thread(lambda: as_displayed(without_binary(output)))


def exit_status(ended: CommandResult) -> str:
    """Loop detection knows this form, and leaves the time out when it compares results."""
    took = f"{ended.seconds:.0f}" if ended.seconds >= 1 else "under 1"
    return f"[exit code {ended.exit_code}, {took} s]"


def with_status(output: str, status: str) -> str:
    gap = "\n" if output and not output.endswith("\n") else ""
    return f"{output}{gap}{status}"


@frozen
class Shell:
    """Times are in seconds."""

    workspace: Workspace
    timeout: float
    max_timeout: float
    _jobs: BackgroundJobs = field(factory=BackgroundJobs, init=False)

    async def effect(self, arguments: dict[str, Any]) -> Effect:
        if not (command := arguments.get("command", "")).strip():
            return Effect("read")  # To watch or end a job needs no more leave than it had.
        preview = f"{command}\n(in the background)" if arguments.get("background") else command
        return Effect("execute", command=command, preview=preview)

    async def shell(
        self,
        context: ToolContext,
        command: str = "",
        timeout_ms: int = 0,
        description: str = "",
        background: bool = False,
        job: int = 0,
        stop: bool = False,
    ) -> ToolResult:
        if not command.strip():
            if job:
                seconds = min(max(timeout_ms, 0), self.max_timeout * 1000) / 1000
                return await self._attend(job, seconds, stop=stop)
            raise ToolError("The command is empty.")
        if job or stop:
            raise ToolError("Give a command, or a job, not both.")
        if background:
            number = self._jobs.start(self.workspace, command)
            return await self._attend(number, _FIRST_LOOK_SECONDS, stop=False)
        return await self._run(context, command, timeout_ms)

    async def _run(self, context: ToolContext, command: str, timeout_ms: int) -> ToolResult:
        async def show(text: str) -> None:
            context.output(text)
            await context.drain()

        limit = min(timeout_ms if timeout_ms > 0 else self.timeout * 1000, self.max_timeout * 1000)
        ended = await self.workspace.run(command, timeout=limit / 1000, on_output=show)
        if ended.exit_code is not None:
            status = exit_status(ended)
        else:
            most = self.max_timeout * 1000
            advice = f" timeout_ms can be up to {most:.0f}." if limit < most else ""
            status = f"[Timed out after {limit:.0f} ms and was stopped.{advice}]"
        output = await as_shown(ended.output)
        shown = output
        if ended.exit_code == _NOT_FOUND and (fix := await self._other_name(command, output)):
            shown = with_status(output, fix)
        has_failed = ended.exit_code != 0
        return ToolResult(
            with_status(shown, status), is_error=has_failed, value=output, may_have_written=True
        )

    async def _other_name(self, command: str, output: str) -> str | None:
        """Many systems have python3 and no python, and a small model does not think of that."""
        if not (missing := _MISSING_PYTHON.search(output[-500:])):
            return None
        name = missing[1]
        if (await self.workspace.run(f"command -v {name}3", timeout=self.timeout)).exit_code != 0:
            return None
        if command.startswith(f"{name} ") and "\n" not in command:
            return f"[It is called {name}3 here. Call shell with: {name}3{command[len(name) :]}]"
        return f"[It is called {name}3 here.]"

    async def _attend(self, number: int, seconds: float, *, stop: bool) -> ToolResult:
        """A job's new output and its state, once it has ended or `seconds` have passed."""
        job = self._jobs.get(number)
        if stop:
            await job.stop()
        ended = await job.wait(seconds)
        output = await as_shown(job.take_output())
        if ended is None:
            status = _RUNNING.format(number=number)
        elif ended.exit_code is None:
            status = f"[Job {number} was stopped.]"
        else:
            status = exit_status(ended)
        has_failed = ended is not None and bool(ended.exit_code)
        return ToolResult(
            with_status(output, status), is_error=has_failed, value=output, may_have_written=True
        )
