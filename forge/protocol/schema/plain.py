"""A quick yes for the plain schemas that typed functions have.

`jsonschema` is slow to import, and most programs need it only to find what is wrong with a call.
So these checks say yes only when it would, and leave every other case to it.
"""

from __future__ import annotations

from typing import Any

_CLASSES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}


def is_plainly_sound(keyword: str, rule: Any) -> bool:
    """Whether the metaschema allows this rule. Its subschemas are not looked into."""
    match keyword, rule:
        case ("default", _) | ("title" | "description", str()) | ("enum", list()):
            return True
        case "type", str():
            return rule in _CLASSES
        case "required", list():
            return all(isinstance(name, str) for name in rule) and len(set(rule)) == len(rule)
        case "items" | "additionalProperties", dict() | bool():
            return True
        case "properties", dict():
            return all(isinstance(part, dict) for part in rule.values())
        case "anyOf", [_, *_]:
            return all(isinstance(part, dict) for part in rule)
    return False


def plainly_passes(value: Any, schema: Any) -> bool:
    if not isinstance(schema, dict):
        return schema is True
    return all(_keeps(value, keyword, rule, schema) for keyword, rule in schema.items())


def _keeps(value: Any, keyword: str, rule: Any, schema: dict[str, Any]) -> bool:
    match keyword, value:
        case "default" | "title" | "description", _:
            return True
        case "type", _:
            return isinstance(rule, str) and type(value) in _CLASSES.get(rule, ())
        case "enum", str():
            return value in rule
        case "anyOf", _:
            return any(plainly_passes(value, part) for part in rule)
        case "items", list():
            return all(plainly_passes(item, rule) for item in value)
        case "required", dict():
            return all(name in value for name in rule)
        case "properties", dict():
            return all(plainly_passes(value[name], rule[name]) for name in value if name in rule)
        case "additionalProperties", dict():
            listed = schema.get("properties", ())
            return all(name in listed or plainly_passes(value[name], rule) for name in value)
    return False
