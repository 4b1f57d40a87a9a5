"""Giving arguments the types that their schema asks for. Validation reports what does not fit."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from forge.protocol.limits import DEFAULT_LIMITS
from forge.protocol.reading.cursor import Markup, TooDeep, Word
from forge.protocol.reading.elements import children
from forge.protocol.reading.literals import parse_literal
from forge.protocol.regexes import regex
from forge.protocol.schema.references import inline_references
from forge.protocol.schema.validation import is_valid

Schema = Mapping[str, Any]

_UNFIT: Any = object()
_KEYWORDS = {"true": True, "false": False, "null": None, "none": None}
_MOST_DIGITS = 300  # Any such integer also fits a float, which validation may turn it into.
_INTEGER = regex(rf"([-+]?[0-9]{{1,{_MOST_DIGITS}}})(\.0+)?")
_NUMBER = regex(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_SURROGATE = regex("[\ud800-\udfff]")
_IMPLIED = {"properties": "object", "items": "array"}
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
}


def encodable(text: str) -> str:
    """The text with surrogate pairs joined, and lone halves replaced."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def evident_value(text: str, max_depth: int = DEFAULT_LIMITS.max_depth) -> Any:
    """What text between tags stands for where the schema allows several types, or says nothing."""
    stripped = text.strip()
    if stripped.startswith(("[", "{")):
        value = parse_literal(stripped, max_depth)
        return text if value is None else value
    value = _scalar(stripped)
    return value if value is not _UNFIT and json.dumps(value) == stripped else text


