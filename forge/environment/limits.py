"""The bounds that keep one tool, one loop or one chain of subagents from taking over a run."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from attrs import field, frozen

from forge.errors import ConfigError, require_positive
from forge.tools.tool import OutputLimit, Tool

_ANY_TOOL = OutputLimit(30_000)
_BY_NAME = MappingProxyType(
    {
        "read_file": OutputLimit(50_000),
        "shell": OutputLimit(30_000, 256),
        "grep": OutputLimit(20_000, 200),
        "glob": OutputLimit(20_000, 500),
        "edit_file": OutputLimit(10_000),
        "apply_patch": OutputLimit(10_000),
        "write_file": OutputLimit(1_000),
    }
)


def _output_limits(given: Mapping[str, OutputLimit | int]) -> dict[str, OutputLimit]:
    if not isinstance(given, Mapping):
        raise ConfigError(f"tool_output maps names to limits, as in {{'shell': 5000}}: {given!r}.")
    return {name: OutputLimit.of(limit) for name, limit in given.items()}


@frozen(kw_only=True)
class Limits:
    """Limits on tools, loops and subagents.

    `tool_timeout` is in seconds. `tool_output` overrides output limits by tool name.
    `loop_window` repeating calls end the turn, and None turns loop detection off.
    `subagent_depth` is how many levels of subagents there may be below this agent.
    """

    tool_timeout: float | None = None
    tool_output: dict[str, OutputLimit] = field(factory=dict, converter=_output_limits)
    loop_window: int | None = 10
    subagent_depth: int = 1

    def __attrs_post_init__(self) -> None:
        require_positive(tool_timeout=self.tool_timeout, loop_window=self.loop_window)
        if not isinstance(self.subagent_depth, int) or self.subagent_depth < 0:
            raise ConfigError(f"subagent_depth must be 0 or more, not {self.subagent_depth!r}.")

    def output_of(self, name: str, tool: Tool | None) -> OutputLimit:
        limit = self.tool_output.get(name) or getattr(tool, "output_limit", None)
        return OutputLimit.of(limit or _BY_NAME.get(name, _ANY_TOOL))
