"""Arguments written as XML elements.

An array or object is admitted in the forms that models like to write. A model that is refused the
form it had in mind writes `[]` instead, which is valid and wrong.
"""

import re
from collections.abc import Iterator
from typing import Any

from forge.protocol.grammar.literals import Literals
from forge.protocol.grammar.patterns import (
    SPACE,
    Pattern,
    Production,
    Repeat,
    choice,
    many,
    none_of,
    optional,
    series,
    text_without,
)
from forge.protocol.schema.loosening import Schema, options

_NAME = re.compile(r"[A-Za-z_][\w.-]{0,99}")
_NOT_CLOSING = choice(
    none_of("]"), series("]", none_of("]")), series("]]", many("]"), none_of("]>"))
)
_CDATA = Production("cdata", series("<![CDATA[", many(_NOT_CLOSING), Repeat("]", 2), ">"))


def arguments_element(schema: Schema, literals: Literals) -> Pattern:
    return series("<arguments>", _members("arguments", schema, literals), "</arguments>")


def _members(name: str, schema: Schema, literals: Literals) -> Pattern:
    """An object as a literal or, where its keys can be tags, as child elements."""
    literal = _padded(literals.value(schema))
    if schema.get("additionalProperties", True):
        # A regular grammar cannot pair up tags that it does not know.
        return choice(literal, series(SPACE, optional("<", none_of("/!"), _text(name))))
    children = []
    for key, value in schema["properties"].items():
        if _NAME.fullmatch(key):
            child = series(_element(key, value, literals), SPACE)
            children.append(child if key in schema["required"] else optional(child))
        elif key in schema["required"]:
            return literal
    return choice(literal, series(SPACE, *children))


def _element(name: str, schema: Schema, literals: Literals) -> Pattern:
    if {"type": "string"} in options(schema):
        inside = _text(name)  # This holds every other form too.
    else:
        inside = choice(*(_content(name, option, literals) for option in options(schema)))
    return Production("element", series(f"<{name}>", inside, f"</{name}>"))


def _content(name: str, schema: Schema, literals: Literals) -> Pattern:
    if "enum" in schema:
        return choice(*(_constant(value, literals) for value in schema["enum"]))
    if schema["type"] == "object":
        return _members(name, schema, literals)
    literal = _padded(literals.value(schema))
    return (
        choice(literal, *_items(name, schema, literals)) if schema["type"] == "array" else literal
    )


def _items(name: str, schema: Schema, literals: Literals) -> Iterator[Pattern]:
    """An array without brackets: `<item>` elements, or a lone value.

    Not a lone number, though: a model that set out to write "1, 2" would be stopped at the 1.
    """
    items = schema.get("items", {"type": "string"})
    yield series(SPACE, Repeat(series(_element("item", items, literals), SPACE), 1))
    for option in options(items):
        if option == {"type": "string"}:
            yield series(SPACE, none_of("[< \t\n"), _text(name))
        elif option.get("type") == "object":
            yield _padded(literals.value(option))
        else:
            words = [word for word in option.get("enum", ()) if isinstance(word, str)]
            yield from filter(_NAME.fullmatch, words)


def _constant(value: Any, literals: Literals) -> Pattern:
    if not isinstance(value, str):
        return literals.value({"enum": [value]})
    return choice(value, series("<![CDATA[", value.replace("]]>", "]]]]><![CDATA[>"), "]]>"))


def _text(name: str) -> Pattern:
    """Raw text and CDATA sections, in which alone the element's closing tag may appear."""
    return Production("text", text_without(f"</{name}>", "<![CDATA[", admitting=_CDATA))


def _padded(pattern: Pattern) -> Pattern:
    return series(SPACE, pattern, SPACE)
