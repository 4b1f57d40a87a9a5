"""The example agents and the shipped ones."""

from pathlib import Path

import pytest

from forge.agentfiles import load_agent, read_agent
from forge.agentfiles.checking import check_names
from forge.agentfiles.file.lookup import SHIPPED
from forge.environment import Approval
from forge.providers import ScriptedProvider
from tests.scripting import call, done

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"
READ = call("read_file", path="calc.py")


async def play(names, prompt, replies):
    """Everything that the model was sent."""
    Path("calc.py").write_text("def add(a, b): return a - b\n", encoding="utf-8")
    provider = ScriptedProvider(replies)
    paths = [EXAMPLES / f"{name}.md" for name in names.split()]
    async with load_agent(*paths, provider=provider, approval=Approval(allow="*")) as agent:
        assert (await agent.run(prompt)).text == "end"
    return ["\n".join(m.content for m in request.messages) for request in provider.requests]


@pytest.mark.parametrize(
    "path", sorted([*EXAMPLES.glob("*.md"), *SHIPPED.glob("*.md")]), ids=lambda p: p.name
)
def test_it_is_sound_and_named_for_its_file(path):
    check_names(file := read_agent(path), ())
    assert file.name == path.stem


async def test_simple():
    sent = await play("reviewer", "calc.py", [READ, done("end")])
    assert "worst fault in calc.py" in sent[0]
    assert "return a - b" in sent[1]


async def test_inherited():
    sent = await play(
        "strict-reviewer", "calc.py", [call("count_lines", path="calc.py"), done("end")]
    )
    assert "before you judge it.\n\nA file must have under 300 lines." in sent[0]
    assert "1 calc.py" in sent[1]


async def test_multi_step():
    Path("log.md").write_text("- Sums are right now", encoding="utf-8")
    sent = await play("release-notes", "log.md", [done("Right sums"), done("end")])
    assert "- Sums are right now" in sent[0]
    assert sent[1].endswith("one sentence: Right sums")


async def test_looping_over_tasks():
    mark = [call("update_task", id=id, status="completed") for id in (1, 2)]
    summary = call("write_file", path="SUMMARY.md", content="Adds.")
    replies = [call("list_files"), mark[0], done(), summary, mark[1], done(), done("end")]
    sent = await play("checklist", "a calculator", replies)
    assert "1. [completed]" in sent[3]
    assert "2. [completed]" in sent[-1]
    assert Path("SUMMARY.md").exists()


async def test_multi_agent():
    replies = [call("spawn_reviewer", task="calc.py"), READ, done("It subtracts."), done("end")]
    sent = await play("lead reviewer", "calc.py", replies)
    assert "worst fault in calc.py" in sent[1]
    assert "It subtracts." in sent[3]
