"""The `Environment`."""

from __future__ import annotations

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from attrs import evolve

from forge._support.logs import log
from forge.environment.approval import Approval
from forge.environment.budget import Budget, Meter
from forge.environment.calling import Caller
from forge.environment.dispatch import AddMessage, CallingTurn, Recorder, Round
from forge.environment.gate import Gate
from forge.environment.hooks import (
    AfterTool,
    BeforeTool,
    Hook,
    Hooks,
    IncompleteWork,
    OneOrMany,
    OnEvent,
    OnToolError,
    hooks_from,
    listed,
)
from forge.environment.inbox import Inbox
from forge.environment.limits import Limits
from forge.environment.loops import LoopDetector
from forge.environment.outputs import Outputs
from forge.environment.registry import BUILT_IN, ToolRegistry
from forge.errors import ConfigError, require_instance
from forge.events import Emit, Event
from forge.memory.suspension import Suspension
from forge.messages import Message, Reason, Result, ToolCall, ToolSpec, Usage, to_plain
from forge.tools.conversation import CallingConversation
from forge.tools.finishing import task_completion, typed_completion
from forge.tools.function import as_tool
from forge.tools.tasks import TaskList
from forge.tools.tool import Tool, ToolContext, ToolLike, ToolResult

if TYPE_CHECKING:
    from forge.checkpoints.recorder import CheckpointRecorder

T = TypeVar("T")

# A spawned subagent answers to its parent, and takes its questions there.
_ASKING = ("ask_user", "ask_user_batch")


