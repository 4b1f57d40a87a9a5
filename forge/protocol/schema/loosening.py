"""A tool's schema, cut down to the part that every decoding engine can enforce.

What is left out loosens that one value, and validation still checks it afterwards. Bounds,
patterns and formats are left out on purpose: an engine would hold a model that means 150 to a
maximum of 100 by ending the number at 15, which is valid and wrong.

A loosened schema is one of:

    {"enum": [...]}
    {"anyOf": [...]}, never nested
    {"type": "string" | "integer" | "number" | "boolean" | "null"}
    {"type": "array"}, with or without "items"
    {"type": "object"}, alone or with "properties", "required" and "additionalProperties"
"""

from collections.abc import Iterable, Mapping
from typing import Any

from forge.protocol.schema.references import inline_references

Schema = dict[str, Any]

_TYPES = ("string", "number", "boolean", "null", "array", "object")
_LONGEST_ENUM = 500
_DEEPEST = 12
# Each of these can bring in keys that `properties` does not list.
_MORE_KEYS = ("patternProperties", "dependentSchemas", "dependencies", "if", "anyOf", "oneOf")

# Spelt out, because some builds of llama.cpp take the empty schema to mean any *object*.
ANYTHING: Schema = {"anyOf": [{"type": name} for name in _TYPES]}


def loosen(parameters: Mapping[str, Any]) -> Schema:
    """The object schema to hold a tool's arguments to."""
    root = _merged(inline_references(parameters))
    if root.get("properties") == {} and not any(key in root for key in _MORE_KEYS):
        root = {"additionalProperties": False, **root}  # The usual way to say "no arguments".
    return _object(root, 0)


def options(schema: Schema) -> list[Schema]:
    """The alternatives of a loosened schema, none of which is an `anyOf`."""
    return schema.get("anyOf") or [schema]


def _value(schema: Any, depth: int) -> Schema:
    if not isinstance(schema, Mapping) or depth > _DEEPEST:
        return ANYTHING
    schema = _merged(schema)
    if "const" in schema:
        return {"enum": [schema["const"]]}
    if 0 < len(schema.get("enum") or ()) <= _LONGEST_ENUM:
        return {"enum": list(schema["enum"])}
    branches = schema.get("anyOf") or schema.get("oneOf")
    if branches and "properties" not in schema:
        shared = {key: schema[key] for key in ("type", "items") if key in schema}
        branches = [shared | b if isinstance(b, dict) else shared for b in branches]
        return _union(_value(branch, depth + 1) for branch in branches)
    names = schema.get("type") or _TYPES
    names = [names] if isinstance(names, str) else names
    return _union(_typed(name, schema, depth) for name in names)


def _typed(name: Any, schema: Mapping[str, Any], depth: int) -> Schema:
    if name == "object":
        return _object(schema, depth)
    if name == "array":
        items = ANYTHING if "prefixItems" in schema else _value(schema.get("items"), depth + 1)
        return {"type": "array"} if items == ANYTHING else {"type": "array", "items": items}
    return {"type": name} if name in (*_TYPES, "integer") else ANYTHING


def _object(schema: Mapping[str, Any], depth: int) -> Schema:
    listed = schema.get("properties") or {}
    required = schema.get("required")
    required = list(required) if isinstance(required, list | tuple) else []
    # Unless the schema asks for other keys, there are none: a small model would invent them.
    others = schema.get("additionalProperties", not listed)
    if any(key in schema for key in _MORE_KEYS) and (
        others is not False or "patternProperties" in schema
    ):
        others = True
    others = others if others is False else _value(others, depth + 1)
    properties = {
        name: _value(listed.get(name), depth + 1)
        for name in (*listed, *required)
        if listed.get(name) is not False
    }
    if not properties and others == ANYTHING:
        return {"type": "object"}
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name in required],
        "additionalProperties": others,
    }


def _merged(schema: Mapping[str, Any]) -> Schema:
    """With `allOf` folded in. Where two parts disagree, either alone is looser than both."""
    merged = {key: rule for key, rule in schema.items() if key != "allOf"}
    for part in schema.get("allOf", ()):
        if isinstance(part, Mapping):
            part = _merged(part)
            properties = {**merged.get("properties", {}), **part.get("properties", {})}
            required = [*part.get("required", ()), *merged.get("required", ())]
            merged = part | merged
            if properties:
                merged |= {"properties": properties, "required": required}
    return merged


def _union(schemas: Iterable[Schema]) -> Schema:
    found = [option for schema in schemas for option in options(schema)]
    # Compared as text, because Python holds {"enum": [1]} and {"enum": [True]} to be equal.
    unique = list({repr(option): option for option in found}.values())
    return unique[0] if len(unique) == 1 else {"anyOf": unique}
