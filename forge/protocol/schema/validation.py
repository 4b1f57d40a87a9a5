"""JSON Schema checks, with mistakes worded for the model. A remote `$ref` is never fetched."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from forge._support.suggestions import did_you_mean
from forge.protocol.schema.references import references_in, resolve_reference
from forge.protocol.schema.variants import standardised

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

_MISTAKES_SHOWN = 5


def validator_for(schema: Mapping[str, Any]) -> Validator:
    return _compile(json.dumps(schema))


@lru_cache(maxsize=1024)
def _compile(schema_text: str) -> Validator:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = standardised(json.loads(schema_text))
    validator = validators.validator_for(schema, default=Draft202012Validator)
    return validator(schema, registry=Registry())


def is_valid(schema: Mapping[str, Any], value: Any) -> bool:
    return validator_for(schema).is_valid(value)


def shape_fault(schema: Mapping[str, Any]) -> str | None:
    """Unknown keywords are ignored, so a slip such as {"name": "string"} would admit anything."""
    shaping = {"type", "properties", "items", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}
    if schema and shaping.isdisjoint(schema):
        example = '{"type": "object", "properties": {"name": {"type": "string"}}}'
        return f'it has no "type", so anything would pass. Write it like {example}'
    return None


def schema_fault(schema: Any) -> str | None:
    """Why this cannot be the schema of a tool's parameters, if it cannot."""
    if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
        return 'it must be a JSON Schema with "type": "object"'
    try:
        return _schema_fault(json.dumps(schema))
    except (TypeError, ValueError) as error:
        return f"it is not JSON ({error})"


@lru_cache(maxsize=1024)
def _schema_fault(schema_text: str) -> str | None:
    from jsonschema import SchemaError

    schema = standardised(json.loads(schema_text))
    try:
        _compile(schema_text).check_schema(schema)
    except SchemaError as error:
        return f"{error.message} at {error.json_path}"
    for reference in references_in(schema):
        if resolve_reference(schema, reference) is None:
            return f"$ref {reference!r} does not point into the schema; put its target in $defs"
    return None


def mistakes(validator: Validator, arguments: Any) -> list[str]:
    """What is wrong with these arguments: which one, and what was expected."""
    errors = islice(validator.iter_errors(arguments), _MISTAKES_SHOWN)
    return list(dict.fromkeys(map(_describe, errors)))


def _describe(error: ValidationError) -> str:
    path = ".".join(map(str, error.absolute_path))
    prefix = f"{path}." if path else ""
    rule: Any = error.validator_value
    value: Any = error.instance
    schema: Any = error.schema
    if error.validator == "required":
        missing = ", ".join(prefix + name for name in rule if name not in value)
        return f"Missing required argument: {missing}."
    if error.validator == "additionalProperties":
        known = list(schema.get("properties", ()))
        unknown = [name for name in value if name not in known]
        return (
            f"Unknown argument: {_shorten(', '.join(prefix + name for name in unknown))}."
            f"{did_you_mean(unknown[0], known)} Known: {', '.join(known) or 'none'}."
        )
    if error.validator in ("anyOf", "oneOf") and error.context:
        deepest = max(error.context, key=lambda e: (len(e.path), e.validator != "type"))
        return _describe(deepest)
    if error.validator == "type":
        expected = f"be of type {rule if isinstance(rule, str) else ' or '.join(rule)}"
    elif error.validator == "enum":
        expected = f"be one of {json.dumps(rule, ensure_ascii=False)}"
    else:
        expected = f"satisfy {error.validator} {_shorten(json.dumps(rule, ensure_ascii=False))}"
    shown = _shorten(json.dumps(value, ensure_ascii=False, default=str))
    return f"{path or 'The arguments'} must {expected}, not {shown}."


def _shorten(text: str) -> str:
    return text if len(text) <= 120 else f"{text[:120]}..."
