"""The strings and numbers of a call, and what their names say that they hold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import frozen

from forge.messages import ToolCall, ToolSpec
from forge.model.coaching.words import words_of
from forge.protocol.schema.references import inline_references

# What an argument holds, by the last word of its name.
ID = {"id", "ids", "uuid", "guid", "ref", "reference", "sku", "iban", "isbn", "serial"}
CHOSEN = {"seat", "room"}  # By the user, so there is nothing to look up.
ID_IF_SHORT = {"code", "number", "no", "account", "ticket", "order", "invoice", *CHOSEN}
ADDRESS = {"email", "emails", "address", "addresses", "recipient", "recipients", "cc", "bcc"}
DATE = {"date", "dates", "day", "due", "deadline", "time", "datetime", "when"}
AMOUNT = {"amount", "price", "cost", "total", "sum", "fee", "quantity", "qty", "cents", "tip"}
COUNT = {"quantity", "qty", "count", "units", "copies", "number"}
UNITS = {
    *("cents", "pence", "ms", "milliseconds", "seconds", "minutes", "hours", "days", "weeks"),
    *("months", "duration", "grams", "kg", "ml", "meters", "metres", "km", "bytes", "kb", "mb"),
}
FREE_TEXT = {
    *("text", "message", "body", "content", "subject", "title", "note", "notes", "comment"),
    *("description", "reason", "summary", "query", "command", "path", "string", "patch", "task"),
    *("filename", "file", "question", "pattern", "label", "password", "sql", "expression"),
}
# The model turns the user's wish into one of these: "red" into #FF0000, or "loud" into 80.
SETTING = {
    *("color", "colour", "format", "encoding", "algorithm", "paper", "size", "type", "branch"),
    *("volume", "brightness", "rating", "priority", "line", "latitude", "longitude", "lat", "lon"),
}


@frozen
class Value:
    """One string or number of a call. `name` is the nearest key above it."""

    name: str
    value: str | float
    schema: Mapping[str, Any]
    is_required: bool

    @property
    def kind(self) -> str:
        """The last word of the name."""
        return (words_of(self.name) or [""])[-1]


def values_of(call: ToolCall, tool: ToolSpec) -> Iterator[Value]:
    """The strings and numbers, but for those that the schema itself offers."""
    return _values("", call.arguments, [inline_references(tool.parameters)], is_required=True)


def _values(name: str, value: Any, schemas: list[Any], *, is_required: bool) -> Iterator[Value]:
    forms = list(_forms(schemas))
    if any(_offers(form, value) for form in forms):
        return
    if isinstance(value, dict):
        properties = [_keyword(form, "properties", dict) for form in forms]
        required = [key for form in forms for key in _keyword(form, "required", list)]
        for key, item in value.items():
            parts = [each.get(key) for each in properties]
            yield from _values(key, item, parts, is_required=is_required and key in required)
    elif isinstance(value, list):
        parts = [form.get("items") for form in forms]
        for item in value:
            yield from _values(name, item, parts, is_required=is_required)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        merged = {key: part for form in forms for key, part in form.items()}
        yield Value(name, value, merged, is_required)


def _forms(schemas: list[Any]) -> Iterator[Mapping[str, Any]]:
    """The schemas, each followed by its alternatives."""
    for schema in schemas:
        if isinstance(schema, Mapping):
            yield schema
            for keyword in ("anyOf", "oneOf", "allOf"):
                yield from _forms(_keyword(schema, keyword, list))


def _offers(schema: Mapping[str, Any], value: Any) -> bool:
    fixed = [schema[keyword] for keyword in ("const", "default") if keyword in schema]
    return value in fixed or value in _keyword(schema, "enum", list)


def _keyword(schema: Mapping[str, Any], keyword: str, kind: type) -> Any:
    """The keyword's list or dict. It is empty if the schema has none, or a malformed one."""
    value = schema.get(keyword)
    return kind(value) if isinstance(value, kind) else kind()
