"""Agents that are defined in Markdown files."""

from forge.agentfiles.agent import FileAgent
from forge.agentfiles.file.definition import AgentFile
from forge.agentfiles.file.lookup import read_agent
from forge.agentfiles.run.steps import StepEnd, StepError, StepStart
from forge.agentfiles.team import load_agent

__all__ = [
    "AgentFile",
    "FileAgent",
    "StepEnd",
    "StepError",
    "StepStart",
    "load_agent",
    "read_agent",
]
