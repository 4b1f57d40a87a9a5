"""The agent that a file defines."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from forge.agent.controls import Controls
from forge.agent.default import DefaultAgent
from forge.agent.slot import State, TurnSlot
from forge.agent.subagent import Subagent
from forge.agent.turn import Turn
from forge.agentfiles.checking import check_syntax
from forge.agentfiles.file.body import Step
from forge.agentfiles.file.definition import DEFAULT_MAX_TURNS, AgentFile
from forge.agentfiles.file.lookup import read_agent
from forge.agentfiles.file.toolset import CATEGORIES, CODING, Toolset, require_distinct, spawn_name
from forge.agentfiles.run.file_run import FileRun, needs_prompt
from forge.agentfiles.run.file_tools import FileTools, Resources
from forge.agentfiles.run.steps import SharedTasks
from forge.agentfiles.run.stored_run import StoredRun
from forge.environment import Approval, Environment
from forge.errors import ConfigError, require_text
from forge.events import Emit
from forge.memory import Memory
from forge.messages import Result
from forge.model.model import Model
from forge.model.profiles import profile_for, vendor_profile
from forge.providers import Provider, create_provider
from forge.subagents import spawn_tool
from forge.tools.function import as_tool
from forge.tools.tool import Tool, ToolLike
from forge.workspace import LocalWorkspace, Workspace

if TYPE_CHECKING:
    from forge.mcp import McpServer

_POLICIES = ("approval", "budget", "limits", "before_tool", "after_tool", "on_event")
_OF_ONE_CONVERSATION = ("history", "conversation_id", "memory", "output_type", "tools")


class FileAgent(Controls):
    """Runs an `AgentFile`, and is used as a `DefaultAgent` is.

    `provider` and `options` win over the file. The options are `DefaultAgent`'s, and the policies
    and hooks of `Environment`. Without `approval`, the file and the model may only read.

    `ask` answers the `@interactive` tools. The file may pick from `optional_tools`, `mcp_servers`
    and `named_attachments` (names for paths or URLs). `attach` adds attachments by name, path or
    URL, and `references` attaches the files that a prompt names as `@path`. If it is text,
    only that text is searched for them.
    """

    def __init__(
        self,
        file: AgentFile,
        provider: Provider | str | None = None,
        *,
        workspace: Workspace | None = None,
        ask: Callable[..., Any] | None = None,
        optional_tools: Iterable[ToolLike] = (),
        mcp_servers: Iterable[McpServer] = (),
        named_attachments: Mapping[str, str] | None = None,
        attach: Iterable[str] = (),
        references: bool | str = False,
        **options: Any,
    ) -> None:
        if (source := provider or file.model) is None:
            raise ConfigError(f"{file.path} names no model. Add model: to it, or pass a provider.")
        self.file = file
        tools = [as_tool(tool) for tool in options.pop("tools", None) or ()]
        self._provider = create_provider(source) if isinstance(source, str) else source
        self._resources = resources = Resources(
            workspace=workspace or LocalWorkspace(),
            ask=ask,
            optional_tools={tool.name: tool for tool in [*map(as_tool, optional_tools), *tools]},
            mcp_servers={server.name: server for server in mcp_servers},
            named_attachments=named_attachments or {},
            attach=[attach] if isinstance(attach, str) else list(attach),
            references=references,
        )
        self._owned: list[object] = [self._provider] if isinstance(source, str) else []
        self._owned += [] if workspace else [resources.workspace]
        check_syntax(file)
        given = {key: value for key, value in options.items() if value is not None}
        self.environment = _environment(file, resources, given)
        for tool in tools:
            self.environment.register_tool(tool)
        if file.disable_history:
            given.pop("history", None)
        self._options = given
        self._output_type = given.pop("output_type", None)
        self._allow_text = file.text_mode is True
        self._parent: str | None = None
        self._file_tools: FileTools | None = None
        self._loop = self._new_loop(None)
        self._options |= {"memory": self._loop.memory, "conversation_id": self.conversation_id}
        self._slot = TurnSlot(self.conversation_id)

    @property
    def conversation_id(self) -> str:
        return self._loop.conversation_id

    @property
    def memory(self) -> Memory:
        return self._loop.memory

    @property
    def state(self) -> State:
        return self._slot.state(awaits_answer=self._loop.state is State.AWAITING_INPUT)

    async def prepare(self) -> None:
        """Register the file's tools and start its MCP servers now, and not in the first turn."""
        await self._equipped(self.environment.observe)

    def as_tool(self, parent: str = "") -> Tool:
        """The tool `spawn_NAME`, for the agent named `parent`. Each call starts afresh."""
        self._parent = parent
        description = self.file.description or f"Give one task to the agent {self.file.name}."
        return Subagent(spawn_name(self.file), description, self, self.environment)

    def fork(self, environment: Environment) -> FileAgent:
        """An agent of this file and these settings, with a fresh memory and no history."""
        kept = {k: v for k, v in self._options.items() if k not in _OF_ONE_CONVERSATION}
        # Its prompt comes from a model, and what the user attached was meant for the parent.
        child = FileAgent(
            self.file,
            self._provider,
            workspace=self._resources.workspace,
            ask=self._resources.ask,
            optional_tools=self._resources.optional_tools.values(),
            mcp_servers=self._resources.mcp_servers.values(),
            named_attachments=self._resources.named_attachments,
            environment=environment,
            **kept,
        )
        child._parent = self._parent
        return child

    async def compact(self) -> Result:
        return await self._loop.compact()

    def cancel(self) -> None:
        super().cancel()
        if self._slot.state(awaits_answer=False) is State.IDLE:
            self._loop.cancel()  # It may be compacting.

    async def _start(self, prompt: str | None, *, queued: bool = False) -> Turn:
        if prompt is not None and (prompt != "" or needs_prompt(self.file)):
            require_text("The prompt", prompt)
        work = partial(self._work, prompt)
        return await self._slot.start(work, lambda _: None, lambda _: None, queued=queued)

    async def _work(self, prompt: str | None, turn: Turn) -> Result:
        file_tools = await self._equipped(turn.emit)
        agents = (getattr(tool, "agent", None) for tool in self.get_tools())
        record = StoredRun(self.file, tuple(a.file for a in agents if isinstance(a, FileAgent)))
        given = {
            "is_interactive": self._resources.ask is not None,
            "is_subagent": self._parent is not None,
            "parent_agent": self._parent,
        }
        return await FileRun(
            self.file, self._resources, file_tools, record, self._loop_for, given, turn
        ).run(self._loop, prompt)

    async def _equipped(self, emit: Emit) -> FileTools:
        if self._file_tools is None:
            profile = vendor_profile("", "")
            if CODING in self.file.tools or self.file.text_mode == "auto":
                model = Model(self._provider, retry=self._options.get("retry"))
                profile = profile_for(await model.describe(emit))
            # A small model that may answer in plain text tends to skip its tools.
            self._allow_text |= self.file.text_mode == "auto" and profile.name != "small"
            file_tools, loop = FileTools(self.environment), await self._loop_for(None)
            await file_tools.install(self.file, self._resources, profile, spawn_tool(loop))
            self._file_tools = file_tools
        return self._file_tools

    async def _loop_for(self, step: Step | None) -> DefaultAgent:
        """An agent's settings are fixed, so a step with its own gets a new agent."""
        if self._settings(step) != self._built_with:
            old, self._loop = self._loop, self._new_loop(step)
            await old.aclose()
        steps = self.file.body.steps
        is_last = step is (steps[-1] if steps else None)
        if isinstance(tasks := self.environment.tasks, SharedTasks):
            tasks.are_due = is_last and not (step and step.condition)
        if self._output_type is not None:
            self.environment.expect_output(self._output_type if is_last else None)
        return self._loop

    def _new_loop(self, step: Step | None) -> DefaultAgent:
        self._built_with = settings = self._settings(step)
        return DefaultAgent(
            self._provider, environment=self.environment, **settings | self._options
        )

    def _settings(self, step: Step | None) -> dict[str, Any]:
        return {
            "name": self.file.name,
            "max_iterations": self.file.max_turns or DEFAULT_MAX_TURNS,
            "context_budget": self.file.context_budget,
            "allow_text": self._allow_text,
            "temperature": step and step.temperature,
            "reasoning_effort": (step and step.reasoning_effort) or self.file.reasoning_effort,
        }

    async def _release(self) -> None:
        await self._loop.aclose()
        for owned in self._owned:
            if aclose := getattr(owned, "aclose", None):
                await aclose()


