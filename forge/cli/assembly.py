"""Flags and settings in, a ready agent out. Every command that runs an agent builds it here."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

from attrs import Factory, define, frozen
from typer import Option

from forge.agent import DefaultAgent
from forge.cli.budgets import BudgetFlags
from forge.cli.config import Config
from forge.cli.mcp_servers import known_servers
from forge.cli.models import ModelChoice, ModelFlags, close_provider
from forge.cli.permissions import PermissionFlags, Permissions
from forge.cli.questions import Person
from forge.cli.toolset import ToolFlags, built_in_tools
from forge.cli.wording import notice
from forge.environment import Budget, Environment
from forge.errors import ForgeError
from forge.mcp import McpServer
from forge.messages import ModelInfo
from forge.providers import Provider
from forge.providers.model import Model
from forge.providers.profiles import profile_for
from forge.tools import project_instructions
from forge.workspace import Workspace, open_workspace

_MOST_INSTRUCTION_CHARACTERS = 32_000


@frozen(kw_only=True)
class AgentFlags:
    model: ModelFlags = Factory(ModelFlags)
    tools: ToolFlags = Factory(ToolFlags)
    permissions: PermissionFlags = Factory(PermissionFlags)
    max_iterations: Annotated[
        int | None, Option(min=1, metavar="N", help="Model calls for one task. Default: 200.")
    ] = None
    budgets: BudgetFlags = Factory(BudgetFlags)


@frozen
class ReadyModel:
    """A model that has been reached, or loaded, and has said what it is."""

    flags: ModelFlags
    choice: ModelChoice
    provider: Provider
    info: ModelInfo

    @classmethod
    async def reach(cls, flags: ModelFlags, config: Config, person: Person) -> ReadyModel:
        choice = flags.choose(config)
        provider = choice.provider()
        try:
            info = await Model(provider).describe(lambda event: person.tell(notice(event) or ""))
        except BaseException:
            await close_provider(provider)
            raise
        return cls(flags, choice, provider, info)


@define
class Assembly:
    """What the agents of one command share. Get it from `assemble`."""

    flags: AgentFlags
    config: Config
    person: Person
    model: ReadyModel
    workspace: Workspace
    servers: list[McpServer]
    permissions: Permissions
    budget: Budget | None

    async def agent(self, **options: Any) -> DefaultAgent:
        """A new agent, for the caller to close. `options` are `DefaultAgent`'s, and win."""
        choice = self.model.choice
        settings: dict[str, Any] = {
            "name": "default",
            "max_iterations": self.flags.max_iterations or 200,
            "protocol": choice.protocol,
            "constrain": choice.constrain,
            "environment": options.get("environment") or await self.environment(),
        }
        return DefaultAgent(self.model.provider, **settings | options)

    async def environment(self) -> Environment:
        """The tools and instructions that suit the model, under the user's policies."""
        profile = profile_for(self.model.info)
        project = await project_instructions(
            self.workspace,
            extra_names=profile.instruction_file or (),
            # About an eighth of the window.
            budget=min(profile.context_window // 2 + 1, _MOST_INSTRUCTION_CHARACTERS),
        )
        offered = built_in_tools(profile, self.workspace, self.person)
        built_in = self.flags.tools.pick(offered, profile)
        environment = Environment(
            [*built_in, *(tool for server in self.servers for tool in server.tools)],
            instructions=[profile.instructions, project],
            approval=self.permissions.approval,
            budget=self.budget,
        )
        self.permissions.adopt([*offered, *environment.get_tools()])
        return environment

    async def switch_model(self, name: str) -> None:
        """Later agents get this model. If it cannot be reached, the old one stays."""
        old = self.model
        flags = old.flags.switched(old.choice.name, name, self.config)
        self.model = await ReadyModel.reach(flags, self.config, self.person)
        await close_provider(old.provider)


@asynccontextmanager
async def assemble(flags: AgentFlags, config: Config, person: Person) -> AsyncIterator[Assembly]:
    """Open the workspace, the MCP servers and the model. The slowest comes last."""
    permissions, budget = Permissions(flags.permissions, config, person), flags.budgets.budget()
    wanted = known_servers(flags.tools.mcp_config or (), stored=flags.tools.mcp)
    workspace = open_workspace(flags.tools.workspace, allow_env=flags.tools.allow_env or ())
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(workspace)
        servers = []
        for server in wanted.values():
            try:
                servers.append(await stack.enter_async_context(server))
            except ForgeError as error:  # One broken server must not block every task.
                person.tell(f"Going on without MCP server {server.name!r}. {error}")
        model = await ReadyModel.reach(flags.model, config, person)
        assembly = Assembly(flags, config, person, model, workspace, servers, permissions, budget)
        stack.push_async_callback(lambda: close_provider(assembly.model.provider))
        yield assembly
