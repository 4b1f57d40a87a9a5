"""Type hints as JSON Schema, and validated JSON as the hinted types."""

from __future__ import annotations

import contextlib
import json
import re
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

from attrs import evolve, frozen

from forge.errors import ConfigError
from forge.messages import to_plain
from forge.protocol.schema.definitions import reference_to
from forge.protocol.schema.subschemas import Schema
from forge.protocol.schema.validation import is_valid
from forge.tools import pydantic_hints
from forge.tools.members import (
    NO_DEFAULT,
    Member,
    bindings_of,
    is_record,
    members_of,
    resolve_hints,
    substituted,
)
from forge.tools.pydantic_hints import is_pydantic
from forge.tools.scalars import choice_shape, scalar_shape
from forge.tools.shapes import TypedSchema

_UNIONS = (typing.Union, types.UnionType)
_COLLECTIONS: dict[Any, type] = {
    list: list,
    set: set,
    frozenset: frozenset,
    tuple: tuple,
    abc.Sequence: list,
    abc.MutableSequence: list,
    abc.Iterable: list,
    abc.Collection: list,
    abc.Set: set,
}
# The attribute names of `annotated_types`, which pydantic and msgspec use too.
_BOUNDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
# In characters of JSON. Copied to each use, types that hold each other would grow exponentially.
_LARGEST_IN_PLACE = 2000


def object_shape(members: Iterable[Member], others: Any = None) -> TypedSchema:
    """The shape of an object with these members. It loads as a dict of keyword arguments.

    `others` is the hint of any further members, if there may be some.
    """
    reader = _HintReader()
    try:
        shape = reader.record(members, dict, others)
    except RecursionError:
        raise ConfigError("its types nest too deeply. Give the innermost ones as dict.") from None
    if reader.definitions:
        shape.schema["$defs"] = reader.definitions
    return shape


@frozen
class _PydanticShape(TypedSchema):
    """A shape that pydantic loads, by `hint`."""

    hint: Any = None
    alias: str | None = None
    has_default: bool = False


