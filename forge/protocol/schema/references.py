"""Following, inlining and moving a schema's `$ref`s. Only local ones are ever followed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from forge.protocol.schema.variants import DATA_KEYWORDS, standardised


def resolve_reference(root: Mapping[str, Any], reference: str) -> Any:
    """What a local `$ref` such as "#/$defs/Point" points to, or None."""
    from urllib.parse import unquote

    start, *steps = unquote(reference).split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, Mapping):
            return None
        target = target.get(step.replace("~1", "/").replace("~0", "~"))
    return target


def inline_references(root: Mapping[str, Any]) -> dict[str, Any]:
    """The standardised schema, with no `$ref`. Where it contains itself, any value is allowed."""
    root = standardised(root)

    def inline(node: Any, within: tuple[str, ...], is_schema: bool = True) -> Any:
        if isinstance(node, list):
            return [inline(item, within) for item in node]
        if not isinstance(node, Mapping):
            return node
        if not is_schema:
            return {name: inline(item, within) for name, item in node.items()}
        own = {
            key: item if key in DATA_KEYWORDS else inline(item, within, key != "properties")
            for key, item in node.items()
            if key not in ("$ref", "$defs", "definitions")
        }
        reference = node.get("$ref")
        if not isinstance(reference, str) or reference in within:
            return own
        target = inline(resolve_reference(root, reference), (*within, reference))
        return {**target, **own} if isinstance(target, dict) else own

    return inline(root, ("#",))  # type: ignore[no-any-return]


def nest_schema(name: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object whose one property follows `schema`."""
    moved = _map_references(schema, lambda target: target.replace("#", f"#/properties/{name}", 1))
    moved.pop("$id", None)
    return {
        **({"$schema": moved.pop("$schema")} if "$schema" in moved else {}),
        "type": "object",
        "properties": {name: moved},
        "required": [name],
        "additionalProperties": False,
    }


def references_in(schema: Mapping[str, Any]) -> list[str]:
    """The value of every `$ref` in the schema."""
    found: list[str] = []
    _map_references(schema, found.append)
    return found


def _map_references(node: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(node, list):
        return [_map_references(item, change) for item in node]
    if not isinstance(node, Mapping):
        return node
    return {
        key: change(item)
        if key == "$ref" and isinstance(item, str)
        else _map_references(item, change)
        for key, item in node.items()
    }
