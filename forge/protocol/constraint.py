"""Decoding constraints, which leave a model no way to write a malformed call."""

from collections.abc import Sequence
from typing import Any

from forge.messages import ToolSpec
from forge.protocol.loosening import Schema, loosen
from forge.protocol.style import Style

LONGEST_THOUGHT = 300


def compile_constraint(
    tools: Sequence[ToolSpec], style: Style, *, allow_text: bool
) -> str | dict[str, Any] | None:
    """The grammar or JSON Schema of a whole reply, or None if there is nothing to hold it to.

    This takes milliseconds, so keep the result until the tools change.
    """
    if not tools or style.constraint != "json_schema":
        return None
    arguments = {tool.name: loosen(tool.parameters) for tool in tools}
    return _reply_schema(arguments, style.thought, allow_text)


def _reply_schema(tools: dict[str, Schema], thought: bool, allow_text: bool) -> Schema:
    line = {"type": "string", "minLength": 1, "maxLength": LONGEST_THOUGHT}
    opening = {"thought": line} if thought else {}
    calls = [
        _record(**opening, tool_name={"const": name}, arguments=arguments)
        for name, arguments in tools.items()
    ]
    several = {"type": "array", "items": {"anyOf": calls}, "minItems": 1}
    text = [_record(text={"type": "string"})] if allow_text else []
    return {"anyOf": [*calls, several, *text]}


def _record(**properties: Schema) -> Schema:
    """Every key is required, since llama.cpp keeps only the required keys in their order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
