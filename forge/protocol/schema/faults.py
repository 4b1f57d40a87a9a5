"""What keeps a schema from being used. It is found when the tool is registered."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from forge.protocol.schema.combining import alternatives, types_of
from forge.protocol.schema.definitions import gather, name_in
from forge.protocol.schema.patterns import compile_pattern
from forge.protocol.schema.plain import is_plainly_sound
from forge.protocol.schema.subschemas import IN_PLACE, Schema, map_subschemas, subschemas, walk
from forge.protocol.schema.variants import standardised

_DEEPEST = 100
_MOST_PARTS = 10_000
_LONGEST_CHAIN = 32
_NO_OBJECT = 'it must be a JSON Schema with "type": "object"'
_TOO_DEEP = f"it nests over {_DEEPEST} levels deep; move parts of it to $defs"
_SHAPING = frozenset(
    {
        *("type", "enum", "const", "anyOf", "oneOf", "allOf", "not", "if", "$ref", "$dynamicRef"),
        *("properties", "patternProperties", "additionalProperties", "required"),
        *("items", "prefixItems"),
    }
)


def shape_fault(schema: Mapping[str, Any]) -> str | None:
    """Unknown keywords are ignored, so a slip such as {"name": "string"} would admit anything."""
    if schema and _SHAPING.isdisjoint(schema):
        example = '{"type": "object", "properties": {"name": {"type": "string"}}}'
        return f'it has no "type", so anything would pass. Write it like {example}'
    return None


def schema_fault(schema: Any) -> str | None:
    """Why this cannot be the schema of a tool's parameters, if it cannot."""
    if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
        return _NO_OBJECT
    try:
        return _first_fault(json.dumps(schema))
    except (TypeError, ValueError) as error:
        return f"it is not JSON ({error})"
    except RecursionError:
        return _TOO_DEEP


@lru_cache(maxsize=1024)
def _first_fault(schema_text: str) -> str | None:
    return next(_faults(json.loads(schema_text)), None)


def _faults(written: Schema) -> Iterator[str]:
    """Take only the first: each check relies on those before it."""
    if _depth(written) > _DEEPEST:
        yield _TOO_DEEP
    yield from gather(written)[1]
    schema = standardised(written)
    parts = list(walk(schema))
    if len(parts) > _MOST_PARTS:
        yield f"it has over {_MOST_PARTS:,} subschemas; split the tool, or leave parts untyped"
    if not all(map(_has_sound_keywords, parts)):
        yield from _keyword_faults(schema)
    is_draft_3 = "draft-03" in str(written.get("$schema"))
    for part in parts:
        if is_draft_3 and not part.keys().isdisjoint(("extends", "disallow")):
            yield "draft 3's extends and disallow are not supported; use allOf and not"
        yield from _pattern_faults(part)
    definitions = schema.get("$defs", {})
    yield from _chain_faults(parts, definitions)
    kinds = [types_of(one) or ["object"] for one in alternatives(schema, definitions)]
    if not any("object" in named for named in kinds):
        yield f"no object fits it, and {_NO_OBJECT}"


def _depth(value: Any) -> int:
    depth = 0
    level = [value]
    while level := [it for it in level if isinstance(it, dict | list)]:
        depth += 1
        level = [item for it in level for item in (it.values() if isinstance(it, dict) else it)]
    return depth


def _has_sound_keywords(part: Schema) -> bool:
    """The metaschema is slow, and most keywords come again and again. So each is checked once."""
    own = map_subschemas(part, lambda _: {})
    return all(
        is_plainly_sound(keyword, rule) or _is_sound(json.dumps({keyword: rule}))
        for keyword, rule in own.items()
    )


@lru_cache(maxsize=4096)
def _is_sound(schema_text: str) -> bool:
    return not any(_keyword_faults(json.loads(schema_text)))


def _keyword_faults(schema: Schema) -> Iterator[str]:
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError

    try:
        # With no formats, as it would hold patterns to the syntax of `re`.
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(formats=()))
    except SchemaError as error:
        yield f"{error.message} at {error.json_path}"


def _pattern_faults(schema: Schema) -> Iterator[str]:
    own = [schema["pattern"]] if "pattern" in schema else []
    for pattern in (*own, *schema.get("patternProperties", ())):
        try:
            compile_pattern(pattern)
        except ValueError as error:
            yield f"the pattern {pattern[:100]!r} is not a usable regex ({error})"


def _chain_faults(parts: list[Schema], definitions: Mapping[str, Any]) -> Iterator[str]:
    """References and combinations that all apply to one value must end, and soon."""
    measured: dict[int, tuple[int, int]] = {}

    def measure(schema: Schema, above: int) -> tuple[int, int]:
        """The longest chain from here, and how many schemas apply in all."""
        if above > _LONGEST_CHAIN:
            return above, 1
        if id(schema) not in measured:
            inner = list(subschemas(schema, IN_PLACE))
            if "$ref" in schema and isinstance(it := definitions[name_in(schema["$ref"])], dict):
                inner.append(it)
            sizes = [(0, 0), *(measure(part, above + 1) for part in inner)]
            lengths, counts = zip(*sizes, strict=True)
            measured[id(schema)] = (1 + max(lengths), 1 + sum(counts))
        return measured[id(schema)]

    for part in parts:
        length, count = measure(part, 0)
        if length > _LONGEST_CHAIN:
            yield (
                f"its $ref, allOf, anyOf or oneOf go round in a circle, or on for over "
                f"{_LONGEST_CHAIN} steps, without reaching a property or an item"
            )
        if count > _MOST_PARTS:
            yield f"it holds one value to over {_MOST_PARTS:,} subschemas; simplify its unions"
