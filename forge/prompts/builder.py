"""The system prompt."""

from collections.abc import Sequence

from forge.messages import ToolSpec
from forge.protocol.style import Style


def native_system_prompt(instructions: Sequence[str]) -> str:
    return "\n\n".join(instructions)


def text_system_prompt(instructions: Sequence[str], tools: Sequence[ToolSpec], style: Style) -> str:
    return "\n\n".join([*instructions, *(f"{tool.name}: {tool.description}" for tool in tools)])
