"""Tool schemas as compact signatures, at a fraction of JSON Schema's tokens."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from forge.messages import ToolSpec
from forge.protocol.schema.references import inline_references

_LIMITS = (
    "format",
    "pattern",
    "minimum",
    "exclusiveMinimum",
    "maximum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
)


def format_tool(tool: ToolSpec) -> str:
    """A signature and description, then a line for each argument that needs more words."""
    schema = inline_references(tool.parameters)
    head = f"{tool.name}({_members(schema)}): {_one_line(tool.description)}".rstrip(": ")
    return "\n".join([head, *_remarks(schema, "")])


def _members(schema: Mapping[str, Any]) -> str:
    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {_type(member)}"
        for name, member in schema.get("properties", {}).items()
    )


def _type(schema: Any) -> str:
    if not isinstance(schema, Mapping):
        return "any"
    if "enum" in schema or "const" in schema:
        return " | ".join(map(_literal, schema.get("enum") or [schema.get("const")]))
    if options := _options(schema):
        return " | ".join(dict.fromkeys(map(_type, options)))
    kind = schema.get("type", "object" if "properties" in schema else "any")
    if isinstance(kind, list):
        return " | ".join(_type({**schema, "type": one}) for one in kind)
    if kind == "array":
        if "prefixItems" in schema:
            return f"[{', '.join(map(_type, schema['prefixItems']))}]"
        item = _type(schema.get("items"))
        return f"({item})[]" if " | " in item and not item.startswith("{") else f"{item}[]"
    if kind == "object" and schema.get("properties"):
        return f"{{{_members(schema)}}}"
    if kind == "object" and isinstance(values := schema.get("additionalProperties"), Mapping):
        return f"{{string: {_type(values)}}}"
    return str(kind)


def _remarks(schema: Any, path: str) -> Iterator[str]:
    if not isinstance(schema, Mapping):
        return
    if path:
        facts = [f"{key} {_literal(schema[key])}" for key in _LIMITS if key in schema]
        if schema.get("default") not in (None, "", []):
            facts.append(f"default {_literal(schema['default'])}")
        description = _one_line(schema.get("description", ""))
        listed = f" ({', '.join(facts)})" if facts else ""
        if remark := (description + listed).strip():
            yield f"  {path}: {remark}"
    for name, member in schema.get("properties", {}).items():
        yield from _remarks(member, f"{path}.{name}" if path else name)
    for option in _options(schema):
        yield from _remarks(option, path)
    yield from _remarks(schema.get("items"), f"{path}[]")


def _options(schema: Mapping[str, Any]) -> list[Any]:
    return schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or []


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _one_line(text: str) -> str:
    return " ".join(text.split())
