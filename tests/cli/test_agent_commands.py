"""`render`, `agents`, `tools` and `attachments`."""

import pytest

from forge.agentfiles import read_agent
from tests.cli.running import said, write_agent
from tests.scripting import call, done


def test_render_prints_what_run_sends(forge, model):
    prefetch = "prefetch: [{tool: read_file, args: {path: calc.py}, assign: code}]"
    write_agent("a", f"tools: [grep]\ninstructions: Be brief\n{prefetch}", "{{ code }}")
    server = model(done())
    rendered = forge("render", "+a", "go")
    assert (rendered.code, server.requests) == (0, [])
    forge("run", "+a", "go")
    sent = server.requests[0].body["messages"]
    assert rendered.out == "".join(f"--- {m['role']} ---\n{m['content']}\n" for m in sent)
    raw = "--- instructions ---\nBe brief\n--- body ---\n{{ code }}\n"
    assert forge("render", "a", "--raw").out == raw


@pytest.mark.parametrize("name", ["local:", "ollama:m", "openai:gpt-5"])
def test_render_shows_each_step_once_with_no_model(forge, name):
    body = """<!-- forge:step name="one" assign="x" repeat_while="true" -->
First
<!-- forge:step name="two" -->
Then {{ x }}"""
    write_agent("a", "initial_tasks: [open]\nmax_turns: 1", body)
    ran = forge("render", "+a", "-m", name, "--no-coach")
    assert (ran.code, ran.out.count("First")) == (0, 1)
    assert "--- step two: user ---\nThen [the result of step one]" in ran.out
    assert "list_tasks" in ran.out


def test_render_asks_before_a_file_runs_anything(forge, project):
    write_agent("a", "prefetch: [{tool: shell, args: {command: touch x}}]", "{{ nope }}")
    ran = forge("render", "+a")
    assert (ran.code, (project / "x").exists()) == (2, False)
    assert "Refused" in ran.err
    assert "a.md:5: 'nope' is undefined" in ran.err


def test_list_and_check(forge, project):
    write_agent("good", "description: Does good")
    write_agent("bad", "modle: x")
    (project / "README.md").write_text("# Not an agent", encoding="utf-8")
    rows = forge("agents", "list").out.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["bad", "chat-assistant", "coder", "default", "good"]
    assert "Does not load" in rows[0]
    assert "Does good" in rows[-1]
    checked = forge("agents", "check")
    assert (checked.code, checked.out.count("OK")) == (2, 4)
    assert "bad.md:3: unknown name 'modle'. Did you mean model?" in checked.err
    assert forge("agents", "check", "+good").code == 0


def test_show_has_what_is_inherited(forge, project):
    write_agent("a", "extends: coder\ncustom_tools: [{name: t, command: 'ls {path}'}]", "Body")
    heading, _, shown = forge("agents", "show", "a").out.partition("\n")
    assert heading == "# agents/a.md, on top of coder (built in), on top of default (built in)"
    (project / "copy.md").write_text(shown, encoding="utf-8")
    copy, original = read_agent("copy.md"), read_agent("a")
    assert (copy.max_turns, copy.tools) == (200, original.tools)
    assert copy.custom_tools == original.custom_tools


def test_a_stored_tool_serves_an_agent_that_lists_it(forge, model):
    add = "tools", "add", "greet", "-c", "echo {who} {how}", "-p", "who:required", "-p", "how=well"
    assert forge(*add).code == 0
    assert forge(*add).failed_with(2, "--force")
    assert "echo {who} {how}" in forge("tools", "list").out
    write_agent("a", "tools: [greet]")
    server = model(call("greet", who="$HOME"), done())
    assert forge("run", "+a", "go", "--allow", "greet").code == 0
    assert "$HOME well\n" in said(server.requests[-1])
    assert forge("tools", "remove", "gret").failed_with(2, "Did you mean greet?")
    assert forge("tools", "remove", "greet").code == 0
    assert "greet" not in forge("tools", "list").out


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["shell", "-c", "ls"], "shell is built in"),
        (["two words", "-c", "ls"], "cannot be a name"),
        (["t", "-c", "ls", "-p", "path"], "has no {path}"),
        (["t", "-c", "ls {path}", "-p", "path:requird"], "unknown type 'requird'"),
    ],
)
def test_a_faulty_tool_is_not_stored(forge, forge_home, words, fault):
    assert forge("tools", "add", *words).failed_with(2, fault)
    assert not (forge_home / "custom_tools.yaml").exists()


def test_attachments(forge):
    assert forge("attachments", "add", "x", "gone.txt").failed_with(2, "Cannot read gone.txt")
    assert forge("attachments", "add", "code", "calc.py").code == 0
    assert forge("attachments", "add", "code", "calc.py").failed_with(2, "--force")
    assert forge("attachments", "list").out.splitlines()[1].startswith("code  /")
    assert "a - b" in forge("render", "-f", "code").out
    assert forge("render", "-f", "cod").failed_with(2, "Did you mean code?")
    assert forge("attachments", "remove", "code").code == 0
    assert forge("attachments", "remove", "code").failed_with(2, "There is no attachment")
