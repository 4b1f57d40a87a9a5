"""Every dialect, crossed with awkward values, with prose around it, and cut at every position."""

import json

import pytest

from tests.protocol.reading import calls_of, read, stream, text_of

dumps = json.dumps


def each(template, arguments, separator=""):
    return separator.join(
        template.format(key, value if isinstance(value, str) else dumps(value))
        for key, value in arguments.items()
    )


def gemma(name, arguments):
    fields = (
        f'{key}:<|"|>{value}<|"|>' if isinstance(value, str) else f"{key}:{dumps(value)}"
        for key, value in arguments.items()
    )
    return f"<|tool_call>call:{name}{{{','.join(fields)}}}<tool_call|>"


def python(name, arguments):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"


ELEMENT, QWEN = "<{0}>{1}</{0}>", "<parameter={0}>\n{1}\n</parameter>\n"
INVOKE = '<parameter name="{0}">{1}</parameter>\n'
DSML = '<｜DSML｜parameter name="{0}" string="true">{1}</｜DSML｜parameter>\n'
GLM = "<arg_key>{0}</arg_key>\n<arg_value>{1}</arg_value>\n"
WRITERS = {
    "xml": lambda n, a: (
        f"<tool><tool_name>{n}</tool_name><arguments>{each(ELEMENT, a)}</arguments></tool>"
    ),
    "json": lambda n, a: f"<tool>{dumps({'tool_name': n, 'arguments': a})}</tool>",
    "python-dict": lambda n, a: f"<tool>{ {'tool_name': n, 'arguments': a}!r}</tool>",
    "hermes": lambda n, a: f"<tool_call>\n{dumps({'name': n, 'arguments': a})}\n</tool_call>",
    "bare-json": lambda n, a: dumps({"name": n, "arguments": a}, indent=2),
    "openai": lambda n, a: dumps(
        {"type": "function", "function": {"name": n, "arguments": dumps(a)}}
    ),
    "llama": lambda n, a: f"<|python_tag|>{dumps({'name': n, 'parameters': a})}",
    "llama-tag": lambda n, a: f"<function={n}>{dumps(a)}</function>",
    "qwen": lambda n, a: f"<tool_call>\n<function={n}>\n{each(QWEN, a)}</function>\n</tool_call>",
    "glm": lambda n, a: f"<tool_call>{n}\n{each(GLM, a)}</tool_call>",
    "invoke": lambda n, a: (
        f'<function_calls>\n<invoke name="{n}">\n{each(INVOKE, a)}</invoke>\n</function_calls>'
    ),
    "dsml": lambda n, a: f'<｜DSML｜invoke name="{n}">\n{each(DSML, a)}</｜DSML｜invoke>',
    "name-as-tag": lambda n, a: f"<{n}>\n{each(ELEMENT, a, chr(10))}\n</{n}>",
    "mistral": lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{dumps(a)}",
    "mistral-id": lambda n, a: f"[TOOL_CALLS]{n}[CALL_ID]a1b2c3d4e[ARGS]{dumps(a)}",
    "mistral-array": lambda n, a: f"[TOOL_CALLS] [{dumps({'name': n, 'arguments': a})}]",
    "harmony": lambda n, a: (
        f"<|channel|>commentary to=functions.{n} <|constrain|>json<|message|>{dumps(a)}<|call|>"
    ),
    "harmony-role": lambda n, a: (
        f"<|start|>assistant to=functions.{n}<|channel|>commentary json<|message|>{dumps(a)}"
    ),
    "deepseek": lambda n, a: f"<｜tool▁call▁begin｜>{n}<｜tool▁sep｜>{dumps(a)}<｜tool▁call▁end｜>",
    "deepseek-v3": lambda n, a: (
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{n}\n```json\n{dumps(a)}\n```<｜tool▁call▁end｜>"
    ),
    "kimi": lambda n, a: (
        f"<|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{dumps(a)}<|tool_call_end|>"
    ),
    "gemma": gemma,
    "pythonic": lambda n, a: f"<|tool_call_start|>[{python(n, a)}]<|tool_call_end|>",
    "tool-code": lambda n, a: f"```tool_code\nprint({python(n, a)})\n```",
}
every_dialect = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)

