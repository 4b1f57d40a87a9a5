"""More model-written replies: the calls that they must give, or None for an error and no call."""

import pytest

from tests.protocol.reading import read, stream

SHELL = "<tool><tool_name>shell</tool_name><arguments><command>ls</command></arguments></tool>"
TASKS = "<tool><tool_name>list_tasks</tool_name></tool>"
OBJECT = '{"name": "shell", "arguments": {"command": "ls"}}'
LS = {"command": "ls"}


def xml(name, body):
    return f"<tool><tool_name>{name}</tool_name><arguments>{body}</arguments></tool>"


def loose(name, arguments):
    return f'<tool>{{"tool_name": "{name}", "arguments": {{{arguments}}}}}</tool>'


def command(value):
    return [{"command": value}]


VARIATIONS = {
    "backslashes": [
        (loose("shell", r'"command": "cat src\utils\new.py"'), command(r"cat src\utils\new.py")),
        (loose("shell", r'"command": "echo \$HOME\nls"'), command("echo \\$HOME\nls")),
        (loose("shell", r'"command": "echo \$A\ncat\ta.txt"'), command("echo \\$A\ncat\ta.txt")),
        (loose("shell", r'"command": "dir C:\tmp\"'), None),
    ],
    "loose JSON": [
        (loose("shell", '"command": "python -c "f(1, "a")""'), command('python -c "f(1, "a")"')),
        (loose("shell", '"command": "rm " + "x"'), None),
        (loose("ask_question", '"question": "?", "suggestions": ["a" "b"]'), None),
        ("[shell(command='rm ' 'x')]", None),
        (f'{{"function_call": {OBJECT}}}', [LS]),
        (f'{{"why": "To look.", {OBJECT[1:]}', [LS]),
        ('[{"name": "Ada", "age": 1}, {"name": "shell"}]', []),
    ],
    "types": [
        (xml("get_weather", "<city>1</city><unit></unit><days/>"), [{"city": "1"}]),
        (loose("get_weather", '"city": "a", "days": 2.0'), [{"city": "a", "days": 2}]),
        (loose("get_weather", '"city": "a", "days": 2.5'), None),
        (loose("get_weather", '"city": "a", "days": true'), None),
    ],
    "escaping": [
        (xml("shell", "<command><![CDATA[a]]> + <![CDATA[b]]></command>"),
         command("a + b")),
        ('<invoke name="shell"><parameter name="command">a &lt; b</parameter></invoke>',
         command("a < b")),
        (xml("shell", "<command>a &lt; b</command>").removesuffix("</tool>"), command("a &lt; b")),
        ("<function=shell><parameter=command>a &lt; b</parameter></function>", command("a &lt; b")),
    ],
    "missing tags": [
        ("<tool>\n<tool_name>list_tasks</tool_name>\n", [{}]),
        ("<tool><tool_name>get_weather</tool_name><arguments>", None),
        ("<function=shell><parameter=command>ls</parameter>\n<function=list_tasks></function>",
         [LS, {}]),
        ("<function=shell><parameter=command>ls</parameter=command></function>", [LS]),
        ("<tool_call>shell\ncommand</arg_key><arg_value>ls</arg_value></tool_call>", [LS]),
        ("<tool_call>shell<arg_key>command</arg_key><arg_value><arg_value>ls</arg_key></tool_call>",
         [LS]),
        ('functions.shell:0<|tool_call_argument_begin|>{"command":"ls"}<|tool_call_end|>', [LS]),
        ('call:shell{command:<|"|>ls<|"|>}', [LS]),
    ],
    "dialects": [
        ('<|tool▁call▁begin|>shell<|tool▁sep|>{"command":"ls"}<|tool▁call▁end|>', [LS]),
        ("<function_calls><invoke><tool_name>shell</tool_name><parameters><command>ls</command>"
         "</parameters></invoke></function_calls>", [LS]),
        ("Make the call: shell is fine, as functions.shell shows.", []),
        ("See functions.shell", []),
    ],
    "reasoning": [
        (f"Well. <think>{SHELL}", []),
        (f"<Think>{SHELL}</Think>No.", []),
        (f"{SHELL}\nNow <think>maybe {TASKS}</think>", [LS]),
    ],
    "made-up results": [
        (f"{SHELL}\n```\n<tool_result>ok</tool_result>\n```\n{TASKS}", [LS]),
        (f"```tool_code\nshell('ls')\n```\n```tool_output\na.py\n```\n{TASKS}", [LS]),
    ],
}  # fmt: skip


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        pytest.param(*case, id=f"{kind} {number}")
        for kind, cases in VARIATIONS.items()
        for number, case in enumerate(cases, 1)
    ],
)
def test_a_variation_reads_as_its_kind_does(text, wanted):
    reply = read(text)
    assert [call.arguments for call in reply.calls] == (wanted or [])
    assert bool(reply.errors) == (wanted is None)
    assert stream(text, 1)[0].attempts == reply.attempts


@pytest.mark.parametrize("json_only", [False, True])
@pytest.mark.parametrize("width", [1, 12, 50, 300])
@pytest.mark.parametrize("frame", ["{}", "[ {} ]", "<tool> {} </tool>"])
def test_any_white_space_may_stand_between_the_tokens_of_json(frame, width, json_only):
    call = '{ "tool_name" : "shell" , "arguments" : { "command" : "ls" } }'
    text = frame.format(call).replace(" ", ("\n\t " * width)[:width])
    assert [call.arguments for call in read(text).calls] == [LS]
    assert [call.arguments for call in stream(text, json_only=json_only)[0].calls] == [LS]
