import textwrap

import pytest

from forge.agentfiles import load_agent
from forge.providers import ScriptedProvider
from tests.scripting import done


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def write(project):
    """Writes an agent file. Its first field is on line 3, after the name."""

    def write(fields="", body="", *, name="a", folder="agents"):
        path = project / folder / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        header = "".join(f"{line}\n" for line in textwrap.dedent(fields).strip().splitlines())
        text = f"---\nname: {name}\n{header}---\n{textwrap.dedent(body).lstrip()}"
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
async def build(write):
    """An agent from a file's fields and body, and the provider that plays its replies."""
    agents = []

    def build(fields="", body="", replies=None, **options):
        write(fields, body)
        provider = ScriptedProvider([done()] if replies is None else replies)
        agents.append(load_agent("a", provider=provider, **options))
        return agents[-1], provider

    yield build
    for agent in agents:
        await agent.aclose()


@pytest.fixture
def sent(build):
    """The message that a file makes of a prompt."""

    async def sent(fields="", body="", prompt="go", **options):
        agent, provider = build(fields, body, **options)
        await agent.run(prompt)
        return provider.requests[0].messages[-1].content

    return sent
