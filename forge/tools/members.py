"""The named, typed parts of a function or class."""

from __future__ import annotations

import dataclasses
import typing
from typing import Any

import attrs
from attrs import frozen

from forge.errors import ConfigError


@frozen
class Member:
    """A parameter of a function, or a field of a class."""

    name: str
    hint: Any
    required: bool = True
    default: Any = None
    description: str | None = None


def resolve_hints(owner: Any, scope: dict[str, Any] | None = None) -> dict[str, Any]:
    try:
        own = {owner.__name__: owner, **_nested(owner)} if isinstance(owner, type) else None
        return typing.get_type_hints(owner, scope, own, include_extras=True)
    except (NameError, SyntaxError, TypeError, AttributeError) as error:
        raise ConfigError(
            f"a type hint cannot be resolved ({error}). Define the type at module level."
        ) from None


def _nested(owner: type) -> dict[str, type]:
    return {name: member for name, member in vars(owner).items() if isinstance(member, type)}


def members_of(hint: Any) -> list[Member]:
    if hasattr(hint, "__required_keys__"):
        # With postponed annotations, `__required_keys__` misses Required and NotRequired.
        marks = {typing.Required: True, typing.NotRequired: False}
        return [
            Member(name, item, marks.get(typing.get_origin(item), name in hint.__required_keys__))
            for name, item in resolve_hints(hint).items()
        ]
    if hasattr(hint, "_field_defaults"):  # A NamedTuple.
        hints, defaults = resolve_hints(hint), hint._field_defaults
        return [
            Member(name, hints.get(name, Any), name not in defaults, defaults.get(name))
            for name in hint._fields
        ]
    if isinstance(hint, type) and attrs.has(hint):
        hints = resolve_hints(hint)
        return [
            Member(
                f.alias,
                hints.get(f.name, f.type or Any),
                f.default is attrs.NOTHING,
                None if hasattr(f.default, "factory") else f.default,
            )
            for f in attrs.fields(hint)
            if f.init
        ]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints, missing = resolve_hints(hint), dataclasses.MISSING
        return [
            Member(
                f.name,
                hints[f.name],
                f.default is missing and f.default_factory is missing,
                None if f.default is missing else f.default,
            )
            for f in dataclasses.fields(hint)
            if f.init
        ]
    raise ConfigError(
        f"{getattr(hint, '__name__', hint)} has no JSON form. Use a JSON type, an enum, a "
        "dataclass, an attrs class, a TypedDict or a pydantic model."
    )
