"""Letting an agent hand parts of its work to copies of itself."""

from forge.agent.default import DefaultAgent
from forge.agent.subagent import Subagent
from forge.errors import ConfigError
from forge.tools.tool import Tool

__all__ = ["spawn_tool"]


def spawn_tool(agent: DefaultAgent) -> Tool:
    """The `spawn_agent` tool. A subagent has `agent`'s model and settings, and its caller's tools.

    For a subagent with tools of its own, see `DefaultAgent.as_tool`.
    """
    if not isinstance(agent, DefaultAgent):
        raise ConfigError(f"spawn_tool takes a DefaultAgent, not {agent!r:.60}.")
    return Subagent.copy_of(agent)
