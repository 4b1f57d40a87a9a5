"""Building an agent from flags, settings and agent files. Every command builds its agent here."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

from attrs import Factory, define, evolve, field, frozen
from typer import Option

from forge.agentfiles import AgentFile, FileAgent
from forge.agentfiles.checking import check_syntax
from forge.agentfiles.file.toolset import STANDARD, Toolset, servers_of, spawn_name
from forge.agentfiles.team import SharedOptions, TeamMember, assemble_team
from forge.checkpoints.recorder import CheckpointRecorder
from forge.checkpoints.store import CheckpointStore
from forge.cli.display.questions import Prompter
from forge.cli.flags.budgets import BudgetFlags
from forge.cli.flags.models import ModelChoice, ModelFlags, close_provider
from forge.cli.flags.permissions import PermissionFlags, Permissions
from forge.cli.flags.tools import ToolFlags, asker
from forge.cli.setup.config import Config
from forge.cli.setup.connection import ConnectedModel
from forge.cli.setup.mcp_servers import known_servers
from forge.cli.setup.team import Team
from forge.cli.setup.user_tools import user_attachments, user_tools
from forge.errors import ForgeError
from forge.mcp import McpServer
from forge.settings import Settings
from forge.workspace import open_workspace


@frozen(kw_only=True)
class AgentFlags:
    model: ModelFlags = Factory(ModelFlags)
    tools: ToolFlags = Factory(ToolFlags)
    permissions: PermissionFlags = Factory(PermissionFlags)
    attach: Annotated[
        list[str] | None,
        Option(
            "--attach",
            "-f",
            metavar="NAME",
            help="Show the model a file, folder, URL or stored attachment.",
        ),
    ] = None
    max_iterations: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The most replies that one task may take. Default: the agent's limit, or 200.",
        ),
    ] = None
    max_tools: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="If there are more than N tools, show only the N that best match each task.",
        ),
    ] = None
    budgets: BudgetFlags = Factory(BudgetFlags)


@define
class Assembly:
    """What the agents of one command share. Get it from `assemble`."""

    flags: AgentFlags
    config: Config
    prompter: Prompter
    team: Team
    permissions: Permissions
    shared: SharedOptions
    model: ConnectedModel
    has_history: bool = field(default=False, init=False)
    checkpoints: CheckpointRecorder | None = None
    _other_models: dict[str, ConnectedModel] = field(factory=dict)

    async def agent(self, **options: Any) -> FileAgent:
        """A new agent, for the caller to close. `options` are `FileAgent`'s, for the first."""
        lead, *others = self.team
        agents = assemble_team(
            self._member(lead, self.model),
            [self._member(file, self._other_models.get(file.name, self.model)) for file in others],
            self.shared,
            attach=self.flags.attach or (),
            check=self.flags.tools.check_command(self.config),
            **options,
        )
        agent = agents[0]
        agent.environment.checkpoints = self.checkpoints
        try:
            for each in agents:
                await each.prepare()
            present = [tool for each in agents for tool in each.get_tools()]
            # Among several agents, a server's tool may bear the name of another's built-in one.
            self.permissions.adopt(present, untrusted=STANDARD if others else ())
        except BaseException:
            await agent.aclose()
            raise
        return agent

    async def connect_other_models(self) -> None:
        """A subagent may name a model of its own, unless a flag or the variable sets all."""
        flags = self.flags.model
        own = self.model.choice.name
        for file in self.team[1:]:
            name = evolve(flags, base_url=None).choose(self.config, file.model or own).name
            if name != own:
                same = (m for m in self._other_models.values() if m.choice.name == name)
                # What the flags say of a server is not said of another provider's.
                choice = flags.switched(own, name, self.config).choose(self.config)
                model = next(same, None) or await self._connect(choice)
                self._other_models[file.name] = model

    async def switch_model(self, name: str) -> None:
        """Later agents get this model. If it cannot be reached, the old one stays."""
        old = self.model
        flags = self.flags.model.switched(old.choice.name, name, self.config)
        self.model = await self._connect(flags.choose(self.config))
        self.flags = evolve(self.flags, model=flags)
        await close_provider(old.provider)

    async def close_models(self) -> None:
        for model in (self.model, *self._other_models.values()):
            await close_provider(model.provider)

    async def _connect(self, choice: ModelChoice) -> ConnectedModel:
        seconds = self.flags.budgets.budget_seconds
        return await ConnectedModel.connect(
            choice, self.prompter, seconds, has_history=self.has_history
        )

    def _member(self, file: AgentFile, model: ConnectedModel) -> TeamMember:
        """The flags win over the file, and the file over what is stored for its model."""
        flagged = self.flags.model.settings
        for_any_model = Settings(
            max_iterations=self.flags.max_iterations,
            max_tools=self.flags.max_tools,
            temperature=flagged.temperature,
            reasoning_effort=flagged.reasoning_effort,
            thinking_budget=flagged.thinking_budget,
        )
        file = evolve(file, settings=file.settings.over(model.choice.stored))
        return TeamMember(file, model.provider, for_any_model.over(model.choice.flagged))


