"""Giving arguments the types that their schema asks for. Validation reports what does not fit."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

from forge._support.regexes import regex
from forge.protocol.limits import DEFAULT_LIMITS
from forge.protocol.reading.cursor import Markup, TooDeep, Word
from forge.protocol.reading.elements import children
from forge.protocol.reading.literals import parse_literal
from forge.protocol.schema.checking import Check
from forge.protocol.schema.combining import alternatives, mentioned_properties, types_of
from forge.protocol.schema.variants import standardised

Schema = Mapping[str, Any]
_Option = tuple[str, dict[str, Any]]
"""A type that a schema allows, with the part of the schema that applies to it."""

_UNFIT: Any = object()
_KEYWORDS = {"true": True, "false": False, "null": None, "none": None}
_MOST_DIGITS = 300  # Any such integer also fits a float, which validation may turn it into.
_INTEGER = regex(rf"([-+]?[0-9]{{1,{_MOST_DIGITS}}})(\.0+)?")
_NUMBER = regex(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?")
_SURROGATE = regex("[\ud800-\udfff]")
_IMPLIED = {"properties": "object", "items": "array", "prefixItems": "array"}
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
    """Converts one call's arguments.

    `from_tags` and `finish` are applied to each string: the first if tags held it.
    """

    def __init__(
        self,
        schema: Schema,
        max_depth: int,
        finish: Callable[[str], str] = str,
        from_tags: Callable[[str], str] = str,
    ) -> None:
        self._root = standardised(schema)
        self._check = Check(self._root)
        self._max_depth = max_depth
        self._finish = finish
        self._from_tags = from_tags
        # By ids. Each entry holds what its key stands for, so that the ids are not used again.
        self._known_options: dict[int, tuple[list[_Option], Any]] = {}
        self._converted: dict[tuple[Any, ...], tuple[Any, Any]] = {}

    def arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        found = alternatives(self._root, self._check.definitions)
        options = [("object", one) for one in found if "object" in (types_of(one) or ["object"])]
        self._known_options[id(self._root)] = (options, self._root)
        converted: dict[str, Any] = self._convert(arguments, self._root, 0)
        return converted

    def _options(self, schema: Any) -> list[_Option]:
        if not isinstance(schema, dict):
            return []
        if id(schema) not in self._known_options:
            found = alternatives(schema, self._check.definitions)
            options = [(kind, one) for one in found for kind in _kinds(one)]
            self._known_options[id(schema)] = (options, schema)
        return self._known_options[id(schema)][0]

    def _convert(self, value: Any, schema: Any, depth: int) -> Any:
        options = self._options(schema)
        if len(options) > 1:
            # Each branch of a recursive union comes to the same values again.
            key = (id(schema), depth, type(value), value if isinstance(value, str) else id(value))
            if key not in self._converted:
                self._converted[key] = (self._choose(value, schema, depth), value)
            return self._converted[key][0]
        converted = self._as(options[0][0], value, options[0][1], depth) if options else _UNFIT
        return self._untyped(value, depth) if converted is _UNFIT else converted

    def _choose(self, value: Any, schema: Any, depth: int) -> Any:
        """The value as the first option that makes it valid. One that is valid keeps its shape."""
        evident = self._evident(value)
        written = _UNFIT
        if isinstance(evident, dict | list) and not _holds_markup(evident):
            written = self._untyped(value, depth)
            written = written if self._check.passes(written, schema) else _UNFIT
        invalid = []
        for kind, option in sorted(self._options(schema), key=lambda it: _rank(it, evident)):
            converted = self._as(kind, value, option, depth)
            if converted is _UNFIT:
                continue
            if written is not _UNFIT:
                return converted if converted == written else written
            if self._check.passes(converted, schema):
                return converted
            invalid.append((_has_other_tag(converted, option), converted))
        return min(invalid, key=lambda it: it[0])[1] if invalid else self._untyped(value, depth)

    def _as(self, kind: str, value: Any, schema: dict[str, Any], depth: int) -> Any:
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
        if isinstance(value, dict | list):
            key = (depth, id(value))
            if key not in self._converted:  # The same copy each time, so it is checked only once.
                convert: Any = self._object if isinstance(value, dict) else self._array
                self._converted[key] = (convert(value, {}, depth + 1), value)
            return self._converted[key][0]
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
            fields = mentioned_properties(schema.get("items"), self._check.definitions)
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
        leading = schema.get("prefixItems", ())
        return [
            self._convert(item, leading[index] if index < len(leading) else rest, depth)
            for index, item in enumerate(items)
        ]

    def _object(
        self, members: dict[str, Any], schema: dict[str, Any], depth: int
    ) -> dict[str, Any]:
        if depth > self._max_depth:
            raise TooDeep(self._max_depth)
        declared = schema.get("properties", {})
        result = {}
        for name, value in members.items():
            own = declared[name] if name in declared else self._unlisted(str(name), value, schema)
            optional = name in declared and name not in schema.get("required", ())
            if not (optional and _means_absent(value, self._options(own))):
                result[self._string(str(name))] = self._convert(value, own, depth)
        return result

    def _unlisted(self, name: str, value: Any, schema: dict[str, Any]) -> Any:
        """The schema of a property that `properties` does not list, if it has one."""
        if rules := self._check.rules_by_pattern(name, schema):
            return rules[0]
        if "additionalProperties" in schema or not isinstance(value, Markup):
            return schema.get("additionalProperties")
        # Text between tags has no type of its own, so one that a condition gives it will do.
        possible = mentioned_properties(schema, self._check.definitions).get(name)
        return {"anyOf": possible} if possible else None


def _kinds(schema: Schema) -> list[str]:
    """Without `type`, keywords such as `items` suggest one, but any other is valid too."""
    if named := types_of(schema):
        return named
    if listed := [schema["const"]] if "const" in schema else schema.get("enum"):
        return list(dict.fromkeys(map(_type_of, listed)))
    return [*dict.fromkeys(kind for key, kind in _IMPLIED.items() if key in schema), "any"]


def _rank(option: _Option, value: Any) -> tuple[bool, bool]:
    """Options of the value's own type come first, and an array of one last."""
    kind, schema = option
    own = {_type_of(value), "any"}
    if "integer" in own or (isinstance(value, float) and value.is_integer()):
        own |= {"integer", "number"}
    if isinstance(value, Markup) and "type" not in schema and children(value):
        own |= {"object", "array"}
    return kind not in own, kind == "array" and kind not in own


def _holds_markup(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_markup, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Markup)


def _has_other_tag(value: Any, schema: Schema) -> bool:
    """Whether a property with a fixed value, such as `kind`, says that another option is meant."""
    return isinstance(value, dict) and any(
        isinstance(rule, dict) and name in value and value[name] != rule.get("const", value[name])
        for name, rule in schema.get("properties", {}).items()
    )


def _means_absent(value: Any, options: list[_Option]) -> bool:
    """Models fill an optional argument that they do not want with null or with nothing."""
    is_blank = isinstance(value, str) and not value.strip()
    if not (is_blank or _is_null(value)):
        return False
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
