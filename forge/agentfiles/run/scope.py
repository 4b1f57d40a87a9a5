"""What a template can see and call."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import date, datetime
from typing import Any

from attrs import asdict, frozen

from forge.agent.turn import Turn
from forge.agentfiles.file.body import TemplateCall
from forge.agentfiles.file.templates import render_value
from forge.agentfiles.file.toolset import function_names
from forge.agentfiles.run.attachments import entry_at
from forge.agentfiles.run.file_tools import FileTools
from forge.environment.registry import BUILT_IN
from forge.errors import ToolError
from forge.events import WarningEvent
from forge.messages import ToolCall, to_plain
from forge.tools.results import plain_result
from forge.tools.tool import Tool, ToolResult
from forge.workspace.secrets import without_secrets
from forge.workspace.workspace import Workspace

NAMES = (
    "user_prompt",
    "chat_history",
    "is_interactive",
    "is_subagent",
    "parent_agent",
    "tasks",
    "task_summary",
    "env",
    "now",
    "today",
    "slugify",
    "file_exists",
    "is_file",
    "is_dir",
    "read_text",
)
CONDITIONS: dict[str, Callable[[Mapping[str, Any]], bool]] = {
    "has_pending_tasks": lambda task: task["status"] == "pending",
    "has_pending_required_tasks": lambda task: task["status"] == "pending" and not task["optional"],
    "has_in_progress_tasks": lambda task: task["status"] == "in_progress",
    "has_blocked_tasks": lambda task: task["status"] == "blocked",
    "has_incomplete_tasks": lambda task: task["status"] not in ("completed", "cancelled"),
}
ALL_COMPLETE = "all_tasks_complete"

# What a template reads goes to a model, so more is hidden here than from a command.
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|CRED|AUTH(?!OR)|COOKIE|WEBHOOK|DSN|_PAT$|_PWD$")
_SECRET_VALUE = re.compile(r"://[^/\s]*@|PRIVATE KEY|(password|pwd|key|token)=", re.IGNORECASE)


@frozen
class Scope:
    workspace: Workspace
    file_tools: FileTools
    turn: Turn

    def namespace(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """All that a template sees: the functions, the task list as it is now, and `variables`."""
        environment = self.file_tools.environment
        tools = (tool for tool in environment.get_tools() if tool.name not in BUILT_IN)
        tasks = [asdict(task) for task in environment.tasks or ()]
        states = {name: any(map(holds, tasks)) for name, holds in CONDITIONS.items()}
        return {
            **{name: self._function(t) for t in tools for name in function_names(t.name)},
            **self._file_functions(),
            **states,
            ALL_COMPLETE: not states["has_incomplete_tasks"],
            "tasks": tasks,
            "task_summary": str(environment.tasks or ""),
            "env": _public_environment(),
            "now": lambda: datetime.now().astimezone().isoformat(timespec="seconds"),
            "today": lambda: date.today().isoformat(),
            **variables,
        }

    async def fetch(
        self, calls: Iterable[TemplateCall], variables: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Run the calls in turn, and give what they assign. One that fails assigns None."""
        assigned: dict[str, Any] = {}
        for call in calls:
            if call.is_withheld:
                assigned |= {call.assign: None} if call.assign else {}
                continue
            seen = self.namespace({**variables, **assigned})
            arguments = to_plain(await render_value(call.args, call.tool, seen))
            result = await self.file_tools.call(call.tool_name, arguments, self.turn)
            if call.assign:
                assigned[call.assign] = None if result.is_error else self._raw(result)
        return assigned

    def _function(self, tool: Tool) -> Callable[..., Awaitable[Any]]:
        async def call(*ordered: Any, **named: Any) -> Any:
            names = list(tool.parameters.get("properties") or ())
            if len(ordered) > len(names):
                raise ToolError(f"{tool.name} takes: {', '.join(names) or 'no arguments'}.")
            arguments = to_plain(dict(zip(names, ordered, strict=False)) | named)
            result = await self.file_tools.call(tool.name, arguments, self.turn)
            if result.is_error:
                raise ToolError(f"{tool.name} failed: {result.content[-500:]}")
            return self._raw(result)

        return call

    def _file_functions(self) -> dict[str, Callable[..., Awaitable[Any]]]:
        async def file_exists(path: object) -> bool:
            return await entry_at(self.workspace, str(path)) is not None

        async def is_file(path: object) -> bool:
            return bool((entry := await entry_at(self.workspace, str(path))) and entry.is_file)

        async def is_dir(path: object) -> bool:
            return bool((entry := await entry_at(self.workspace, str(path))) and entry.is_directory)

        async def read_text(path: object, default: Any = "") -> Any:
            call = ToolCall("read_file", {"path": str(path)})
            result = await self.file_tools.call_quietly(call, self.turn)
            if result.is_error and "does not exist" not in result.content:
                self.turn.emit(
                    WarningEvent(
                        "read_text could not read the file, so it returns its default. "
                        f"{result.content}"
                    )
                )
            return default if result.is_error else self._raw(result)

        return {each.__name__: each for each in (file_exists, is_file, is_dir, read_text)}

    def _raw(self, result: ToolResult) -> Any:
        """Plain data only: an object's methods would be a way out of the sandbox."""
        if result.images:
            advice = "A template takes only text, so an image is left out. Make it an attachment."
            self.turn.emit(WarningEvent(advice))
        return result.content if result.value is None else plain_result(result.value)


def _public_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in without_secrets().items()
        if not (_SECRET_NAME.search(name.upper()) or _SECRET_VALUE.search(value))
    }