class _HintReader:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self._classes: dict[Any, TypedSchema | None] = {}
        self._recursive: set[Any] = set()

    def record(
        self, members: Iterable[Member], build: Callable[..., Any], others: Any = None
    ) -> TypedSchema:
        shapes = {}
        properties = {}
        required = []
        with_own_default = set()  # Python's default goes before one in a `Field`.
        for member in members:
            try:
                shape = shapes[member.name] = self.read(member.hint)
            except ConfigError as error:
                raise ConfigError(f"'{member.name}': {error}") from None
            field = shape if isinstance(shape, _PydanticShape) else _PydanticShape({})
            key = field.alias or member.name
            schema = properties[key] = dict(shape.schema)
            if member.description:
                schema.setdefault("description", member.description)
            if member.required:
                required += [] if field.has_default else [key]
            elif member.default is not None and type(member.default) is not object:
                schema["default"] = to_plain(member.default)
                with_own_default.add((member.name, key))
        rest = None if others is None else self.read(others)
        load_listed = _members_loader(shapes)

        def load(value: dict[str, Any]) -> Any:
            more = {k: rest.load_at(k, v) for k, v in value.items() if rest and k not in properties}
            listed = load_listed({k: v for k, v in value.items() if k in properties})
            for name, key in with_own_default:
                if key not in value:
                    listed.pop(name, None)
            return build(**more | listed)

        return TypedSchema(
            {
                "type": "object",
                "properties": properties,
                "required": required,
                "additionalProperties": rest.schema if rest else False,
            },
            load,
        )

    def read(self, hint: Any) -> TypedSchema:
        origin = typing.get_origin(hint) or hint
        arguments = typing.get_args(hint)
        if not isinstance(origin, abc.Hashable):
            raise ConfigError(f"{hint!r} is not a type. Write it as in list[str].")
        if hint in (Any, object, NO_DEFAULT):
            return TypedSchema({})
        if isinstance(hint, typing.TypeVar):
            return self._variable(hint)
        if origin is Annotated:
            return self._annotated(arguments[0], arguments[1:])
        if origin in (typing.Required, typing.NotRequired, typing.Final) and arguments:
            return self.read(arguments[0])
        if origin is Literal:
            return choice_shape(arguments)
        if origin in _UNIONS:
            return self._union(hint)
        if origin is tuple and arguments and arguments[-1] is not ...:
            return _fixed_tuple([self.read(argument) for argument in arguments])
        if origin in _COLLECTIONS:
            return _collection(self.read(arguments[0] if arguments else Any), _COLLECTIONS[origin])
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            return self._mapping(*(arguments or (str, Any)))
        if hasattr(hint, "__supertype__"):  # NewType.
            return self.read(hint.__supertype__)
        if hasattr(hint, "__value__"):  # The `type` statement.
            return self._named(hint, lambda: self.read(_aliased(hint)))
        if shape := scalar_shape(type(None) if hint is None else hint):
            return shape
        if is_pydantic(hint):
            return self._by_pydantic(hint)
        if is_record(hint):
            return self._named(
                hint, lambda: self.record(members_of(hint), typing.get_origin(hint) or hint)
            )
        if isinstance(hint, typing.ForwardRef):
            raise ConfigError(
                "a type alias that refers to itself must be defined with TypeAliasType or a "
                "`type` statement."
            )
        raise ConfigError(
            f"{getattr(hint, '__name__', hint)} has no JSON form. Use a JSON type, an enum, a "
            "dataclass, an attrs class, a TypedDict or a pydantic model."
        )

    def _variable(self, variable: Any) -> TypedSchema:
        """A type variable that was given no type."""
        options = []
        for constraint in variable.__constraints__:
            with contextlib.suppress(ConfigError):  # `AnyStr` can be text, though not bytes.
                self.read(constraint)
                options.append(constraint)
        if options:
            return self.read(typing.Union[tuple(options)])  # noqa: UP007
        bound = variable.__bound__
        has_form = bound is not None and (scalar_shape(bound) or is_record(bound))
        return self.read(bound if has_form else Any)

    def _annotated(self, inner: Any, extras: Sequence[Any]) -> TypedSchema:
        """A string describes the value, and a dict adds schema keywords."""
        theirs = [extra for extra in extras if is_pydantic(extra)]
        ours = [extra for extra in extras if not is_pydantic(extra)]
        if not theirs:
            return _with_keywords(self.read(inner), ours)
        is_tagged = any(getattr(extra, "discriminator", None) for extra in theirs)
        if is_tagged or not any(map(_is_ours, _parts(inner))):
            with contextlib.suppress(ConfigError):  # Below, it is read another way or refused.
                return _with_keywords(self._by_pydantic(Annotated[inner, *theirs]), ours)
        shape = _with_keywords(self.read(inner), theirs)
        checked = self._by_pydantic(pydantic_hints.loaded_by(shape, theirs))
        default = {key: checked.schema[key] for key in ("default",) if key in checked.schema}
        return _with_keywords(evolve(checked, schema=shape.schema | default), ours)

    def _by_pydantic(self, hint: Any) -> _PydanticShape:
        field = pydantic_hints.describe(hint)
        for name, definition in field.definitions.items():
            self._define(name, definition)
        load = pydantic_hints.value_loader(hint, field)
        return _PydanticShape(field.schema, load, hint, field.alias, field.has_default)

    def _union(self, hint: Any) -> TypedSchema:
        parts = list(_parts(hint))
        if sum(map(is_pydantic, parts)) > 1 and not any(map(_is_ours, parts)):
            with contextlib.suppress(ConfigError):
                return self._by_pydantic(hint)
        options = [self.read(argument) for argument in typing.get_args(hint)]

        def load(value: Any) -> Any:
            faults = []
            for option in sorted(options, key=lambda option: _unlisted(value, option.schema)):
                if is_valid({**option.schema, "$defs": self.definitions}, value):
                    try:
                        return option.load(value)
                    except (ValueError, ArithmeticError) as error:  # "soon" is no date.
                        faults.append(error)
            raise faults[0] if faults else ValueError("fits none of its types")

        return TypedSchema({"anyOf": [option.schema for option in options]}, load)

    def _mapping(self, key_hint: Any, item_hint: Any) -> TypedSchema:
        key = _as_key(self.read(key_hint))
        item = self.read(item_hint)
        schema: Schema = {"type": "object", "additionalProperties": item.schema or True}
        if not key.schema.keys() <= {"type", "format", "description"}:
            schema["propertyNames"] = key.schema
        return TypedSchema(
            schema, lambda value: {key.load_at(k, k): item.load_at(k, v) for k, v in value.items()}
        )

    def _named(self, hint: Any, read: Callable[[], TypedSchema]) -> TypedSchema:
        """Read a type that may contain itself, or be used in many places."""
        key = (typing.get_origin(hint) or hint, repr(typing.get_args(hint)))
        name = _name_of(hint)
        if key not in self._classes:
            self._classes[key] = None
            shape = read()
            is_large = len(json.dumps(shape.schema, default=str)) > _LARGEST_IN_PLACE
            if is_large or key in self._recursive:
                name = self._define(name, shape.schema, may_rename=key not in self._recursive)
            self._classes[key] = TypedSchema(reference_to(name), shape.load) if is_large else shape
        if (known := self._classes[key]) is not None:
            return known
        self._recursive.add(key)
        return TypedSchema(reference_to(name), lambda value: self._named(hint, read).load(value))

    def _define(self, name: str, schema: Schema, *, may_rename: bool = False) -> str:
        """Returns the name under which the schema is kept."""
        while self.definitions.setdefault(name, schema) != schema:
            if not may_rename:
                raise ConfigError(f"two different types are named {name}. Rename one.")
            name += "_"
        return name