class Coercion:
    """`from_tags` and `finish` are applied to each string: the first if tags held it."""

    def __init__(
        self,
        max_depth: int,
        finish: Callable[[str], str] = str,
        from_tags: Callable[[str], str] = str,
    ) -> None:
        self._max_depth = max_depth
        self._finish = finish
        self._from_tags = from_tags

    def arguments(self, arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
        return self._object(arguments, inline_references(schema), 1)

    def _convert(self, value: Any, schema: Any, depth: int) -> Any:
        options = list(_options(schema))
        if len(options) > 1:
            kind = _type_of(self._evident(value))
            kinds = (kind, "any", "number" if kind == "integer" else kind)
            options.sort(key=lambda option: (option[0] not in kinds, option[0] == "array"))
        first = _UNFIT
        for kind, option in options:
            converted = self._as(kind, value, option, depth)
            if converted is not _UNFIT and (len(options) == 1 or is_valid(option, converted)):
                return converted
            first = converted if first is _UNFIT else first
        return self._untyped(value, depth) if first is _UNFIT else first

    def _as(self, kind: str, value: Any, schema: Schema, depth: int) -> Any:
        if kind == "any":
            return self._untyped(value, depth)
        if kind == "string":
            if isinstance(value, Word) and _scalar(value) is None:
                return _UNFIT
            if isinstance(value, str):
                return self._string(value)
            is_scalar = isinstance(value, int | float) and _is_sound(value)
            return json.dumps(value) if is_scalar else _UNFIT
        if kind == "array":
            items = self._items(value, schema)
            return _UNFIT if items is None else self._array(items, schema, depth + 1)
        if kind == "object":
            members = self._members(value) if isinstance(value, str) else value
            return self._object(members, schema, depth + 1) if type(members) is dict else _UNFIT
        if isinstance(value, str):
            stripped = value.strip()
            quoted = len(stripped) > 2 and stripped[0] == stripped[-1] and stripped[0] in "\"'"
            whole = _INTEGER.fullmatch(stripped) if kind == "integer" else None
            value = int(whole[1]) if whole else _scalar(stripped[1:-1] if quoted else stripped)
        if kind == "integer" and isinstance(value, float) and value.is_integer():
            value = int(value)
        fits = _type_of(value) == kind or (kind, _type_of(value)) == ("number", "integer")
        return value if fits and _is_sound(value) else _UNFIT

    def _untyped(self, value: Any, depth: int) -> Any:
        value = self._evident(value)
        if isinstance(value, dict):
            return self._object(value, {}, depth + 1)
        if isinstance(value, list):
            return self._array(value, {}, depth + 1)
        if isinstance(value, str):
            return self._string(value)
        if _is_sound(value):
            return value
        return json.dumps(value) if isinstance(value, float) else "a number too long to read"

    def _evident(self, value: Any) -> Any:
        if isinstance(value, Markup):
            return self._tagged(evident_value(value, self._max_depth), value)
        if isinstance(value, Word) and (scalar := _scalar(value)) is not _UNFIT:
            return scalar
        return value

    def _string(self, value: str) -> str:
        text = self._from_tags(value) if isinstance(value, Markup) else value
        return encodable(self._finish(str(text)))

    def _tagged(self, value: Any, source: str) -> Any:
        """The value; but a literal between tags is read again if it has entities to decode."""
        if isinstance(source, Markup) and "&" in source and not isinstance(value, str):
            return parse_literal(self._from_tags(source), self._max_depth) or value
        return value

    def _literal(self, text: str) -> Any:
        return self._tagged(parse_literal(text, self._max_depth), text)

    def _items(self, value: Any, schema: Schema) -> list[Any] | None:
        if isinstance(value, list):
            return value
        if _is_null(value):
            return None
        if not isinstance(value, str):
            return [value]
        if not value.strip():
            return []
        start = value.lstrip()[0]
        if start in "[(" and isinstance(items := self._literal(value), list):
            return items
        if start == "<" and (elements := children(value)):
            fields = {name for _, it in _options(schema.get("items")) for name in _properties(it)}
            if not all(name in fields for name, _ in elements):
                return [item for _, item in elements]
        return None if start == "[" else [value]

    def _members(self, text: str) -> Any:
        if not text.strip():
            return {}
        if not (elements := children(text)):
            return self._literal(text)
        grouped: dict[str, list[str]] = {}
        for name, value in elements:
            grouped.setdefault(name, []).append(value)
        return {name: group[0] if len(group) == 1 else group for name, group in grouped.items()}

    def _array(self, items: list[Any], schema: Schema, depth: int) -> list[Any]:
        if depth > self._max_depth:
            raise TooDeep(self._max_depth)
        rest = schema.get("items")
        leading = rest if isinstance(rest, list) else schema.get("prefixItems", ())
        return [
            self._convert(item, leading[index] if index < len(leading) else rest, depth)
            for index, item in enumerate(items)
        ]

    def _object(self, members: dict[str, Any], schema: Schema, depth: int) -> dict[str, Any]:
        if depth > self._max_depth:
            raise TooDeep(self._max_depth)
        declared = _properties(schema)
        result = {}
        for name, value in members.items():
            own = declared.get(name, schema.get("additionalProperties"))
            optional = name in declared and name not in schema.get("required", ())
            if not (optional and _means_absent(value, own)):
                result[self._string(str(name))] = self._convert(value, own, depth)
        return result


def _options(schema: Any) -> Iterator[tuple[str, Schema]]:
    """Each type that the schema allows, with the part of the schema that applies to it."""
    if not isinstance(schema, Mapping):
        return
    if branches := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        shared = {k: v for k, v in schema.items() if k not in ("anyOf", "oneOf", "allOf")}
        if "properties" not in shared:
            for branch in branches:
                merged = {**shared, **branch} if isinstance(branch, Mapping) else shared
                yield from list(_options(merged)) or [("any", merged)]
            return
    kinds = schema.get("type")
    if kinds is None:
        listed = [schema["const"]] if "const" in schema else schema.get("enum", ())
        implied = [kind for key, kind in _IMPLIED.items() if key in schema]
        kinds = list(dict.fromkeys([*map(_type_of, listed), *implied]))
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield kind, schema


def _properties(schema: Schema) -> Schema:
    declared = dict(schema.get("properties", {}))
    for part in schema.get("allOf", ()):
        declared.update(_properties(part) if isinstance(part, Mapping) else {})
    return declared


def _means_absent(value: Any, schema: Any) -> bool:
    """Models fill an optional argument that they do not want with null or with nothing."""
    is_blank = isinstance(value, str) and not value.strip()
    if not (is_blank or _is_null(value)):
        return False
    options = list(_options(schema))
    if is_blank and options and all(value not in it.get("enum", [value]) for _, it in options):
        return True
    kinds = {kind for kind, _ in options}
    if not kinds or "any" in kinds or ("null" in kinds and not is_blank):
        return False
    return "string" not in kinds or value is None or isinstance(value, Word)


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Word | Markup) and value.strip() in ("null", "None"))


def _type_of(value: Any) -> str:
    return _TYPES.get(type(value), "string")


def _scalar(text: str) -> Any:
    if len(text) > 2 * _MOST_DIGITS:
        return _UNFIT
    if (whole := _INTEGER.fullmatch(text)) and not whole[2]:
        return int(text)
    if _NUMBER.fullmatch(text) and not text.lstrip("+-").isdigit():
        return float(text) if math.isfinite(float(text)) else _UNFIT
    return _KEYWORDS.get(text.lower(), _UNFIT)


def _is_sound(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, int) or value.bit_length() < 1000
