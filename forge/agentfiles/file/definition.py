"""What an agent file says, and how a file builds on another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from attrs import evolve, field, frozen

from forge.agentfiles.file.body import Body, TemplateCall
from forge.agentfiles.file.custom import CustomTool
from forge.agentfiles.file.other_hosts import is_model_word
from forge.agentfiles.file.values import Text
from forge.settings import MODEL_SETTINGS, Settings

T = TypeVar("T")

SCALARS = (
    "description",
    "model",
    "max_turns",
    "context_budget",
    "text_mode",
    "disable_history",
    "spawnable",
)
DEFAULT_MAX_TURNS = 5


@frozen(kw_only=True)
class AgentFile:
    """An agent's definition. A single-valued field is None if no file sets it.

    `parents` are the files that it inherits from, the most distant first. `settings` holds the
    fields that are also flags, such as `protocol`, and each can be read as an attribute too.
    `warnings` name the parts of a file written for another program that have no effect. If
    `takes_other_servers` is false, the `forge` command gives it only the MCP servers it names.
    """

    name: str
    path: Path
    parents: tuple[Path, ...] = ()
    description: str | None = None
    model: str | None = None
    max_turns: int | None = None
    context_budget: int | None = None
    text_mode: bool | Literal["auto"] | None = None
    disable_history: bool | None = None
    spawnable: bool | None = None
    extends: Text | None = None
    tools: tuple[Text, ...] = ()
    custom_tools: tuple[CustomTool, ...] = ()
    mcp_servers: Mapping[Text, tuple[Text, ...] | None] = field(factory=dict)
    skills: tuple[Text, ...] = ()
    prefetch: tuple[TemplateCall, ...] = ()
    initial_tasks: tuple[Mapping[str, Any], ...] = ()
    attachments: tuple[Text, ...] = ()
    instructions: tuple[Text, ...] = ()
    body: Body = field(factory=Body)
    settings: Settings = field(factory=Settings)
    warnings: tuple[str, ...] = ()
    takes_other_servers: bool = True

    @property
    def reasoning_effort(self) -> str | None:
        return self.settings.reasoning_effort

    if not TYPE_CHECKING:  # A type checker would take it as leave to read any name.

        def __getattr__(self, name: str) -> Any:
            if name not in MODEL_SETTINGS:
                raise AttributeError(f"An AgentFile has no field {name!r}.")
            return getattr(self.settings, name)


def inherit(parent: AgentFile, child: AgentFile) -> AgentFile:
    scalars = {key: getattr(parent, key) for key in SCALARS if getattr(child, key) is None}
    asked_for = {f"-{tool.text}" for tool in child.tools}
    kept_tools = [tool for tool in parent.tools if tool.text not in asked_for]
    tasks = {task["title"]: task for task in (*parent.initial_tasks, *child.initial_tasks)}
    custom = {tool.name: tool for tool in (*parent.custom_tools, *child.custom_tools)}
    return evolve(
        child,
        **scalars,
        settings=child.settings.over(parent.settings),
        parents=(*parent.parents, parent.path),
        tools=_merged(kept_tools, child.tools),
        custom_tools=tuple(custom.values()),
        mcp_servers={**parent.mcp_servers, **child.mcp_servers},
        skills=_merged(parent.skills, child.skills),
        prefetch=_merged(parent.prefetch, child.prefetch),
        initial_tasks=tuple(tasks.values()),
        attachments=_merged(parent.attachments, child.attachments),
        instructions=_merged(parent.instructions, child.instructions),
        warnings=(*parent.warnings, *child.warnings),
        body=child.body if child.body.written.strip() else parent.body,
    )


def without_model_word(file: AgentFile) -> AgentFile:
    """The file with no model, if its own is a word such as sonnet."""
    if not is_model_word(file.model):
        return file
    warning = (
        f"{file.path}: {file.model} names no model here, so the usual one is used. "
        f"To choose one, run: forge config set model-alias {file.model} MODEL"
    )
    return evolve(file, model=None, warnings=(*file.warnings, warning))


def _merged(first: Iterable[T], second: Iterable[T]) -> tuple[T, ...]:
    both = [*first, *second]
    return tuple(item for index, item in enumerate(both) if item not in both[:index])