def load_agent(
    agent: str | os.PathLike[str],
    *subagents: str | os.PathLike[str],
    provider: Provider | str | None = None,
    folder: str | os.PathLike[str] = ".",
    base: str | None = "default",
    **options: Any,
) -> FileAgent:
    """The agent of this name or path, with a `spawn_NAME` tool for each of `subagents`.

    `folder` is where names are looked up, and the workspace unless `options` give one. The
    options are `FileAgent`'s. A subagent whose file names no model has the first agent's.
    """
    lead, *others = (read_agent(each, folder=folder, base=base) for each in (agent, *subagents))
    require_distinct(others)
    workspace = options.pop("workspace", None)
    options["workspace"] = workspace or LocalWorkspace(folder)
    shared = {key: value for key, value in options.items() if key not in _OF_ONE_CONVERSATION}
    team = [FileAgent(file, provider or file.model or lead.model, **shared) for file in others]
    options["tools"] = [*options.get("tools", ()), *(each.as_tool(lead.name) for each in team)]
    loaded = FileAgent(lead, provider, **options)
    loaded._owned += [*team, *([] if workspace else [options["workspace"]])]
    return loaded


def _environment(file: AgentFile, resources: Resources, options: dict[str, Any]) -> Environment:
    """Takes its own arguments out of `options`."""
    policies = {key: options.pop(key) for key in _POLICIES if key in options}
    chosen = Toolset(file, resources.optional_tools).chosen()
    has_tasks = file.initial_tasks or any(name in chosen for name in CATEGORIES["@tasks"])
    tasks = SharedTasks(file.initial_tasks) if has_tasks else None
    given: Environment | None = options.pop("environment", None)
    if given and policies:
        raise ConfigError(f"Give {', '.join(policies)} to the environment, not beside it.")
    if given and has_tasks and given.tasks is None:
        raise ConfigError(f"{file.path} uses tasks. Give the environment tasks=TaskList(...).")
    return given or Environment(tasks=tasks, **{"approval": Approval(), **policies})
