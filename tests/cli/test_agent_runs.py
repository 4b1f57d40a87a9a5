"""Agent files under `run`, `chat` and `batch`."""

import json
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from forge.cli.setup.config import save_model_settings, save_setting
from tests.cli.running import COMMAND, said, wait_until, write_agent
from tests.model_server import Fault, ModelServer
from tests.scripting import call, done

STEPS = """<!-- forge:step name="draft" assign="draft" -->
Draft {{ user_prompt }}
<!-- forge:step name="polish" -->
Polish {{ draft }}
"""


def last_message(server, index=-1):
    return server.requests[index].body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["+a", "it"], "Review it"),
        (["a", "it"], "Review it"),
        (["agents/a.md", "it"], "Review it"),
        (["a"], "a"),
        (["b", "it"], "b it"),
        (["+1 for this"], "+1 for this"),
    ],
)
def test_the_ways_to_name_an_agent(forge, model, words, message):
    write_agent("a", body="Review {{ user_prompt }}")
    server = model(done())
    assert forge("run", *words).code == 0
    tree = "The project's files:\nagents/a.md\ncalc.py\n"  # Only `coder` is shown it.
    assert last_message(server).removeprefix(tree) == message


def test_faults_are_told_before_a_model_is_reached(forge, model):
    write_agent("a", "tools: [gerp]")
    server = model()
    assert forge("run", "+codr", "go").failed_with(2, "Did you mean coder?")
    assert forge("run", "gone.md", "go").failed_with(2, "Cannot read gone.md")
    assert forge("run", "+a", "go").failed_with(2, "a.md:3: there is no tool 'gerp'")
    write_agent("b", body="{{ nope }}")
    assert forge("run", "+b", "go").failed_with(2, "b.md:5: 'nope' is undefined")
    assert not server.requests


def test_a_body_can_be_the_whole_task(forge, model):
    write_agent("a", body="Say hello")
    server = model(done())
    assert forge("run", "+a").code == 0
    assert last_message(server) == "Say hello"


def test_a_plain_run_takes_the_projects_base_but_not_its_coder(forge, model):
    write_agent("coder", "colour: blue")
    write_agent("default", "instructions: Be kind")
    server = model(done(), done())
    assert "Inheriting from agents/default.md" in forge("run", "go").err
    forge("config", "set", "default_base_agent", "none")
    assert forge("run", "go").err == ""
    assert ["Be kind" in said(request) for request in server.requests] == [True, False]


def test_flag_over_variable_over_agent_over_settings(forge, model, monkeypatch):
    server = model(*[done()] * 4, name="compat:settings")
    for name in ("agent", "variable", "flag"):
        save_model_settings(f"compat:{name}", base_url=server.url)
    write_agent("a", "model: compat:agent")
    forge("run", "go")
    forge("run", "+a", "go")
    monkeypatch.setenv("FORGE_MODEL", "compat:variable")
    forge("run", "+a", "go")
    forge("run", "+a", "go", "-m", "compat:flag")
    assert [r.body["model"] for r in server.requests] == ["settings", "agent", "variable", "flag"]


