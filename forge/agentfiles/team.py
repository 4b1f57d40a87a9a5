"""An agent with its subagents. The library and the command both assemble them here."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, cast

from attrs import field, frozen

from forge.agentfiles.agent import FileAgent
from forge.agentfiles.file.definition import AgentFile, without_model_word
from forge.agentfiles.file.lookup import read_agent
from forge.agentfiles.file.toolset import require_distinct
from forge.environment import Approval, Budget
from forge.providers import Provider
from forge.settings import Settings
from forge.tools.tool import ToolLike
from forge.workspace import LocalWorkspace, Workspace

if TYPE_CHECKING:
    from forge.mcp import McpServer

# These are about the lead's own conversation and task, which a subagent sees nothing of.
_FOR_THE_LEAD = frozenset(
    {
        "tools",
        "memory",
        "history",
        "conversation_id",
        "system_prompt",
        "output_type",
        "incomplete_work",
        "check",
    }
)


class SharedOptions(TypedDict, total=False):
    """Arguments of `FileAgent` that every member of a team gets."""

    workspace: Workspace
    approval: Approval | None
    budget: Budget | None
    ask: Callable[..., Any] | None
    optional_tools: Iterable[ToolLike]
    mcp_servers: Iterable[McpServer]
    named_attachments: Mapping[str, str]
    shell_timeout: float | None


@frozen
class TeamMember:
    """A file, the model that runs it, and settings that win over the file's."""

    file: AgentFile
    provider: Provider | str | None
    settings: Settings = field(factory=Settings)


def assemble_team(
    lead: TeamMember, subagents: Sequence[TeamMember], shared: SharedOptions, **for_the_lead: Any
) -> list[FileAgent]:
    """The lead and then the others. It has a `spawn_NAME` tool for each, and closes them."""
    require_distinct(member.file for member in subagents)
    others = [
        FileAgent(member.file, member.provider, settings=member.settings, **shared)
        for member in subagents
    ]
    tools = [*(for_the_lead.pop("tools", None) or ()), *(o.as_tool(lead.file.name) for o in others)]
    agent = FileAgent(
        lead.file, lead.provider, settings=lead.settings, tools=tools, **shared, **for_the_lead
    )
    agent._owned += others
    return [agent, *others]


def load_agent(
    agent: str | os.PathLike[str],
    *subagents: str | os.PathLike[str],
    provider: Provider | str | None = None,
    folder: str | os.PathLike[str] = ".",
    base: str | None = "default",
    **options: Any,
) -> FileAgent:
    """Load an agent by its file's name or path.

    It gets a `spawn_NAME` tool for each of `subagents`.

    Names are looked up in `folder`, which is also the default workspace. `options` go to
    `FileAgent`. A subagent whose file names no model uses the main agent's model.
    """
    lead, *others = (read_agent(each, folder=folder, base=base) for each in (agent, *subagents))
    if provider is None:
        others = [without_model_word(file) for file in others]
    members = [TeamMember(file, provider or file.model or lead.model) for file in others]
    for_the_lead = {name: options.pop(name) for name in _FOR_THE_LEAD & options.keys()}
    owns_workspace = options.get("workspace") is None
    if owns_workspace:
        options["workspace"] = LocalWorkspace(folder)
    shared = cast(SharedOptions, options)
    loaded = assemble_team(TeamMember(lead, provider), members, shared, **for_the_lead)[0]
    if owns_workspace:
        loaded._owned.append(options["workspace"])
    return loaded