@asynccontextmanager
async def assemble(
    flags: AgentFlags,
    config: Config,
    prompter: Prompter,
    team: Team,
    *,
    offline: bool = False,
    undoable: bool = False,
    has_history: bool = False,
) -> AsyncIterator[Assembly]:
    """Open the workspace, the MCP servers and, unless `offline`, the model, which is slowest.

    With `undoable`, turns leave checkpoints. Only one agent may then run at a time.
    `has_history` says that the conversation is stored, so that it may be continued.
    """
    custom = user_tools()
    choice = flags.model.choose(config, team[0].model)
    team = flags.tools.applied_to(team, custom)
    for file in team:  # A slip in a file is told before the wait for a model.
        check_syntax(file)
        Toolset(file, [*custom, *map(spawn_name, team[1:])]).chosen()
    of_files = [tool.name for file in team for tool in file.custom_tools]
    permissions = Permissions(flags.permissions, config, prompter, [*custom], of_files)
    known = known_servers(flags.tools.mcp_config or (), stored=flags.tools.mcp)
    wanted = dict.fromkeys(server for file in team for server, _ in servers_of(file, known))
    workspace = open_workspace(
        flags.tools.workspace,
        allow_env=flags.tools.allow_env or (),
        readable=flags.tools.readable or (),
    )
    running: list[McpServer] = []
    shared: SharedOptions = {
        "workspace": workspace,
        "approval": permissions.approval,
        "budget": flags.budgets.budget(),
        "ask": asker(prompter),
        "optional_tools": [tool.in_workspace(workspace) for tool in custom.values()],
        "named_attachments": user_attachments(),
        "mcp_servers": running,
        "shell_timeout": flags.tools.shell_seconds(config),
    }
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(workspace)
        for server in wanted:
            try:
                running.append(await stack.enter_async_context(server))
            except ForgeError as error:  # One broken server must not block every task.
                if any(n.source and n.text == server.name for f in team for n in f.mcp_servers):
                    raise  # Unless a file asks for this very one.
                team = [_without(server.name, file) for file in team]
                prompter.tell(f"Going on without MCP server {server.name!r}. {error}")
        if offline:
            model = ConnectedModel.offline(choice, [step.name for step in team[0].body.steps])
        else:
            model = await ConnectedModel.connect(
                choice, prompter, flags.budgets.budget_seconds, has_history=has_history
            )
        assembly = Assembly(flags, config, prompter, team, permissions, shared, model)
        assembly.has_history = has_history
        stack.push_async_callback(assembly.close_models)
        if undoable:
            is_here = flags.tools.workspace in ("local", "sandbox")
            store = CheckpointStore(await workspace.working_directory()) if is_here else None
            assembly.checkpoints = CheckpointRecorder(store)
        if not offline:
            await assembly.connect_other_models()
        yield assembly


def _without(server: str, file: AgentFile) -> AgentFile:
    kept = {name: tools for name, tools in file.mcp_servers.items() if name.text != server}
    return evolve(file, mcp_servers=kept)
