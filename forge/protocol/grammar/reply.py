"""A whole reply: reasoning, then prose, then calls."""

import json
from collections.abc import Mapping

from forge.messages import LOOP_BREAKING
from forge.protocol.grammar.elements import arguments_element
from forge.protocol.grammar.literals import COLON, COMMA, Literals
from forge.protocol.grammar.patterns import (
    SPACE,
    Chars,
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
from forge.protocol.schema.loosening import Schema
from forge.protocol.style import Style

LONGEST_THOUGHT = 300

_THINKING = Production("thinking", series("<think>", text_without("</think>"), "</think>"))
# A thought can compare numbers, but cannot open a tag, a fence or a JSON value.
_IN_THOUGHT = Production("letter", choice(none_of("<\r\n"), series("<", Chars(" =0123456789"))))
_THOUGHT = series(none_of("<{[` \t\r\n"), Repeat(_IN_THOUGHT, 0, LONGEST_THOUGHT - 1))
_NO_CALL = Production("prose", text_without("<tool>"))
_PROSE = series(_NO_CALL, many("`<tool>`", _NO_CALL))


def reply_pattern(tools: Mapping[str, Schema], style: Style, allow_text: bool) -> Production:
    """`tools` holds the loosened schema of each tool's arguments, by the tool's name."""
    ordinary = _any_call({n: s for n, s in tools.items() if n not in LOOP_BREAKING}, style)
    last = _any_call({n: s for n, s in tools.items() if n in LOOP_BREAKING}, style)
    # Nothing follows a call that ends the turn, or a small model would write it again and again.
    several = ordinary and series(Repeat(ordinary, 1), optional(last))
    calls = choice(*filter(None, (several, last)))
    if allow_text:
        rest = series(_PROSE, optional(calls))
    else:
        rest = series(series(_THOUGHT, SPACE) if style.thought else "", calls)
    return Production("reply", series(SPACE, optional(_THINKING, SPACE), rest))


def _any_call(tools: Mapping[str, Schema], style: Style) -> Pattern:
    if not tools:
        return ""
    # What all tools begin with is written once, so that llama.cpp follows one path through it.
    literals = Literals(python=style.form == "xml")
    write = _xml_rest if style.form == "xml" else _json_rest
    rest = choice(
        *(Production("tool", write(name, schema, literals)) for name, schema in tools.items())
    )
    start = "<tool_name>" if style.form == "xml" else series("{", SPACE, '"tool_name"', COLON)
    return Production("call", series("<tool>", SPACE, start, rest, SPACE, "</tool>", SPACE))


def _xml_rest(name: str, schema: Schema, literals: Literals) -> Pattern:
    return series(f"{name}</tool_name>", SPACE, arguments_element(schema, literals))


def _json_rest(name: str, schema: Schema, literals: Literals) -> Pattern:
    quoted = json.dumps(name, ensure_ascii=False)
    return series(quoted, COMMA, '"arguments"', COLON, literals.value(schema), SPACE, "}")
