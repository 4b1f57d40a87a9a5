"""What the sets of built-in tools share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from forge._support.suggestions import did_you_mean
from forge.errors import ConfigError
from forge.tools.effect import Predict
from forge.tools.function import tool
from forge.tools.tool import Tool


def select_tools(tools: list[Tool], only: Iterable[str] | None) -> list[Tool]:
    if only is None:
        return tools
    wanted = [only] if isinstance(only, str) else list(only)
    known = [t.name for t in tools]
    for name in wanted:
        if name not in known:
            raise ConfigError(
                f"There is no tool '{name}'.{did_you_mean(name, known)} Known: {', '.join(known)}."
            )
    return [t for t in tools if t.name in wanted]


def compact_tool(function: Callable[..., Any], effect: Predict, *, read_only: bool = False) -> Tool:
    """A tool whose schema leaves out defaults, as a model pays for each token of it."""
    made = tool(function, effect=effect, read_only=read_only)
    for schema in made.parameters["properties"].values():
        schema.pop("default", None)
    return made
