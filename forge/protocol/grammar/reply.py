"""A whole reply: reasoning, then prose, then calls."""

import json
from collections.abc import Mapping

from forge.protocol.grammar.elements import arguments_element, has_tags
from forge.protocol.grammar.literals import COLON, COMMA, Literals
from forge.protocol.grammar.patterns import (
    SPACE,
    Chars,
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
from forge.protocol.loosening import Schema
from forge.protocol.style import Style

LONGEST_THOUGHT = 300

_THINKING = Rule("thinking", series("<think>", text_without("</think>"), "</think>"))
# A thought can compare numbers, but cannot open a tag, a fence or a JSON value.
_IN_THOUGHT = Rule("letter", choice(none_of("<\r\n"), series("<", Chars(" =0123456789"))))
_THOUGHT = series(none_of("<{[` \t\r\n"), Repeat(_IN_THOUGHT, 0, LONGEST_THOUGHT - 1))
_NO_CALL = Rule("prose", text_without("<tool>"))
_PROSE = series(_NO_CALL, many("`<tool>`", _NO_CALL))


def reply_pattern(tools: Mapping[str, Schema], style: Style, allow_text: bool) -> Rule:
    """`tools` holds the loosened schema of each tool's arguments, by the tool's name."""
    call = Rule("call", series("<tool>", SPACE, _any_call(tools, style), SPACE, "</tool>", SPACE))
    if allow_text:
        rest = series(_PROSE, many(call))
    else:
        rest = series(series(_THOUGHT, SPACE) if style.thought else "", Repeat(call, 1))
    return Rule("reply", series(SPACE, optional(_THINKING, SPACE), rest))


def _any_call(tools: Mapping[str, Schema], style: Style) -> Pattern:
    # What all tools begin with is written once, so that llama.cpp follows one path through it.
    strict, lenient = Literals(python=False), Literals(python=True)
    as_xml, as_json = [], []
    for name, schema in tools.items():
        if style.form == "xml" and has_tags(schema):
            arguments = arguments_element(schema, lenient)
            as_xml.append(Rule("tool", series(f"{name}</tool_name>", SPACE, arguments)))
        else:
            start = series(json.dumps(name, ensure_ascii=False), COMMA, '"arguments"', COLON)
            as_json.append(Rule("tool", series(start, strict.value(schema))))
    forms = [series("<tool_name>", choice(*as_xml))] if as_xml else []
    if as_json:
        forms.append(series("{", SPACE, '"tool_name"', COLON, choice(*as_json), SPACE, "}"))
    return choice(*forms)