SHELL = ("shell", {"command": "rm -r build/x", "timeout_ms": 600})
EVENT = (
    "create_event",
    {"title": "007", "attendees": ["a", "1"], "when": {"date": "x", "hour": 9}, "budget": -1.5},
)
NO_ARGUMENTS = ("list_tasks", {})
AWKWARD = [
    "",
    "  two\n\tlines  ",
    "a && b < c > d",
    'say "hi", then \'bye\': {"a": "b"}, ["c"])',
    "C:\\new\\table \\d+ \\",
    "成都 🙂 \u2028",
    "<p>It&apos;s</p>",
    "```py\nx = `y`\n```\nmore",
    "<think>a</think> </think>",
    "x\nObservation: y\n<tool_result>z</tool_result><|im_end|>",
    'END = "</content>" + "</parameter>" + "</arg_value>" + "</tool>" + "</tool_call>"',
    'START = "<content>" + "<tool>"',
    "<a><content>x</content><path>y</path></a>",
    "<a>\n</content>\n<b>x</b>",
    "null",
    '{"name": "shell", "arguments": {"command": "date"}}',
]


@every_dialect
def test_values_arrive_intact(write):
    for value in AWKWARD:
        for arguments in ({"path": "a", "content": value}, {"content": value, "path": "a"}):
            reply = read(write("write_file", arguments))
            assert (calls_of(reply), reply.text) == ([("write_file", arguments)], ""), value


@every_dialect
def test_a_value_may_quote_a_whole_call(write):
    quoted = write("write_file", {"path": "b", "content": "c"})
    if write is gemma:
        quoted = WRITERS["xml"](*SHELL)  # Gemma's string token has no escape.
    arguments = {"path": "a", "content": f"Like so:\n{quoted}\nDone."}
    text = write("write_file", arguments)
    assert calls_of(read(text)) == [("write_file", arguments)]
    for reason in ("stop", "length"):
        cut = read(text[: text.index("Done.")], reason)
        assert (cut.calls, len(cut.errors)) == ([], 1)


@every_dialect
@pytest.mark.parametrize("size", [1, 7])
def test_several_calls_after_prose(write, size):
    calls = [SHELL, NO_ARGUMENTS, EVENT]
    reply, shown, _ = stream("On it.\n" + "\n".join(write(*call) for call in calls), size)
    assert (calls_of(reply), reply.errors, reply.text) == (calls, [], "On it.")
    assert text_of(shown).strip() == "On it."


@every_dialect
@pytest.mark.parametrize("reason", ["stop", "length"])
def test_a_call_cut_anywhere_never_runs_in_part(write, reason):
    first, second = write(*NO_ARGUMENTS) + "\n", write(*SHELL)
    for cut in range(len(second)):
        reply = read(first + second[:cut], reason)
        calls, written = calls_of(reply), second[:cut]
        if first.startswith("```") and not calls:
            assert "shell(" not in written  # What follows the first fence still looks like prose.
            continue
        assert calls[0] == NO_ARGUMENTS, written
        if calls[1:] and calls[1] != SHELL:
            # Only closing tags are missing, and the model says that it has finished.
            assert (reason, calls[1]) == ("stop", ("shell", {"command": "rm -r build/x"})), written
        if "rm" in written and not calls[1:]:
            assert "cut off" in reply.errors[0], written


@every_dialect
def test_a_quoted_call_does_not_run(write):
    call = write(*SHELL)
    quotations = [f"<think>{call}</think>No.", f"Maybe\n{call}\n</think>No."]
    if "```" not in call:
        quotations += [f"Write `{call}` for that.", f"```\n{call}\n```\nThat is how."]
    for text in quotations:
        assert read(text).attempts == stream(text, 2)[0].attempts == (), text


@every_dialect
@pytest.mark.parametrize("made_up", ["<tool_result>", "Observation:", "<|im_start|>user"])
def test_a_made_up_result_settles_the_reply(write, made_up):
    text = f"{write(*SHELL)}\n{made_up}"
    assert stream(text + "\nok", 1)[2].settled
    assert calls_of(read(f"{text}\nok\n{write(*NO_ARGUMENTS)}")) == [SHELL]


@every_dialect
def test_a_looping_call_counts_once_and_stops_the_model(write):
    reply, _, parser = stream(f"{write(*SHELL)}\n" * 12, 9)
    assert (calls_of(reply), reply.errors, parser.settled) == ([SHELL], [], True)


@every_dialect
def test_a_wrong_argument_is_named(write):
    [attempt] = read(write("shell", {"command": "ls", "timeout": 5})).attempts
    assert attempt.name == "shell"
    assert "Unknown argument: timeout." in attempt.error
