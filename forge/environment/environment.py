"""The `Environment`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from forge.environment.dispatch import Record, Round
from forge.environment.hooks import AfterTool, BeforeTool, Hooks, IncompleteWork, OneOrMany, listed
from forge.environment.inbox import Inbox
from forge.environment.toolbox import Toolbox
from forge.errors import require_positive
from forge.events import Emit, Event, EventSink
from forge.logs import log
from forge.messages import Message, Reason, Result, ToolCall, ToolSpec
from forge.tools.finishing import typed_completion
from forge.tools.function import as_tool
from forge.tools.tool import Tool, ToolLike


class Environment:
    """An agent's tools, instructions, hooks and policies.

    Each hook argument takes one callable or several:

    - `before_tool(call)` returns None to allow the call, a `ToolCall` to run instead, or a string
      to refuse it with that reason.
    - `after_tool(call, result)` returns None, or a `ToolResult` or string to use instead.
    - `incomplete_work()` is asked when the model finishes. A string goes to the model, and the
      loop goes on.
    - `on_event(event)` sees every event. It must be sync and quick.

    `instructions` are strings, or callables that are asked before each model call. Text that
    changes costs the server its prompt cache.
    """

    def __init__(
        self,
        tools: Iterable[ToolLike] = (),
        *,
        instructions: OneOrMany[str | Callable[[], str]] = (),
        before_tool: OneOrMany[BeforeTool] = (),
        after_tool: OneOrMany[AfterTool] = (),
        incomplete_work: OneOrMany[IncompleteWork] = (),
        on_event: OneOrMany[Emit] = (),
        tool_timeout: float | None = None,
    ) -> None:
        require_positive(tool_timeout=tool_timeout)
        self.inbox = Inbox()
        self.expects_output = False
        self._toolbox = Toolbox()
        self._instructions = listed(instructions)
        self._hooks = Hooks(listed(before_tool), listed(after_tool), listed(incomplete_work))
        self._listeners: list[Emit] = listed(on_event)
        self._tool_timeout = tool_timeout
        for tool in tools:
            self.register_tool(tool)

    def register_tool(self, tool: ToolLike, *, replace: bool = False) -> Tool:
        registered = as_tool(tool)
        self._toolbox.add(registered, replace=replace)
        return registered

    def unregister_tool(self, name: str) -> None:
        self._toolbox.remove(name)

    def get_tools(self) -> list[Tool]:
        return list(self._toolbox.tools.values())

    # What follows is the agent's side.

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return self._toolbox.specs

    def instructions(self) -> list[str]:
        texts = (part() if callable(part) else part for part in self._instructions)
        return [text for text in texts if text]

    def expect_output(self, output_type: Any) -> None:
        self._toolbox.put(typed_completion(output_type))
        self.expects_output = True

    def observe(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception as error:  # A broken display must not cost the turn its ending.
                log("listener_failed", error=repr(error))

    async def run_calls(
        self, attempts: Sequence[ToolCall], sink: EventSink, record: Record
    ) -> Result | None:
        """Run a reply's calls and record their results. Returns the turn's ending, if any."""
        round_ = Round(self._toolbox, self._hooks, self._tool_timeout, sink, record)
        return await round_.run(attempts)

    async def accept_text(self, text: str, record: Record) -> Result | None:
        """End the turn on a plain reply, unless work is left."""
        if left := await self._hooks.objection():
            record(Message("user", left, is_note=True))
            return None
        return Result(text, Reason.TEXT)
