"""Type hints as JSON Schema, and validated JSON as the hinted types."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Annotated, Any, Literal

import attrs
from attrs import frozen

from forge.errors import ConfigError
from forge.messages import to_plain
from forge.protocol.schema.validation import is_valid

Schema = dict[str, Any]
NO_DEFAULT = inspect.Parameter.empty

_SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
# Named, not imported: a program that hints with one of these has imported it already.
_WRITTEN_AS_TEXT = {
    "datetime.datetime": {"format": "date-time"},
    "datetime.date": {"format": "date"},
    "datetime.time": {"format": "time"},
    "decimal.Decimal": {},
    "pathlib.Path": {},
    "uuid.UUID": {"format": "uuid"},
}
_COLLECTIONS: dict[Any, type] = {
    list: list,
    set: set,
    frozenset: frozenset,
    tuple: tuple,
    abc.Sequence: list,
    abc.Iterable: list,
    abc.Collection: list,
    abc.Set: set,
}
# The attribute names of `annotated_types`, which pydantic's `Field` uses too.
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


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
        hints = resolve_hints(hint)
        defaults = hint._field_defaults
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
        hints = resolve_hints(hint)
        missing = dataclasses.MISSING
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


@frozen
class TypedSchema:
    """A schema, and the function that turns JSON valid under it into the hinted type."""

    schema: Schema
    load: Callable[[Any], Any] = lambda value: value


def object_shape(members: Iterable[Member]) -> TypedSchema:
    """The shape of an object with these members. It loads as a dict of keyword arguments."""
    reader = _HintReader()
    shape = reader.record(members, dict)
    if reader.definitions:
        shape.schema["$defs"] = reader.definitions
    return shape


class _HintReader:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._classes: dict[Any, TypedSchema | None] = {}
        self._recursive: set[Any] = set()

    def record(self, members: Iterable[Member], build: Callable[..., Any]) -> TypedSchema:
        shapes = {}
        properties = {}
        required = []
        for member in members:
            try:
                shapes[member.name] = self.read(member.hint)
            except ConfigError as error:
                raise ConfigError(f"'{member.name}': {error}") from None
            schema = properties[member.name] = dict(shapes[member.name].schema)
            if member.description:
                schema.setdefault("description", member.description)
            if member.required:
                required.append(member.name)
            elif member.default is not None and type(member.default) is not object:
                schema["default"] = to_plain(member.default)
        return TypedSchema(
            {
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": False,
            },
            lambda value: build(**{key: shapes[key].load(item) for key, item in value.items()}),
        )

    def read(self, hint: Any) -> TypedSchema:
        origin = typing.get_origin(hint) or hint
        arguments = typing.get_args(hint)
        if not isinstance(origin, abc.Hashable):
            raise ConfigError(f"{hint!r} is not a type. Write it as in list[str].")
        if hint in (Any, object, NO_DEFAULT) or isinstance(hint, typing.TypeVar):
            return TypedSchema({})
        if origin is Annotated:
            return _annotate(self.read(arguments[0]), arguments[1:])
        if origin in (typing.Required, typing.NotRequired):
            return self.read(arguments[0])
        if origin is Literal:
            return _choice(arguments)
        if origin in (typing.Union, types.UnionType):
            return self._union([self.read(argument) for argument in arguments])
        if origin is tuple and arguments and arguments[-1] is not ...:
            return _fixed_tuple([self.read(argument) for argument in arguments])
        if origin in _COLLECTIONS:
            item = self.read(arguments[0] if arguments else Any)
            build = _COLLECTIONS[origin]
            return TypedSchema(
                {"type": "array", "items": item.schema}, lambda value: build(map(item.load, value))
            )
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            return self._mapping(*(arguments or (str, Any)))
        if hasattr(hint, "__supertype__"):  # NewType.
            return self.read(hint.__supertype__)
        if hasattr(hint, "__value__"):  # The `type` statement.
            return self._named(origin, lambda: self.read(hint.__value__))
        return self._class(type(None) if hint is None else hint)

    def _union(self, options: list[TypedSchema]) -> TypedSchema:
        def load(value: Any) -> Any:
            for option in options[:-1]:
                if is_valid({**option.schema, "$defs": self.definitions}, value):
                    with contextlib.suppress(ValueError, ArithmeticError):  # "soon" is no date.
                        return option.load(value)
            return options[-1].load(value)

        return TypedSchema({"anyOf": [option.schema for option in options]}, load)

    def _mapping(self, key_hint: Any, item_hint: Any) -> TypedSchema:
        key = self.read(key_hint)
        item = self.read(item_hint)
        schema: Schema = {"type": "object", "additionalProperties": item.schema or True}
        if key_hint is int:
            schema["propertyNames"] = {"pattern": "^-?[0-9]+$"}
        elif "enum" in key.schema:
            schema["propertyNames"] = key.schema
        return TypedSchema(
            schema, lambda value: {key.load(k): item.load(v) for k, v in value.items()}
        )

    def _class(self, hint: Any) -> TypedSchema:
        if hint in _SCALARS:
            # JSON Schema takes 2.0 as an integer and 2 as a number; the function wants its type.
            schema: Schema = {"type": _SCALARS[hint]}
            return TypedSchema(schema, hint) if hint in (int, float) else TypedSchema(schema)
        if isinstance(hint, type) and issubclass(hint, Enum):
            return _choice(tuple(hint))
        for path, keywords in _WRITTEN_AS_TEXT.items():
            module, name = path.split(".")
            if hint is getattr(sys.modules.get(module), name, None):
                parse: Any = getattr(hint, "fromisoformat", hint)
                return TypedSchema({"type": "string", **keywords}, parse)
        if hasattr(hint, "model_json_schema"):
            schema = dict(hint.model_json_schema())
            for name, definition in schema.pop("$defs", {}).items():
                self._define(name, definition)
            return TypedSchema(schema, hint.model_validate)
        return self._named(hint, lambda: self.record(members_of(hint), hint))

    def _named(self, hint: Any, read: Callable[[], TypedSchema]) -> TypedSchema:
        """Read a type that may contain itself."""
        if hint not in self._classes:
            self._classes[hint] = None
            shape = self._classes[hint] = read()
            if hint in self._recursive:
                self._define(hint.__name__, shape.schema)
        if (known := self._classes[hint]) is not None:
            return known
        self._recursive.add(hint)
        reference = {"$ref": f"#/$defs/{hint.__name__}"}
        return TypedSchema(reference, lambda value: self._named(hint, read).load(value))

    def _define(self, name: str, schema: Schema) -> None:
        if self.definitions.setdefault(name, schema) != schema:
            raise ConfigError(f"two different types are named {name}. Rename one.")


def _choice(options: tuple[Any, ...]) -> TypedSchema:
    values = [to_plain(option) for option in options]
    kinds = {_SCALARS.get(type(value)) for value in values}
    typed = {"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}
    return TypedSchema({**typed, "enum": values}, lambda value: options[values.index(value)])


def _fixed_tuple(items: list[TypedSchema]) -> TypedSchema:
    return TypedSchema(
        {
            "type": "array",
            "prefixItems": [item.schema for item in items],
            "minItems": len(items),
            "maxItems": len(items),
        },
        lambda value: tuple(item.load(part) for item, part in zip(items, value, strict=True)),
    )


def _annotate(shape: TypedSchema, extras: Iterable[Any]) -> TypedSchema:
    """A string describes the value, a dict adds schema keywords, and bounds are taken over."""
    schema = dict(shape.schema)
    kinds = [option.get("type") for option in schema.get("anyOf", [schema])]
    unit = "Items" if "array" in kinds else "Length"
    names = {**_BOUNDS, "min_length": f"min{unit}", "max_length": f"max{unit}"}
    names |= {"pattern": "pattern", "description": "description"}
    for extra in extras:
        if isinstance(extra, str):
            schema["description"] = extra
        elif isinstance(extra, abc.Mapping):
            schema.update(extra)
        else:
            for part in (extra, *getattr(extra, "metadata", ())):
                found = {key: getattr(part, name, None) for name, key in names.items()}
                schema.update({key: value for key, value in found.items() if value is not None})
    return TypedSchema(schema, shape.load)
