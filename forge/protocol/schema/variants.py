"""Schemas as OpenAPI, JavaScript and older drafts write them, put in JSON Schema's own terms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

DATA_KEYWORDS = ("const", "default", "enum", "examples")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def standardised(root: Mapping[str, Any]) -> dict[str, Any]:
    """A copy. One that names an older draft keeps that draft's keywords."""
    is_current = "2020-12" in str(root.get("$schema", "2020-12"))

    def visit(node: Any, is_schema: bool = True) -> Any:
        if isinstance(node, list):
            return [visit(item) for item in node]
        if not isinstance(node, Mapping):
            return node
        if not is_schema:
            return {name: visit(item) for name, item in node.items()}
        schema = {
            key: item if key in DATA_KEYWORDS else visit(item, key not in _BY_NAME)
            for key, item in node.items()
            if item is not None or key in DATA_KEYWORDS  # Go writes an empty list as null.
        }
        if is_current:
            _update_draft(schema)
        if schema.get("nullable") is True:
            _admit_null(schema)
        if isinstance(schema.get("pattern"), str) and _is_javascript(schema["pattern"]):
            del schema["pattern"]
        return schema

    return visit(root)  # type: ignore[no-any-return]


def _update_draft(schema: dict[str, Any]) -> None:
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema.pop("additionalItems")
    for exclusive, bound in _BOUNDS.items():
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _admit_null(schema: dict[str, Any]) -> None:
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    null = {"type": "null"}
    for key, option in ("enum", None), ("anyOf", null), ("oneOf", null):
        if isinstance(schema.get(key), list) and option not in schema[key]:
            schema[key] = [*schema[key], option]


def _is_javascript(pattern: str) -> bool:
    """Whether `re`, which the validator uses, fails on a pattern that has JavaScript's syntax."""
    try:
        re.compile(pattern)
    except re.error:
        return any(mark in pattern for mark in ("\\p{", "\\P{", "\\u{", "(?<", "[^]"))
    return False
