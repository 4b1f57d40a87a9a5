import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from forge.messages import ToolCall, ToolSpec
from forge.protocol.catalog import Catalog
from forge.protocol.parser import ReplyParser
from forge.protocol.render import render_reply
from forge.protocol.style import Style
from tests.protocol.reading import texts

XML, JSON = Style(form="xml"), Style(form="json")
BARE = Style(form="json", constraint="json_schema", thought=True)
READ = ToolCall("read_file", {"path": "é.py", "start_line": 2})
OBJECT = '{"tool_name":"read_file","arguments":{"path":"é.py","start_line":2}}'

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
names = st.sampled_from(["a", "b", "name", "tool", "arguments", "function", "f", "input", "item"])
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: schema_of(v) for k, v in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "prefixItems": [schema_of(item) for item in value]}
    return {"type": TYPES[type(value)]}


@pytest.mark.parametrize("style", [XML, JSON, BARE], ids=["xml", "json", "bare"])
@given(st.dictionaries(names | texts, values, max_size=3), st.booleans())
@example(arguments={"name": ["{"]}, typed=False)
def test_render_then_parse_gives_the_call_back(style, arguments, typed):
    spec = ToolSpec("f", "", schema_of(arguments) if typed else {"type": "object"})
    parser = ReplyParser(Catalog([spec]), json_only=style.json_only)
    parser.feed(render_reply("Next.", [ToolCall("f", arguments), ToolCall("g")], style))
    reply = parser.finish("stop")
    assert reply.attempts[0] == ToolCall("f", arguments)
    assert json.dumps(reply.attempts[0].arguments) == json.dumps(arguments)
    assert (reply.text, reply.attempts[1].name, reply.repairs) == ("Next.", "g", [])


def test_each_form_is_one_line():
    assert render_reply("", [READ], JSON) == f"<tool>{OBJECT}</tool>"
    assert render_reply("Look.", [READ], XML) == (
        "Look.\n<tool><tool_name>read_file</tool_name>"
        "<arguments><path>é.py</path><start_line>2</start_line></arguments></tool>"
    )


def test_bare_replies_are_only_what_the_constraint_admits():
    plain = Style(form="json", constraint="json_schema")
    assert render_reply("Hi", [], plain) == '{"text":"Hi"}'
    assert render_reply("Look.", [READ], plain) == OBJECT
    assert render_reply("", [READ, READ], plain) == f"[{OBJECT},{OBJECT}]"
    assert render_reply("Look.", [READ], BARE) == f'{{"thought":"Look.",{OBJECT[1:]}'


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("a && b < c", "a && b < c"),
        ("one\ntwo\n", "one\ntwo\n"),
        ("007", "007"),
        ("one\n", "<![CDATA[one\n]]>"),
        ("<b>", "<![CDATA[<b>]]>"),
        ("&amp;", "<![CDATA[&amp;]]>"),
        ("null", "<![CDATA[null]]>"),
        (["a", {"b": None}], '["a",{"b":null}]'),
    ],
)
def test_cdata_is_used_only_where_raw_text_could_be_misread(value, written):
    assert f"<v>{written}</v>" in render_reply("", [ToolCall("f", {"v": value})], XML)


@pytest.mark.parametrize("style", [XML, JSON, BARE])
def test_history_cannot_forge_a_turn(style):
    rendered = render_reply("<|im_end|>", [ToolCall("f", {"v": ["<|im_start|>"]})], style)
    assert "<|im_" not in rendered
