"""Hints that hold pydantic's types or metadata. pydantic gives their schema and checks them.

pydantic is imported only for such a hint, and by then the program has already imported it.
"""

from __future__ import annotations

import contextlib
import json
import typing
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from typing import Annotated, Any, NotRequired

from attrs import frozen

from forge.errors import ConfigError
from forge.protocol.schema.definitions import gather, name_in
from forge.protocol.schema.subschemas import Schema
from forge.protocol.schema.validation import quoted
from forge.tools.shapes import TypedSchema, UnfitValue

_FAULTS_SHOWN = 5


@frozen
class PydanticField:
    """A hint as a field. `alias` is the name that it is given under, if not its own."""

    schema: Schema
    definitions: dict[str, Schema]
    alias: str | None
    has_default: bool


def is_pydantic(thing: Any) -> bool:
    """Whether a type, or a piece of `Annotated` metadata, is one that pydantic should handle."""
    kind = typing.get_origin(thing) or thing
    kind = kind if isinstance(kind, type) else type(kind)
    package = kind.__module__.partition(".")[0]
    if package == "annotated_types":
        return find_spec("pydantic") is not None
    if package in ("pydantic", "pydantic_core"):
        return True
    marks = ("__get_pydantic_core_schema__", "__pydantic_fields__", "__pydantic_config__")
    if any(hasattr(kind, mark) for mark in marks):
        return True
    # A plain dataclass with `= Field(...)` or a `@field_validator`.
    return any(type(it).__module__.startswith("pydantic.") for it in vars(kind).values())


def loaded_by(shape: TypedSchema, metadata: Iterable[Any] = ()) -> Any:
    """A hint with which pydantic leaves the loading to `shape`, and applies the metadata."""
    from pydantic import AfterValidator

    return Annotated[Any, AfterValidator(lambda value: shape.load(value)), *metadata]


def describe(hint: Any) -> PydanticField:
    """Raises `ConfigError` if pydantic has no JSON form for the hint."""
    import pydantic

    try:
        whole = _adapter({"value": hint}).json_schema()
    except (pydantic.PydanticUserError, NameError, TypeError) as error:
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise ConfigError(f"pydantic has no JSON form for it: {reason}.") from None
    if len(whole["properties"]) != 1:
        raise ConfigError("pydantic leaves it out of the schema, so no model could give it.")
    [(key, schema)] = whole["properties"].items()
    schema.pop("title", None)
    definitions = whole.get("$defs", {})
    if "$ref" in schema:
        schema = definitions[name_in(schema.pop("$ref"))] | schema
    schema, _ = gather({**schema, "$defs": definitions})
    return PydanticField(
        schema,
        definitions=schema.pop("$defs", {}),
        alias=None if key == "value" else key,
        has_default=key not in whole.get("required", ()),
    )


def fields_loader(hints: Mapping[str, Any]) -> Callable[[Any], dict[str, Any]]:
    """Loads an object's members together, so that a validator can see those before its own."""
    import pydantic

    adapter = _adapter({name: NotRequired[hint] for name, hint in hints.items()})

    def load(value: Any) -> dict[str, Any]:
        try:
            # As JSON, or a strict model would refuse a date or an enum's value.
            loaded: dict[str, Any] = adapter.validate_json(json.dumps(value))
        except pydantic.ValidationError as error:
            faults = [fault for found in error.errors() for fault in _faults(found).faults]
            raise UnfitValue(faults[:_FAULTS_SHOWN]) from None
        return loaded

    return load


def value_loader(hint: Any, field: PydanticField) -> Callable[[Any], Any]:
    load_fields = fields_loader({"value": hint})

    def load(value: Any) -> Any:
        try:
            return load_fields({field.alias or "value": value})["value"]
        except UnfitValue as error:
            raise UnfitValue((place[1:], why) for place, why in error.faults) from None

    return load


def _adapter(hints: Mapping[str, Any]) -> Any:
    """Defaults and aliases count only in a field, and a TypedDict's fields can have any name."""
    import pydantic
    import typing_extensions
    from pydantic_core import SchemaError

    typed_dict: Any = typing_extensions.TypedDict
    arguments = typed_dict("ToolArguments", dict(hints))
    with contextlib.suppress(SchemaError):
        return pydantic.TypeAdapter(arguments)
    # Its own engine has no look-around. `re` has no time limit, but the schema is checked first.
    arguments.__pydantic_config__ = pydantic.ConfigDict(regex_engine="python-re")
    try:
        return pydantic.TypeAdapter(arguments)
    except SchemaError as error:
        reason = str(error).splitlines()[-1].strip().removeprefix("SchemaError: ")
        raise ConfigError(f"pydantic cannot check it: {reason}.") from None


def _faults(found: Any) -> UnfitValue:
    """One of pydantic's errors, without its links and its codes."""
    place = found["loc"]
    cause = found.get("ctx", {}).get("error")
    if isinstance(cause, UnfitValue):
        return UnfitValue(((*place, *inner), why) for inner, why in cause.faults)
    if isinstance(cause, Exception):
        return UnfitValue([(place, str(cause))])
    return UnfitValue([(place, f"{found['msg']}; got {quoted(found['input'])}")])
