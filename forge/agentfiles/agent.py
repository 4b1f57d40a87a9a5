"""The agent that a file defines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from attrs import evolve

from forge.agent.agent import Agent
from forge.agent.loop import Loop
from forge.agent.subagent import Subagent
from forge.agentfiles.checking import check_syntax
from forge.agentfiles.file.definition import DEFAULT_MAX_TURNS, AgentFile
from forge.agentfiles.file.other_hosts import is_model_word
from forge.agentfiles.file.toolset import (
    CATEGORIES,
    CODING,
    Toolset,
    servers_of,
    spawn_name,
    warnings_of,
)
from forge.agentfiles.run.check import TurnCheck
from forge.agentfiles.run.file_run import FileRun, needs_prompt
from forge.agentfiles.run.file_tools import FileTools, Resources
from forge.agentfiles.run.skills import install_skills
from forge.agentfiles.run.steps import SharedTasks
from forge.agentfiles.run.stored_run import StoredRun
from forge.environment import Approval, Environment
from forge.errors import ConfigError, require_positive, require_text
from forge.events import Emit, Event, WarningEvent
from forge.memory import Memory
from forge.messages import Image, Result
from forge.model.profiles import GENERAL_PROFILE, profile_for
from forge.providers import Provider
from forge.settings import Settings
from forge.tools.function import as_tool
from forge.tools.tool import Tool, ToolLike
from forge.workspace import LocalWorkspace, Workspace

if TYPE_CHECKING:
    from forge.mcp import McpServer
    from forge.memory.history.history import HistoryLike

_OF_THE_ENVIRONMENT = (
    "approval",
    "budget",
    "limits",
    "before_tool",
    "after_tool",
    "incomplete_work",
    "on_tool_error",
    "on_event",
)


class FileAgent(Agent):
    """Runs an `AgentFile`. Use it as you would a `DefaultAgent`.

    `provider` and `options` override the file. The options are those of `DefaultAgent`, and the
    policies and hooks of `Environment`. Without `approval`, the file and the model may only read.
    Two arguments are for the `forge` command: `settings` holds the options as one value, and
    `variables` holds a batch row's values for the templates.

    `ask` answers the `@interactive` tools. The file may pick from `optional_tools`, `mcp_servers`
    and `named_attachments` (names for paths or URLs). `attach` adds attachments by name, path or
    URL. `references=True` attaches the files that a prompt names as `@path`. If `references` is a
    string, only that string is searched for them.

    `shell_timeout` is a command's time limit in seconds, and overrides the model's profile.
    `check` is a command that must pass before a turn that has changed files may finish.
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
        shell_timeout: float | None = None,
        check: str | None = None,
        tools: Iterable[ToolLike] | None = None,
        memory: Memory | None = None,
        environment: Environment | None = None,
        history: HistoryLike | None = None,
        conversation_id: str | None = None,
        name: str | None = None,
        labels: Mapping[str, str] | None = None,
        settings: Settings | None = None,
        variables: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        if provider is None and is_model_word(file.model):
            raise ConfigError(
                f"{file.path}: {file.model} is Claude Code's short name for a model, and does not "
                "say which provider to use. Pass a provider."
            )
        if (provider := provider or file.model) is None:
            raise ConfigError(f"{file.path} names no model. Add model: to it, or pass a provider.")
        check_syntax(file)
        require_positive(shell_timeout=shell_timeout)
        if check is not None:
            require_text("check", check)
        self.file = file
        self._check = check
        own_tools = [as_tool(tool) for tool in tools or ()]
        optional = [*map(as_tool, optional_tools), *own_tools]
        self._resources = Resources(
            workspace=workspace or LocalWorkspace(),
            ask=ask,
            optional_tools={tool.name: tool for tool in optional},
            mcp_servers={server.name: server for server in mcp_servers},
            named_attachments=named_attachments or {},
            attach=[attach] if isinstance(attach, str) else list(attach),
            references=references,
            shell_timeout=shell_timeout,
            variables=variables or {},
        )
        self._owned: list[Agent | Workspace] = [] if workspace else [self._resources.workspace]
        self._parent: str | None = None
        self._file_tools: FileTools | None = None
        self._early_warnings: list[WarningEvent] = []  # From `prepare`, for the first turn.
        # Warnings about the file, and whether each has been given. Forks share them.
        self._file_warnings = dict.fromkeys(
            warnings_of(file, self._resources.optional_tools, self._resources.mcp_servers), False
        )
        policies = {key: options.pop(key, None) for key in _OF_THE_ENVIRONMENT}
        self._overrides = Settings.from_keywords(**options).over(settings or Settings())
        # A run renders the system prompt, of which the caller's is only the last part.
        merged = evolve(self._overrides.over(_settings_of(file)), system_prompt=None)
        super().__init__(
            provider,
            merged,
            tools=own_tools,
            memory=memory,
            environment=_environment(file, self._resources, environment, policies),
            history=None if file.disable_history else history,
            conversation_id=conversation_id,
            name=file.name if name is None else name,
            labels=labels,
        )

    async def prepare(self) -> None:
        """Register the file's tools and start its MCP servers now, and not in the first turn."""

        def emit(event: Event) -> None:
            if isinstance(event, WarningEvent):
                self._early_warnings.append(event)
            else:
                self.environment.observe(event)

        await self._install_tools(emit)

    def as_tool(self, parent: str = "") -> Tool:
        """Return the tool `spawn_NAME`, with which the agent named `parent` runs this one.

        Each call starts with a fresh memory.
        """
        if self.file.spawnable is False:
            raise ConfigError(f"{self.file.path} has spawnable: false. Run it by itself.")
        self._parent = parent
        description = self.file.description or f"Give one task to the agent {self.file.name}."
        return Subagent(spawn_name(self.file), description, self, self.environment)

    def fork(self, environment: Environment) -> FileAgent:
        """An agent of this file and these settings, with a fresh memory and no history."""
        # Its prompt comes from a model, and what the user attached was meant for the parent.
        child = FileAgent(
            self.file,
            self._model.provider,
            workspace=self._resources.workspace,
            ask=self._resources.ask,
            optional_tools=self._resources.optional_tools.values(),
            mcp_servers=self._resources.mcp_servers.values(),
            named_attachments=self._resources.named_attachments,
            shell_timeout=self._resources.shell_timeout,
            environment=environment,
            settings=self._overrides,
        )
        child._parent = self._parent
        child._file_warnings = self._file_warnings
        return child

    def _title(self, prompt: str) -> str:
        if prompt != "" or needs_prompt(self.file):
            require_text("The prompt", prompt)
        return prompt.strip() or self.file.description or self.file.name

    async def _work(self, loop: Loop, prompt: str | None, images: tuple[Image, ...]) -> Result:
        while self._early_warnings:
            loop.turn.emit(self._early_warnings.pop(0))
        file_tools = await self._install_tools(loop.turn.emit)
        for warning, is_given in list(self._file_warnings.items()):
            if not is_given:
                self._file_warnings[warning] = True
                loop.turn.emit(WarningEvent(warning))
        run = FileRun(
            file=self.file,
            loop=evolve(loop, settings=self._settings),  # Installing the tools may change them.
            overrides=self._overrides,
            resources=self._resources,
            file_tools=file_tools,
            stored=StoredRun(self.file, self._subagent_files()),
            parent=self._parent,
            images=images,
        )
        if self._check is None:
            return await run.run(prompt)
        check = TurnCheck(
            command=self._check,
            workspace=self._resources.workspace,
            timeout=file_tools.shell_timeout,
            window=(await self._model.describe(loop.turn.emit)).context_window,
            turn=loop.turn,
            environment=self.environment,
        )
        await check.begin(is_resumed=prompt is None or loop.session.awaits_answer)
        with self.environment.before_answer(check.objection):
            return await check.verdict(await run.run(prompt))

    def _fork_for_subtask(self, environment: Environment) -> Agent:
        """A part of the task gets the instructions as they were rendered, and not the steps."""
        system_prompt = self._session.system_prompt
        settings = evolve(self._settings, system_prompt=system_prompt, output_type=None)
        return Agent(self._model.provider, settings, environment=environment)

    async def _release(self) -> None:
        await super()._release()
        for owned in self._owned:
            await owned.aclose()

    async def _install_tools(self, emit: Emit) -> FileTools:
        """Once. Which tools suit, and whether text may be an answer, can depend on the model."""
        if self._file_tools is None:
            profile = GENERAL_PROFILE
            if CODING in self.file.tools or self.file.text_mode == "auto":
                profile = profile_for(await self._model.describe(emit))
            if self.file.text_mode == "auto":
                # A small model that may answer in plain text tends to skip its tools.
                self._settings = self._settings.over(Settings(allow_text=profile.name != "small"))
            file_tools = FileTools(self.environment)
            await file_tools.install(self.file, self._resources, profile, Subagent.copy_of(self))
            if self.file.skills:
                await self._install_skills((await self._model.describe(emit)).context_window)
            self._file_tools = file_tools
            if CODING in self.file.tools and self._model.native:
                # A native call needs its tool declared, and to add one later would cost the cache.
                self.environment.outputs.offer()
            for server, _ in servers_of(self.file, self._resources.mcp_servers):
                for warning in server.warnings:
                    emit(WarningEvent(warning))
        return self._file_tools

    async def _install_skills(self, window: int) -> None:
        workspace = self._resources.workspace
        for warning in await install_skills(self.file.skills, self.environment, workspace, window):
            self._file_warnings.setdefault(warning, False)

    def _subagent_files(self) -> tuple[AgentFile, ...]:
        agents = (
            tool.agent for tool in self.get_tools() if isinstance(tool, Subagent) and tool.own
        )
        return tuple(agent.file for agent in agents if isinstance(agent, FileAgent))


def _settings_of(file: AgentFile) -> Settings:
    return evolve(
        file.settings,
        max_iterations=file.max_turns or DEFAULT_MAX_TURNS,
        context_budget=file.context_budget,
        allow_text=None if file.text_mode == "auto" else file.text_mode,
    )


def _environment(
    file: AgentFile, resources: Resources, given: Environment | None, policies: dict[str, Any]
) -> Environment:
    policies = {key: value for key, value in policies.items() if value is not None}
    chosen = Toolset(file, resources.optional_tools).chosen()
    has_tasks = file.initial_tasks or any(name in chosen for name in CATEGORIES["@tasks"])
    if given is None:
        tasks = SharedTasks(file.initial_tasks) if has_tasks else None
        return Environment(tasks=tasks, **{"approval": Approval(), **policies})
    if policies:
        raise ConfigError(
            f"You passed an environment, so set {', '.join(policies)} on that Environment and not "
            "on the agent."
        )
    if has_tasks and given.tasks is None:
        raise ConfigError(f"{file.path} uses tasks. Give the environment tasks=TaskList(...).")
    return given
