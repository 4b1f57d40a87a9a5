"""The file, search and shell tools, as one set."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from forge.errors import ConfigError
from forge.protocol.validation import nearest
from forge.tools.effect import Predict
from forge.tools.function import tool
from forge.tools.reading import Reader
from forge.tools.tool import Tool
from forge.workspace.workspace import Workspace


def coding_tools(
    workspace: Workspace,
    *,
    only: Iterable[str] | None = None,
    shell_timeout: float = 10,
    max_shell_timeout: float = 600,
) -> list[Tool]:
    """Tools that act in `workspace`: all of them, or `only` those named. Times are in seconds."""
    reader = Reader(workspace)
    tools = [
        _brief(reader.read_file, reader.effect, read_only=True),
        _brief(reader.list_files, reader.effect, read_only=True),
        _brief(reader.get_file_info, reader.effect, read_only=True),
    ]
    return chosen(tools, only)


def chosen(tools: list[Tool], only: Iterable[str] | None) -> list[Tool]:
    if only is None:
        return tools
    wanted, known = [only] if isinstance(only, str) else list(only), [t.name for t in tools]
    for name in wanted:
        if name not in known:
            raise ConfigError(
                f"There is no tool '{name}'.{nearest(name, known)} Known: {', '.join(known)}."
            )
    return [t for t in tools if t.name in wanted]


def _brief(function: Callable[..., Any], effect: Predict, *, read_only: bool = False) -> Tool:
    """A tool whose schema leaves out defaults, as a model pays for each token of it."""
    made = tool(function, effect=effect, read_only=read_only)
    for schema in made.parameters["properties"].values():
        schema.pop("default", None)
    return made
