"""A slip in a program is told at once, in one line that names the fix."""

import pytest

from forge import ConfigError, DefaultAgent, FunctionTool, Message
from forge.protocol import parse_reply
from forge.providers import ScriptedProvider


def agent(**options):
    return DefaultAgent(ScriptedProvider([]), **options)


@pytest.mark.parametrize(
    ("slip", "kind", "words"),
    [
        (lambda: agent(output_type={"name": "string"}), ConfigError, 'no "type"'),
        (lambda: agent(output_type={"title": str}), ConfigError, 'no "type"'),
        (lambda: agent(tools=[FunctionTool("t", "", {"a": "string"}, dict)]), ConfigError, "type"),
        (lambda: agent(temperature="hot"), ConfigError, "temperature must be a number"),
        (lambda: agent(temperature=-1), ConfigError, "temperature is out of range"),
        (lambda: agent(reasoning_effort="lots"), ConfigError, "must be one of none"),
        (lambda: Message("human", "x"), ValueError, "assistant or tool, not 'human'"),
        (lambda: Message("user", None), TypeError, "content must be text"),
        (lambda: parse_reply("", [agent]), ConfigError, "'agent' is not a tool. Wrap"),
        (lambda: parse_reply("", [{"function": {}}]), ConfigError, 'a dict with "name"'),
    ],
)
def test_a_slip_is_named(slip, kind, words):
    with pytest.raises(kind, match=words) as raised:
        slip()
    (line,) = raised.value.args
    assert "\n" not in line


@pytest.mark.parametrize("schema", [{}, {"enum": [1]}, {"properties": {"a": {"type": "string"}}}])
def test_a_schema_needs_no_type_if_it_says_what_is_meant(schema):
    assert agent(output_type=schema).environment.expects_output
