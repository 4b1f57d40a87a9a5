"""Checking a value with `jsonschema`, in bounded time.

Its own versions of the keywords here can take exponential or quadratic time, or refuse a valid
value.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from forge.protocol.schema.definitions import name_in
from forge.protocol.schema.patterns import PatternMatcher
from forge.protocol.schema.plain import plainly_passes
from forge.protocol.schema.subschemas import Schema, subschemas

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MOST_ERRORS = 5

# `jsonschema` hands a keyword's function nothing of the caller's.
_running: ContextVar[Check] = ContextVar("check")


class Check:
    """Checks one call against a standardised schema, whole or a part at a time."""

    def __init__(self, root: Schema) -> None:
        self.definitions: Mapping[str, Any] = root.get("$defs", {})
        self.patterns = PatternMatcher()
        # By ids. Each entry holds its value and schema, so that their ids are not used again.
        self._known: dict[tuple[int, int], tuple[list[ValidationError], Any, Any]] = {}

    def errors(self, value: Any, schema: Any) -> list[ValidationError]:
        """The first few. They are remembered: each branch of a recursive union asks again."""
        key = (id(value), id(schema))
        if key not in self._known:
            if plainly_passes(value, schema):
                return []
            token = _running.set(self)
            try:
                found = islice(_validator().descend(value, schema), _MOST_ERRORS)
                self._known[key] = (list(map(_cause, found)), value, schema)
            finally:
                _running.reset(token)
        return self._known[key][0]

    def passes(self, value: Any, schema: Any) -> bool:
        return not self.errors(value, schema) and self.patterns.too_slow is None

    def rules_by_pattern(self, name: str, schema: Schema) -> list[Any]:
        """The schemas that `patternProperties` gives a property of this name."""
        rules = schema.get("patternProperties", {})
        return [rule for pattern, rule in rules.items() if self.patterns.matches(pattern, name)]

    def unlisted(self, value: dict[str, Any], schema: Schema) -> list[str]:
        """The names that are left to `additionalProperties`."""
        listed = schema.get("properties", ())
        return [n for n in value if n not in listed and not self.rules_by_pattern(n, schema)]


def _cause(error: ValidationError) -> ValidationError:
    """For a union that failed, the error in the branch that the value seems to be meant for."""
    while error.context:
        others = {e.relative_schema_path[0] for e in error.context if _is_wrong_tag(e)}
        meant = [e for e in error.context if others.isdisjoint(islice(e.relative_schema_path, 1))]
        error = max(meant or error.context, key=lambda e: (len(e.path), e.validator != "type"))
    return _copied(error)


def _is_wrong_tag(error: ValidationError) -> bool:
    """Whether a property with one fixed value, such as `kind`, has another."""
    rule: Any = error.validator_value
    is_fixed = error.validator == "const" or (error.validator == "enum" and len(rule) == 1)
    return is_fixed and len(error.path) == 1


def _copied(error: ValidationError) -> ValidationError:
    """`jsonschema` changes an error as it passes it up."""
    return _error(
        validator=error.validator,
        validator_value=error.validator_value,
        instance=error.instance,
        schema=error.schema,
        path=error.absolute_path,
    )


def _error(**details: Any) -> ValidationError:
    from jsonschema import ValidationError

    return ValidationError("", **details)


@cache
def _validator() -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    extend: Callable[..., Any] = validators.extend
    keywords = {
        "$ref": _reference,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "uniqueItems": _unique_items,
        "multipleOf": _multiple_of,
    }
    return extend(Draft202012Validator, keywords)({}, registry=Registry())


def _reference(validator: Any, reference: str, value: Any, schema: Schema) -> Iterator[Any]:
    check = _running.get()
    return map(_copied, check.errors(value, check.definitions[name_in(reference)]))


def _pattern(validator: Any, pattern: str, value: Any, schema: Schema) -> Iterator[Any]:
    if isinstance(value, str) and not _running.get().patterns.matches(pattern, value):
        yield _error()


def _pattern_properties(validator: Any, rules: Any, value: Any, schema: Schema) -> Iterator[Any]:
    if isinstance(value, dict):
        for name, item in value.items():
            for rule in _running.get().rules_by_pattern(name, schema):
                yield from validator.descend(item, rule, path=name)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from _others(validator, rule, value, _running.get().unlisted(value, schema))


def _unevaluated_properties(validator: Any, rule: Any, value: Any, schema: Schema) -> Iterator[Any]:
    if isinstance(value, dict):
        left = _unevaluated(_running.get(), value, schema)
        yield from _others(validator, rule, value, [name for name in value if name in left])


def _others(validator: Any, rule: Any, value: dict[str, Any], names: list[str]) -> Iterator[Any]:
    if rule is not False:
        for name in names:
            yield from validator.descend(value[name], rule, path=name)
    elif names:
        yield _error(instance={name: value[name] for name in names})


def _unevaluated(check: Check, value: dict[str, Any], schema: Schema) -> set[str]:
    """The names that neither the schema, nor any part of it that applies, has a rule for."""
    if "additionalProperties" in schema:
        return set()
    parts = [p for p in subschemas(schema, ("anyOf", "oneOf", "if")) if check.passes(value, p)]
    parts += subschemas(schema, ("allOf",))
    parts += [part for name, part in schema.get("dependentSchemas", {}).items() if name in value]
    if "if" in schema:
        parts += subschemas(schema, ("then" if check.passes(value, schema["if"]) else "else",))
    if "$ref" in schema:
        parts.append(check.definitions[name_in(schema["$ref"])])
    left = set(check.unlisted(value, schema))
    for part in parts:
        if isinstance(part, dict):
            left &= set() if "unevaluatedProperties" in part else _unevaluated(check, value, part)
    return left


def _unique_items(validator: Any, is_asked: bool, value: Any, schema: Schema) -> Iterator[Any]:
    if is_asked and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield _error()


def _hashable(value: Any) -> Hashable:
    """Equal where JSON holds two values equal: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((name, _hashable(item)) for name, item in value.items())
    if isinstance(value, list):
        return ("array", *map(_hashable, value))
    return (isinstance(value, bool), value)


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[Any]:
    """By the digits as written: in binary, 19.99 is no multiple of 0.01."""
    from fractions import Fraction

    if not validator.is_type(value, "number"):
        return
    is_finite = all(isinstance(it, int) or math.isfinite(it) for it in (value, step))
    if not is_finite or Fraction(str(value)) % Fraction(str(step)):
        yield _error()