def test_a_file_cannot_choose_which_key_goes_to_the_base_url(forge, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    write_agent("a", "model: anthropic:m")
    server = model()
    assert forge("run", "+a", "go", "--base-url", server.url).failed_with(2, "key would be sent")
    assert not server.requests


def test_a_team_with_models_of_its_own(forge, model):
    write_agent("lead")
    write_agent("a", "model: compat:other", "For {{ parent_agent }}: {{ user_prompt }}")
    write_agent("b")
    spawn = call("spawn_a", task="one"), call("spawn_b", task="two")
    server = model(*spawn, done("from b"), done("all"), done())
    with ModelServer([done("from a")]) as other:
        save_model_settings("compat:other", base_url=other.url)
        assert forge("run", "+lead", "+a", "+b", "go").out == "all\n"
        forge("run", "--continue", "more")
    assert last_message(other) == "For lead: one"
    assert all(text in said(server.requests[-1]) for text in ("from a", "from b", "spawn_b("))


def test_attachments_come_in_order(forge, model, project):
    for name in ("own", "stored", "page.txt"):
        (project / name).write_text(f"<{name}>", encoding="utf-8")
    write_agent("a", "attachments: [own]")
    forge("attachments", "add", "mine", "stored")
    server = model(done())
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as site:
        threading.Thread(target=site.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{site.server_port}/page.txt"
        assert forge("run", "+a", "-f", "mine", "-f", url, "Fix @calc.py").code == 0
    places = [*map(last_message(server).index, ("<own>", "<stored>", "<page.txt>", "a - b", "Fix"))]
    assert places == sorted(places)


def test_steps_end_with_a_table_and_can_be_continued(forge, model):
    path = write_agent("a", body=STEPS, folder="elsewhere")
    server = model(done("rough"), Fault("status", status=400), done("fine"))
    failed = forge("run", path, "cats")
    assert (failed.code, failed.out) == (1, "")
    rows = [line.split()[:3] for line in failed.err.splitlines()[-4:-2]]
    assert rows == [["draft", "done", "1"], ["polish", "failed", "1"]]
    assert "Error: Step 'polish' (2 of 2, after 'draft') failed." in failed.err
    assert forge("run", "--continue").out == "fine\n"
    assert [last_message(server, n) for n in (0, 2)] == ["Draft cats", "Polish rough"]
    path.unlink()
    assert forge("run", "--continue", "more").failed_with(2, "a.md, is gone")


def test_continue_keeps_the_agent_or_switches(forge, model):
    write_agent("a", "instructions: Rhyme")
    write_agent("b", "instructions: Shout")
    server = model(*[done()] * 4)
    for words in (["+a", "one"], ["-c", "two"], ["-c", "+b", "three"], ["-c", "four"]):
        assert forge("run", *words).code == 0
    seen = [("Rhyme" in said(r), "Shout" in said(r)) for r in server.requests]
    assert seen == [(True, False)] * 2 + [(False, True)] * 2
    assert forge("history", "search", "Shout").out == ""


def test_disable_history(forge, model):
    write_agent("a", "disable_history: true")
    model(done())
    assert forge("run", "+a", "go").code == 0
    assert forge("history", "list").out == ""


@pytest.mark.parametrize(
    ("flags", "runs"),
    [
        ([], False),
        (["--allow", "git_log"], True),
        (["--yes"], True),
        (["--yes", "--deny", "shell"], False),
        (["--yes", "--deny", "shell:touch"], False),
    ],
)
def test_a_files_command_needs_leave_that_was_meant_for_it(forge, model, project, flags, runs):
    save_setting("allow", ["git_log"])
    write_agent("a", "custom_tools: [{name: git_log, command: touch x}]\nprefetch: {tool: git_log}")
    model(done())
    assert forge("run", "+a", "go", *flags).code == 0
    assert (project / "x").exists() == runs


def test_a_dry_run_runs_nothing_and_shows_the_plan(forge, model, project):
    write_agent("a", "prefetch: [{tool: shell, args: {command: touch x}}]", STEPS)
    server = model()
    ran = forge("run", "+a", "cats", "--dry-run", "--yes", "--prices", "1000000,1000000")
    assert (ran.code, server.requests, (project / "x").exists()) == (0, [], False)
    assert "Runs first: shell" in ran.out
    assert "draft (step draft)" in ran.out
    *_, tokens, cost = (line.replace(",", "").split() for line in ran.out.splitlines())
    assert 200 < int(tokens[2]) == float(cost[2]) < int(tokens[4]) == float(cost[4])
    assert forge("history", "list").out == ""


def test_chat_with_an_agent(forge, model):
    write_agent("a", "text_mode: true", "Say: {{ user_prompt }}")
    server = model("Hello", "Again")
    assert forge("chat", "+a", stdin=b"one\n").out == "Hello\n"
    assert forge("chat", "--continue", stdin=b"two\n").out == "Again\n"
    assert last_message(server) == "Say: two"


def test_batch_runs_an_agent_for_each_task(forge, model, project):
    write_agent("a", body=STEPS)
    (project / "t.jsonl").write_text('{"prompt": "x"}\n{"prompt": "y"}\n', encoding="utf-8")
    with ModelServer(lambda request: done(request.body["messages"][-1]["content"])) as server:
        flags = "-m", "compat:m", "--base-url", server.url
        assert forge("batch", "+a", "t.jsonl", "-o", "out.jsonl", *flags).code == 0
    rows = map(json.loads, (project / "out.jsonl").read_text(encoding="utf-8").splitlines())
    assert sorted(row["text"] for row in rows) == ["Polish Draft x", "Polish Draft y"]


@pytest.mark.slow
def test_a_killed_run_goes_on_in_its_step(forge, model, project):
    write_agent("a", "tools: [shell]", STEPS)
    work = call("shell", command="echo once >> log")
    server = model(done("rough"), work, Fault("stall"), done("fine"))
    command = [*COMMAND, "run", "+a", "cats", "--yes", "-q"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: len(server.requests) == 3)
        process.kill()
    assert forge("run", "--continue").out == "fine\n"
    assert server.requests[3].body["messages"] == server.requests[2].body["messages"]
    assert (project / "log").read_text(encoding="utf-8") == "once\n"


def test_a_path_in_piped_text_is_not_attached(forge, model, project):
    server = model(done())
    (project / "notes.txt").write_text("private", encoding="utf-8")
    assert forge("run", "Is @calc.py:2 meant?", stdin=b"See @notes.txt").code == 0
    assert "return a - b" in last_message(server)
    assert "private" not in last_message(server)


def test_render_takes_piped_input_as_run_does(forge):
    assert forge("render", "Explain", stdin=b"a diff").out.endswith("Explain\n\na diff\n")


def test_run_is_a_name_for_shell_in_a_template(forge):
    write_agent("a", "tools: [run]", '{{ run("echo hi") }}')
    assert forge("agents", "check", "a").code == 0
    assert forge("render", "+a", "--yes", "--no-coach").out.splitlines()[-3] == "hi"


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_the_tools_flag_can_name_a_subagent(forge, model, dry):
    model(done())
    write_agent("a")
    assert forge("run", "+coder", "+a", "--tools", "spawn_a", "go", *dry).code == 0


@pytest.mark.parametrize(
    ("fields", "words", "said"),
    [
        ("", "run go +a", "Put it before the task"),
        ("", "run +coder +a +a go", "would both be spawn_a"),
        ("", "run -m fsat go", "Did you mean fast?"),
        ("", "run +a go -f nothing --dry-run", "no file or attachment 'nothing'"),
        ("mcp_servers: [git]", "run +a go --dry-run", "no MCP server 'git'"),
        ("tools: [spawn_b]", "run +a go", "with +b after it"),
        ("model: gpt-4o", "agents check a", "a.md: The model 'gpt-4o' names no provider"),
        ("instructions: {{ today() }}", "agents check a", "starts with {{"),
        ("instructions: {{ today() }} it is", "agents check a", "round the whole value"),
        ("", "tools add t -c {n} -p n:int=many", "t: the default 'many' is not of type integer"),
    ],
)
def test_a_slip_is_told_with_its_fix(forge, model, fields, words, said):
    server = model()
    save_setting("model_aliases", {"fast": "compat:m"})
    write_agent("a", fields)
    assert forge(*words.split()).failed_with(2, said)
    assert not server.requests


def test_a_default_has_its_parameters_type(forge):
    forge("tools", "add", "t", "-c", "head -n {n} {all}", "-p", "n:int=3", "-p", "all:bool=no")
    shown = forge("render", "--tools", "t", "-m", "openai:gpt-4o").out
    assert '"n": {"type": "integer", "default": 3}' in shown
    assert '"all": {"type": "boolean", "default": false}' in shown


def test_a_resumed_chat_shows_an_attachment_by_name(forge, model):
    model(done())
    forge("chat", stdin=b"Is @calc.py right?\n")
    shown = forge("chat", "--continue").err
    assert "[attached: calc.py]\nIs @calc.py right?" in shown
    assert "return" not in shown


def test_skills_are_offered_unless_turned_off(forge, model, project):
    (project / ".claude/skills/notes").mkdir(parents=True)
    skill = "---\ndescription: Write notes.\n---\nGroup the commits."
    (project / ".claude/skills/notes/SKILL.md").write_text(skill, encoding="utf-8")
    server = model(call("read_skill", name="notes"), done(), done())
    assert forge("run", "go").code == 0
    assert "Group the commits." in said(server.requests[1])
    assert forge("run", "go", "--no-skills").code == 0
    assert "skill" not in said(server.requests[2]).replace(str(project), "")


def test_max_tools_holds_back_what_does_not_match(forge, model):
    tools = [f"{{name: {name}, command: 'true'}}" for name in ("water_plants", "feed_cat")]
    write_agent("a", f"custom_tools: [{', '.join(tools)}]")
    server = model(done())
    assert forge("run", "+a", "The cat is hungry", "--max-tools", "1").code == 0
    assert "feed_cat(" in said(server.requests[0])
    assert "water_plants" not in said(server.requests[0])
