import json

import pytest

from forge import DefaultAgent
from forge.cli.setup.conversations import history_path
from forge.providers import ScriptedProvider
from forge.tools import coding_tools
from forge.workspace import LocalWorkspace
from tests.cli.running import said, write_agent
from tests.scripting import call, done


def ids(forge):
    return [row["id"] for row in json.loads(forge("history", "list", "--format", "json").out)]


@pytest.fixture
def stored(forge, model):
    """The id of one conversation."""
    model(call("read_file", path="calc.py"), done("It subtracts."))
    forge("run", "What does add do?")
    return ids(forge)[0]


def test_continue_takes_the_latest_or_the_named(forge, model, stored):
    server = model(done(), done(), done())
    forge("run", "Another matter")
    forge("run", "--continue", "More")
    forge("run", "--continue", "--conversation-id", stored[:8], "Why?")
    latest, named = map(said, server.requests[1:])
    assert ("Another matter" in latest, "It subtracts." in latest) == (True, False)
    assert ("Another matter" in named, "It subtracts." in named) == (False, True)
    assert len(ids(forge)) == 2


def test_continue_with_no_task_finishes_the_last_one(forge, model):
    server = model(call("list_files"), done("finished"))
    assert forge("run", "--max-iterations", "1", "go").code == 3
    assert [forge("run", "--continue").out for _ in range(2)] == ["finished\n"] * 2
    assert len(server.requests) == 2


def test_continue_passes_over_a_batch(forge, stored):
    with DefaultAgent(ScriptedProvider([done()]), history=history_path(), name="batch") as agent:
        agent.run_sync("One of thousands")
    assert forge("run", "--continue").out == "It subtracts.\n"


def test_a_conversation_records_its_folder_and_latest_model(forge, model, stored, project):
    model(done(), name="ollama:other")
    assert "last ran on compat:m, and goes on with ollama:other" in forge("run", "-c", "More").err
    (listed,) = json.loads(forge("history", "list", "--format", "json").out)
    assert (listed["folder"], listed["model"]) == (str(project), "ollama:other")
    row = forge("history", "list").out.splitlines()[1]
    assert "ollama:other" in row
    assert project.name in row


def test_here_takes_this_folders_latest(forge, model, stored, project, monkeypatch):
    server = model(done(), done(), done())
    (project / "other").mkdir()
    monkeypatch.chdir(project / "other")
    assert forge("run", "-c", "--here", "go").failed_with(2, "No conversation began in this folder")
    assert forge("run", "--here", "go").failed_with(2, "--continue")
    forge("run", "Another matter")
    monkeypatch.chdir(project)
    assert f"began in {project / 'other'}" in forge("run", "-c", "More").err
    assert "began in" not in forge("run", "-c", "--here", "Why?").err
    assert "Another matter" in said(server.requests[1])
    assert "It subtracts." in said(server.requests[2])


def test_a_conversation_with_no_folder_or_model_lists_and_goes_on(forge, model):
    with DefaultAgent(ScriptedProvider([done()]), history=history_path()) as agent:
        agent.run_sync("From a program")
    (listed,) = json.loads(forge("history", "list", "--format", "json").out)
    assert (listed["folder"], listed["model"]) == (None, None)
    model(done("went on"))
    ran = forge("run", "-c", "-q", "More")
    assert (ran.out, ran.err) == ("went on\n", "")


def test_the_hint_to_go_on_names_the_model(forge, model):
    server = model(call("list_files"))
    ran = forge("run", "--max-iterations", "1", "--base-url", server.url, "go")
    assert ran.err.endswith(f" --model compat:m --base-url {server.url}\n")


def test_the_off_switches(forge, model, forge_home):
    model(done(), done(), done())
    forge("run", "--no-history", "go")
    forge("config", "set", "history_enabled", "false")
    forge("run", "go")
    assert not list(forge_home.rglob("history*"))
    forge("run", "--history", "go")
    assert len(ids(forge)) == 1


def test_list_search_and_their_filters(forge, stored):
    assert "What does add do?" in forge("history", "list", "--agent", "coder").out
    assert stored in forge("history", "search", "SUBTRACTS").out
    for words in (["list", "--agent", "x"], ["list", "--machine", "x"], ["search", "divides"]):
        ran = forge("history", *words)
        assert (ran.code, ran.out) == (0, "")
        assert ran.err == f"No conversations found in {history_path()}.\n"


def test_show(forge, stored):
    lines = forge("history", "show", stored).out.splitlines()
    assert lines[2:4] == ["> What does add do?", '* read_file {"path": "calc.py"}']
    assert lines[-1] == "It subtracts."
    shown = json.loads(forge("history", "show", stored, "--format", "json").out)
    assert shown["result"]["text"] == "It subtracts."


def test_an_export_plays_again(forge, stored, project):
    forge("history", "export", stored, "-o", "script.json")
    script = json.loads((project / "script.json").read_bytes())
    assert script == json.loads(forge("history", "export", stored).out)
    with DefaultAgent(ScriptedProvider(script), tools=coding_tools(LocalWorkspace("."))) as agent:
        result = agent.run_sync("again")
    assert (result.text, result.iterations) == ("It subtracts.", 2)


def test_delete(forge, stored):
    assert forge("history", "delete", "").failed_with(2, "No conversation")
    assert forge("history", "delete", stored).code == 0
    assert ids(forge) == []


def test_delete_also_clears_what_the_embedded_engine_kept(forge, stored, forge_home):
    (states := forge_home / "cache" / "states").mkdir(parents=True)
    for name in ("k-opening-1.state", "k-conversation-2.state", "k-conversation-2.json"):
        (states / name).touch()
    forge("history", "delete", stored)
    assert [path.name for path in states.iterdir()] == ["k-opening-1.state"]


def test_a_damaged_history_is_reported_and_left_alone(forge, model, forge_home):
    (path := forge_home / "data" / "history.db").parent.mkdir()
    path.write_bytes(b"not a database" * 100)
    model(done())
    assert forge("run", "go").failed_with(1, "history.db")
    assert path.read_bytes() == b"not a database" * 100
    assert forge("run", "--no-history", "go").code == 0


@pytest.mark.parametrize(
    ("body", "task", "title"),
    [
        ("", ["Explain @calc.py"], "Explain @calc.py"),
        ("Be careful. {{ user_prompt }}", ["Fix it"], "Fix it"),
        ('<!-- forge:step name="one" -->\nPlan {{ user_prompt }}', ["a trip"], "a trip"),
        ("A whole task.", [], "Reviews"),
    ],
)
def test_a_title_is_what_was_typed(forge, model, body, task, title):
    write_agent("a", "description: Reviews", body)
    model(done(), done())
    assert forge("run", "+a", "-f", "calc.py", *task).code == 0
    assert forge("run", "-c", "More").code == 0
    listed = json.loads(forge("history", "list", "--format", "json").out)
    assert [info["title"] for info in listed] == [title]
