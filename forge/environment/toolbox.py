"""The registered tools."""

import re
from collections.abc import Iterable

from forge.errors import ConfigError
from forge.messages import LOOP_BREAKING, ToolSpec
from forge.protocol.catalog import Catalog
from forge.protocol.validation import nearest, schema_fault
from forge.tools.finishing import ask_question, converse, task_completion
from forge.tools.tool import Tool

# What every vendor's API accepts, and what can stand as an XML tag.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class Toolbox:
    """Tools by name. The loop-breaking three are always there, and listed last."""

    def __init__(self) -> None:
        self._rebuild([task_completion, ask_question, converse])

    def add(self, tool: Tool, *, replace: bool) -> None:
        if tool.name in LOOP_BREAKING:
            raise ConfigError(f"'{tool.name}' is built in and cannot be replaced. Rename the tool.")
        if tool.name in self.tools and not replace:
            raise ConfigError(
                f"A tool named '{tool.name}' is already registered. Rename it or pass replace=True."
            )
        self.put(tool)

    def put(self, tool: Tool) -> None:
        if not isinstance(tool.name, str) or not _NAME.fullmatch(tool.name):
            raise ConfigError(
                f"{tool.name!r} cannot name a tool. Use up to 64 letters, digits, '_' and '-', "
                "starting with a letter, for example with tool(function, name='search')."
            )
        if fault := schema_fault(tool.parameters):
            raise ConfigError(f"Tool '{tool.name}' has a bad schema: {fault}.")
        self._rebuild({**self.tools, tool.name: tool}.values())

    def remove(self, name: str) -> None:
        if name in LOOP_BREAKING:
            raise ConfigError(f"'{name}' is built in and cannot be removed.")
        if name not in self.tools:
            raise ConfigError(f"No tool named {name!r} is registered.{nearest(name, self.tools)}")
        self._rebuild(tool for tool in self.tools.values() if tool.name != name)

    def _rebuild(self, tools: Iterable[Tool]) -> None:
        ordered = sorted(tools, key=lambda tool: tool.name in LOOP_BREAKING)
        self.tools: dict[str, Tool] = {tool.name: tool for tool in ordered}
        self.catalog = Catalog(ordered)
        self.specs: tuple[ToolSpec, ...] = tuple(self.catalog.specs.values())
