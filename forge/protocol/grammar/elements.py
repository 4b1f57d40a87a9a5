"""Arguments written as XML elements.

An array or object is admitted in every form that the parser reads. A model that is refused the
form it had in mind writes `[]` instead, which is valid and wrong.
"""

import re
from typing import Any

from forge.protocol.grammar.literals import COMMA, Literals
from forge.protocol.grammar.patterns import (
    SPACE,
    Pattern,
    Repeat,
    Rule,
    choice,
    many,
    none_of,
    optional,
    series,
    text_without,
)
from forge.protocol.loosening import Schema, options

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,99}")
_NOT_CLOSING = choice(
    none_of("]"), series("]", none_of("]")), series("]]", many("]"), none_of("]>"))
)
_CDATA = Rule("cdata", series("<![CDATA[", many(_NOT_CLOSING), Repeat("]", 2), ">"))


def has_tags(schema: Schema) -> bool:
    """Whether every listed key of this object can be the name of an element."""
    return all(_NAME.fullmatch(name) for name in schema.get("properties", ()))


def arguments_element(schema: Schema, literals: Literals) -> Pattern:
    if schema.get("additionalProperties", True):
        inside = _text("arguments")  # A regular grammar cannot pair up tags that it does not know.
    else:
        inside = _children(schema, literals)
    return series("<arguments>", inside, "</arguments>")


def _children(schema: Schema, literals: Literals) -> Pattern:
    children = []
    for name, value in schema["properties"].items():
        child = series(_element(name, value, literals), SPACE)
        children.append(child if name in schema["required"] else optional(child))
    return series(SPACE, *children)


def _element(name: str, schema: Schema, literals: Literals) -> Pattern:
    if {"type": "string"} in options(schema):
        inside = _text(name)  # This holds every other form too.
    else:
        inside = choice(*(_content(name, option, literals) for option in options(schema)))
    return Rule("element", series(f"<{name}>", inside, f"</{name}>"))


def _content(name: str, schema: Schema, literals: Literals) -> Pattern:
    if "enum" in schema:
        return choice(*(_constant(value, literals) for value in schema["enum"]))
    literal = literals.value(schema)
    if schema["type"] == "array":
        return choice(_padded(literal), _in_cdata(literal), _items(name, schema, literals))
    if schema["type"] != "object":
        return _padded(literal)
    if has_tags(schema) and not schema.get("additionalProperties", True):
        children = _children(schema, literals)
    else:
        children = series(SPACE, optional("<", none_of("/!"), _text(name)))
    return choice(_padded(literal), _in_cdata(literal), children)


def _items(name: str, schema: Schema, literals: Literals) -> Pattern:
    """An array without its brackets: `<item>` elements, or what would stand between them."""
    items = schema.get("items", {"type": "string"})
    elements = series(SPACE, many(_element("item", items, literals), SPACE))
    if {"type": "string"} in options(items):
        return choice(elements, series(SPACE, none_of("[< \t\n"), _text(name)))
    words = [
        value
        for option in options(items)
        for value in option.get("enum", ())
        if isinstance(value, str) and "<" not in value
    ]
    item = literals.value(items)
    return choice(elements, _padded(series(item, many(COMMA, item))), *words)


def _constant(value: Any, literals: Literals) -> Pattern:
    if not isinstance(value, str):
        literal = literals.value({"enum": [value]})
        return choice(literal, _in_cdata(literal)) if isinstance(value, list | dict) else literal
    return choice(value, _in_cdata(value.replace("]]>", "]]]]><![CDATA[>")))


def _text(name: str) -> Pattern:
    """Raw text and CDATA sections, in which alone the element's closing tag may appear."""
    return Rule("text", text_without(f"</{name}>", "<![CDATA[", admitting=_CDATA))


def _padded(pattern: Pattern) -> Pattern:
    return series(SPACE, pattern, SPACE)


def _in_cdata(pattern: Pattern) -> Pattern:
    return series("<![CDATA[", pattern, "]]>")