def _members_loader(shapes: dict[str, TypedSchema]) -> Callable[[Any], dict[str, Any]]:
    hints = {name: it.hint for name, it in shapes.items() if isinstance(it, _PydanticShape)}
    if not any(typing.get_origin(hint) is Annotated for hint in hints.values()):
        return lambda value: {key: shapes[key].load_at(key, item) for key, item in value.items()}
    return pydantic_hints.fields_loader(
        {name: hints.get(name) or pydantic_hints.loaded_by(it) for name, it in shapes.items()}
    )


def _parts(hint: Any) -> Iterator[Any]:
    """The hint, and the types and metadata in its brackets."""
    yield hint
    if typing.get_origin(hint) is not Literal:
        for argument in typing.get_args(hint):
            yield from _parts(argument)


def _is_ours(part: Any) -> bool:
    """Whether pydantic would lose something of it: it ignores text, dicts and unknown keys."""
    if (typing.get_origin(part) or part) is abc.Iterable:  # It would give an iterator, not a list.
        return True
    return isinstance(part, str | abc.Mapping) or (is_record(part) and not is_pydantic(part))


def _unlisted(value: Any, schema: Schema) -> int:
    """How many of the value's keys a class with this schema would drop."""
    if not isinstance(value, dict) or "properties" not in schema:
        return 0
    return len(value.keys() - schema["properties"].keys())


def _name_of(hint: Any) -> str:
    own = getattr(hint, "__name__", None) or re.sub(r"\W+", "_", repr(hint))
    return "_".join([own, *map(_name_of, typing.get_args(hint))])


def _aliased(hint: Any) -> Any:
    """What an alias stands for."""
    alias = typing.get_origin(hint) or hint
    holder = types.SimpleNamespace(
        __annotations__={"value": alias.__value__}, __type_params__=alias.__type_params__
    )
    scope = getattr(sys.modules.get(alias.__module__), "__dict__", {}) | {alias.__name__: alias}
    return substituted(resolve_hints(holder, scope)["value"], bindings_of(hint))


def _collection(item: TypedSchema, build: type) -> TypedSchema:
    return TypedSchema(
        {"type": "array", "items": item.schema},
        lambda value: build(item.load_at(index, part) for index, part in enumerate(value)),
    )


def _fixed_tuple(items: list[TypedSchema]) -> TypedSchema:
    return TypedSchema(
        {
            "type": "array",
            "prefixItems": [item.schema for item in items],
            "minItems": len(items),
            "maxItems": len(items),
        },
        lambda value: tuple(items[index].load_at(index, part) for index, part in enumerate(value)),
    )


def _as_key(shape: TypedSchema) -> TypedSchema:
    """The shape as an object's key, which is always a string."""
    kind = shape.schema.get("type")
    if "enum" in shape.schema and kind != "string":
        values = {v if isinstance(v, str) else json.dumps(v): v for v in shape.schema["enum"]}
        return TypedSchema({"enum": list(values)}, lambda key: shape.load(values[key]))
    if kind == "boolean":
        return _as_key(choice_shape((True, False)))
    if kind == "integer":
        return TypedSchema({"pattern": "^-?[0-9]+$"}, lambda key: shape.load(int(key)))
    if kind == "number":
        return TypedSchema({}, lambda key: shape.load(float(key)))
    if kind in ("array", "object"):
        raise ConfigError("a dict's keys must be text, numbers or enums. Use a list of pairs.")
    return shape


def _with_keywords(shape: TypedSchema, extras: Iterable[Any]) -> TypedSchema:
    """The shape with the descriptions, keywords and bounds that the metadata holds."""
    schema = dict(shape.schema)
    kinds = [option.get("type") for option in schema.get("anyOf", [schema])]
    unit = "Items" if "array" in kinds else "Properties" if "object" in kinds else "Length"
    names = {**_BOUNDS, "min_length": f"min{unit}", "max_length": f"max{unit}"}
    names |= {"pattern": "pattern", "description": "description", "documentation": "description"}
    for extra in extras:
        if isinstance(extra, str):
            schema["description"] = extra
        elif isinstance(extra, abc.Mapping):
            schema.update(extra)
        elif type(extra).__name__ == "Predicate" and not is_pydantic(extra):
            raise ConfigError("a Predicate is checked by pydantic. Run: pip install pydantic")
        else:
            for part in (extra, *getattr(extra, "metadata", ())):
                found = {key: getattr(part, name, None) for name, key in names.items()}
                schema.update({key: value for key, value in found.items() if value is not None})
    return evolve(shape, schema=schema)
