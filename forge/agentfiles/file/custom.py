"""Tools that wrap a shell command."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen

from forge._support.suggestions import choices
from forge._support.user_files import Entry
from forge.agentfiles.file import values
from forge.agentfiles.file.quoting import Slot, fill, split_command
from forge.agentfiles.file.values import Text
from forge.errors import ConfigError, ToolError
from forge.tools.effect import Effect
from forge.tools.function import FunctionTool
from forge.tools.tool import Tool, ToolContext, ToolResult
from forge.workspace.workspace import Workspace

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}


@frozen
class Parameter:
    """An argument of a custom tool. `flag` is what a true value becomes in the command."""

    type: str = "string"
    required: bool = False
    default: Any = None
    description: str = ""
    flag: str | None = None

    def schema(self) -> dict[str, Any]:
        parts = {"type": self.type, "description": self.description or None}
        return {k: v for k, v in {**parts, "default": self.default}.items() if v is not None}

    def argument(self, value: Any) -> str | None:
        """None leaves the argument out."""
        if self.flag is not None:
            return self.flag if value else None
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else str(value)


@frozen
class CustomTool:
    name: str
    description: str
    command: Text
    parameters: Mapping[str, Parameter]
    timeout: float
    _parts: tuple[str | Slot, ...] = field(repr=False)

    def command_for(self, arguments: Mapping[str, Any]) -> str:
        given = {k: p.argument(arguments.get(k, p.default)) for k, p in self.parameters.items()}
        return fill(self._parts, given)

    def in_workspace(self, workspace: Workspace) -> Tool:
        from forge.tools.coding.shell import Shell

        async def effect(arguments: dict[str, Any]) -> Effect:
            if await workspace.platform() == "Windows":
                raise ToolError(f"{self.name} needs a POSIX shell, to keep its values as text.")
            command = self.command_for(arguments)
            return Effect("execute", command=command, preview=command)

        async def run(_context: ToolContext, **arguments: Any) -> ToolResult:
            shell = Shell(workspace, self.timeout, self.timeout)
            return await shell.shell(_context, (await effect(arguments)).preview)

        schema = {
            "type": "object",
            "properties": {name: each.schema() for name, each in self.parameters.items()},
            "required": [name for name, each in self.parameters.items() if each.required],
            "additionalProperties": False,
        }
        return FunctionTool(self.name, self.description, schema, run, effect=effect)


def read_custom_tools(listed: Entry) -> tuple[CustomTool, ...]:
    tools: dict[str, CustomTool] = {}
    for entry in values.items(listed):
        tool = _tool(entry)
        if tools.setdefault(tool.name, tool) is not tool:
            raise entry.fault(f"two tools are named {tool.name!r}. Rename one.")
    return tuple(tools.values())


def _tool(entry: Entry) -> CustomTool:
    known = ("name", "description", "command", "parameters", "timeout")
    found = values.given(entry, known, "name", "command")
    name = _name(values.word(found["name"]), found["name"])
    command = Text.of(found["command"])
    listed = found["parameters"].fields() if "parameters" in found else {}
    parameters = {_name(key, each): _parameter(each) for key, each in listed.items()}
    try:
        parts = split_command(command.text, parameters)
    except ConfigError as error:
        raise command.fault(str(error)) from None
    used = [part.name for part in parts if isinstance(part, Slot)]
    for key, each in listed.items():
        if key not in used:
            raise each.fault(f"the command has no {{{key}}}. Add it, or remove the parameter.")
    parameters |= {key: Parameter(required=True) for key in used if key not in parameters}
    description = values.text(found["description"]) if "description" in found else ""
    timeout = Entry.number(found["timeout"]) if "timeout" in found else 60
    return CustomTool(
        name, description or f"Run: {command.text}", command, parameters, timeout, parts
    )


def _name(name: str, place: Entry) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise place.fault(f"{name!r} cannot be a name. Use a letter, then letters, digits or '_'.")
    return name


def _parameter(entry: Entry) -> Parameter:
    """A bare value is the default, unless it is `required` or the name of a type."""
    if entry.value is None or entry.value == "required":
        return Parameter(required=True)
    if isinstance(entry.value, str) and entry.value in _TYPES:
        return Parameter(_TYPES[entry.value], required=entry.value != "bool")
    if not isinstance(entry.value, dict):
        return Parameter(_type_of(entry), default=entry.value)
    found = values.given(entry, ("type", "required", "default", "description", "flag"))
    default = found.get("default")
    flag = found.get("flag")
    kind = _type_of(default) if default else "boolean" if flag else "string"
    if "type" in found:
        kind = _TYPES.get(written := values.word(found["type"]), written)
        if kind not in _TYPES.values():
            raise found["type"].fault(f"unknown type {kind!r}. {choices(kind, _TYPES)}")
    return Parameter(
        kind,
        "required" in found and found["required"].truth(),
        default and _as_type(default, kind),
        values.text(found["description"]) if "description" in found else "",
        values.word(flag) if flag else None,
    )


def _as_type(default: Entry, kind: str) -> Any:
    """Convert a default to its parameter's type, as the model may well send the default back."""
    if kind == "boolean":
        return default.truth()
    written = str(default.expect(str, int, float, bool))
    if kind == "string":
        return written.lower() if isinstance(default.value, bool) else written
    with contextlib.suppress(ValueError):
        return int(written)
    with contextlib.suppress(ValueError):
        if kind == "number" and math.isfinite(number := float(written)):
            return number
    raise default.fault(f"the default {written!r} is not of type {kind}. Change one of them.")


def _type_of(default: Entry) -> str:
    return _TYPES[type(default.expect(str, int, float, bool)).__name__]