class Environment:
    """One agent's tools, instructions, hooks and policies.

    Each hook argument takes one callable or several:

    - `before_tool(call)` returns None to allow the call, a `ToolCall` to run instead, or a string
      to refuse it with that reason.
    - `after_tool(call, result)` returns None, or a `ToolResult` or string to use instead.
    - `incomplete_work()` is called when the model finishes. If it returns a string, the model
      reads that and the loop goes on.
    - `on_tool_error(call, error)` gets any exception other than `ToolError`, and the model then
      does not see the exception's text. It returns None, or a string for the model.
    - `on_event(event)` sees every event. It must be sync and quick.

    To receive a `ToolContext` with the run's `deps`, give a hook one more parameter that is
    annotated with that type or has no default.

    `instructions` are strings, or functions that are called before each model call. If their text
    changes, the server cannot reuse its prompt cache. `tasks` also adds the task-list tools.
    """

    def __init__(
        self,
        tools: Iterable[ToolLike] = (),
        *,
        instructions: OneOrMany[str | Callable[[], str]] = (),
        before_tool: OneOrMany[BeforeTool] = (),
        after_tool: OneOrMany[AfterTool] = (),
        incomplete_work: OneOrMany[IncompleteWork] = (),
        on_tool_error: OneOrMany[OnToolError] = (),
        on_event: OneOrMany[OnEvent] = (),
        approval: Approval | None = None,
        budget: Budget | None = None,
        limits: Limits | None = None,
        tasks: TaskList | None = None,
    ) -> None:
        require_instance("approval", approval, Approval)
        require_instance("budget", budget, Budget)
        require_instance("limits", limits, Limits)
        require_instance("tasks", tasks, TaskList)
        self.tasks = tasks
        self.inbox = Inbox()
        self.expects_output = False
        self.checkpoints: CheckpointRecorder | None = None  # Only the command sets this.
        self._registry = ToolRegistry()
        self.outputs = Outputs(self._registry.put)
        self._instructions = listed(instructions)
        self._hooks = Hooks(
            hooks_from("before_tool", before_tool),
            hooks_from("after_tool", after_tool),
            hooks_from("incomplete_work", incomplete_work),
            hooks_from("on_tool_error", on_tool_error),
        )
        self._listeners = hooks_from("on_event", on_event)
        listening = [listener.function for listener in self._listeners]
        if any(map(inspect.iscoroutinefunction, [*self._instructions, *listening])):
            raise ConfigError("The functions for instructions and on_event cannot be async.")
        self._approvals = [] if approval is None else [approval]
        # Never so for a subagent, whose conversation is not stored and so cannot be taken up.
        self.may_suspend = approval is not None and approval.suspend
        self.meter = Meter([] if budget is None else [budget])
        self._limits = limits or Limits()
        self._loops = LoopDetector(self._limits.loop_window)
        self._restored: dict[str, Any] = {}
        self._task_tools = [] if tasks is None else tasks.tools()
        for tool in (*listed(tools), *self._task_tools):
            self.register_tool(tool)
        if tasks is not None:
            self._hooks.incomplete_work.append(Hook(tasks.objection))

    def register_tool(self, tool: ToolLike, *, replace: bool = False) -> Tool:
        if isinstance(tool, list | tuple):
            raise ConfigError("A list of tools is not a tool. Unpack it, as in tools=[*some, one].")
        return self._registry.add(as_tool(tool), replace=replace)

    def unregister_tool(self, name: str) -> None:
        self._registry.remove(name)

    def get_tools(self) -> list[Tool]:
        return list(self._registry.tools.values())

    async def call(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, deps: Any = None
    ) -> ToolResult:
        """Run one tool outside a turn, with the usual validation, hooks and approval.

        The output is returned whole, however long it is.
        """
        call = ToolCall(name, to_plain(arguments or {}))
        return await self._call(call, CallContext(self, call.id, None, deps, raw=True))

    # What follows is the agent's side.

    async def call_for_program(self, call: ToolCall, turn: CallingTurn) -> ToolResult:
        """Run a call that no model made, as a part of a turn."""
        return await self._call(call, CallContext(self, call.id, turn, turn.deps, raw=True))

    async def _call(self, call: ToolCall, context: CallContext) -> ToolResult:
        caller = self._caller()
        log("tool_call", tool=call.name, call_id=call.id, arguments=list(call.arguments))
        try:
            admitted = await caller.admit(call, context, context.report)
            result = await caller.execute(admitted, context, context.add_write)
        except Exception as error:
            result = await self._hooks.failure(call, error, context)
        log("tool_result", tool=call.name, call_id=call.id, is_error=result.is_error)
        return result

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        return self._registry.specs

    @property
    def withholds_errors(self) -> bool:
        return bool(self._hooks.on_tool_error)

    async def failure(self, call: ToolCall, error: Exception, context: ToolContext) -> ToolResult:
        """The result of a call that failed, as the `on_tool_error` hooks word it."""
        return await self._hooks.failure(call, error, context)

    @property
    def screens_calls(self) -> bool:
        """Whether the host has hooks that can refuse a call or change its result."""
        return bool(self._hooks.before_tool or self._hooks.after_tool)

    def instructions(self) -> list[str]:
        texts = [part() if callable(part) else part for part in self._instructions]
        if wrong := [text for text in texts if text and not isinstance(text, str)]:
            raise ConfigError(f"Instructions must be text, not {wrong[0]!r:.60}.")
        of_servers = dict.fromkeys(getattr(t, "server_instructions", "") for t in self.get_tools())
        texts = [*of_servers, *texts, self.tasks.instructions() if self.tasks else ""]
        return [text for text in texts if text]

    @property
    def conversation(self) -> CallingConversation:
        return CallingConversation(self._restored, self._approvals)

    @contextlib.contextmanager
    def under(self, approval: Approval) -> Iterator[None]:
        """Within this block, calls (subagents' too) must pass this policy before any other."""
        self._approvals.insert(0, approval)
        try:
            yield
        finally:
            self._approvals.remove(approval)

    def expect_output(self, output_type: Any) -> None:
        """Set the type that an answer must have. None goes back to plain text."""
        self.expects_output = output_type is not None
        self._registry.put(
            typed_completion(output_type) if self.expects_output else task_completion
        )

    async def typed(self, stored: Result) -> Result:
        """Convert a stored result's output, which history holds as JSON, back to its type."""
        if not (self.expects_output and stored.reason is Reason.TASK_COMPLETION):
            return stored
        finish = self._registry.tools[stored.reason]
        loaded = await finish.run({"result": to_plain(stored.output)}, ToolContext())
        return evolve(stored, output=loaded.output)

    def begin(self, window: int) -> None:
        """Start a task, for a model whose window holds this many tokens."""
        self.outputs.window = window
        self._loops = LoopDetector(self._limits.loop_window)
        if self.tasks is not None:
            self.tasks.begin()

    def observe(self, event: Event, deps: Any = None) -> None:
        for listener in self._listeners:
            try:
                listener.call(ToolContext(deps=deps), event)
            except Exception as error:  # A broken display must not cost the turn its ending.
                log("listener_failed", error=type(error).__name__)

    async def run_calls(
        self,
        attempts: Sequence[ToolCall],
        turn: CallingTurn,
        recorder: Recorder,
        resumed: Suspension | None = None,
    ) -> Result | None:
        """Run a reply's calls and record their results. Returns the turn's ending, if any.

        `resumed` is given if they are the rest of a reply that was suspended.
        """
        context_for = partial(CallContext, self, turn=turn, deps=turn.deps)
        caller = self._caller()
        gate = None
        if resumed or self.may_suspend:
            suspension = resumed or Suspension()
            gate = Gate(caller, suspension, context_for, turn.emit, may_hold=self.may_suspend)
        calls = Round(caller, self._limits, self.outputs, context_for, turn, recorder, gate)
        ending = await calls.run(attempts, is_resumed=resumed is not None)
        return ending or self._loops.review(calls.outcomes, turn.emit, recorder.add)

    async def accept_text(self, answer: Result, add: AddMessage, deps: Any) -> Result | None:
        """End the turn on a plain reply, unless work is left."""
        if left := await self._hooks.objection(ToolContext(deps=deps)):
            add(Message("user", left, is_note=True))
            self._loops.note_refused_answer()
            return None
        return answer

    @contextlib.contextmanager
    def before_answer(self, objection: IncompleteWork) -> Iterator[None]:
        """Within this block, call `objection` before an answer ends a task, after other hooks."""
        hook = Hook(objection)
        self._hooks.before_answer.append(hook)
        try:
            yield
        finally:
            self._hooks.before_answer.remove(hook)

    def open_work(self) -> str:
        """The open tasks, for compaction to keep word for word. Empty if there are none."""
        return self.tasks.open_work() if self.tasks else ""

    def snapshot(self) -> dict[str, Any]:
        """The JSON state to store with the conversation. Empty if there is none."""
        state = self._restored | (self.tasks.snapshot() if self.tasks else {})
        return {**state, "read_output": True} if self.outputs.offered else state

    def restore(self, state: Mapping[str, Any]) -> None:
        self._restored = dict(state)  # A run that has no task list must not erase a stored one.
        if state.get("read_output"):
            self.outputs.offer()
        if self.tasks is not None and "tasks" in state:
            self.tasks.restore(state)

    def for_subagent(self, own: Environment | None, forward: Emit) -> Environment:
        """A new environment for a subagent, which this one's policies bind as well as its `own`.

        With no environment of its own, the subagent gets this one's tools and instructions.
        """
        if not self._limits.subagent_depth:
            raise ConfigError("No subagent may be started here. Raise Limits(subagent_depth=...).")
        source = own or self
        depth = self._limits.subagent_depth - 1
        child = Environment(
            instructions=source._instructions,
            limits=evolve(source._limits, subagent_depth=depth),
            tasks=copy.deepcopy(own.tasks) if own else None,
        )
        child._hooks.before_tool[:] = _joined(source._hooks.before_tool, self._hooks.before_tool)
        child._hooks.after_tool[:] = _joined(source._hooks.after_tool, self._hooks.after_tool)
        child._hooks.on_tool_error[:] = _joined(
            source._hooks.on_tool_error, self._hooks.on_tool_error
        )
        own_listeners = [each for each in source._listeners if each not in self._listeners]
        child._listeners = [*own_listeners, Hook(forward)]
        child.inbox = Inbox(self.inbox)
        child.checkpoints = self.checkpoints
        child._approvals = _joined(source._approvals, self._approvals)
        child.meter = Meter([*source.meter.budgets, *self.meter.budgets])
        for name, tool in source._registry.tools.items():
            too_deep = not depth and getattr(tool, "is_subagent", False)
            personal = tool in source._task_tools or (not own and name in _ASKING)
            is_bound = getattr(tool, "stays_with_agent", False)
            if not (name in BUILT_IN or personal or too_deep or is_bound):
                child._registry.put(tool)
        if own:
            hooks = own._hooks.incomplete_work
            child._hooks.incomplete_work[:0] = hooks if own.tasks is None else hooks[:-1]
            child._registry.put(own._registry.tools["task_completion"])
            child.expects_output = own.expects_output
        return child

    def _caller(self) -> Caller:
        timeout = self._limits.tool_timeout
        return Caller(self._registry, self._hooks, self._approvals, timeout, self.checkpoints)


class CallContext(ToolContext):
    """Also knows the calling environment and turn, of which a subagent is a part."""

    def __init__(
        self,
        environment: Environment,
        call_id: str,
        turn: CallingTurn | None,
        deps: Any,
        *,
        raw: bool = False,
    ) -> None:
        # A program wants the whole result, and no live output.
        super().__init__(call_id, None if raw else turn, raw=raw, deps=deps)
        self.environment = environment
        self.conversation = environment.conversation
        self._turn = turn

    def report(self, event: Event) -> None:
        """Give an event to the turn or, outside one, to the environment's listeners."""
        if self._turn is None:
            self.environment.observe(event, self.deps)
        else:
            self._turn.emit(event)

    def add_usage(self, usage: Usage) -> None:
        if self._turn is not None:
            self._turn.add_usage(usage)

    def add_write(self, call: ToolCall) -> None:
        if self._turn is not None:
            self._turn.add_write(call)


def _joined(own: list[T], inherited: list[T]) -> list[T]:
    """The parent's go last, so that they see what will really run. Shared ones count once."""
    return [*(each for each in own if each not in inherited), *inherited]
