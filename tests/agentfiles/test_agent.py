import asyncio
import sys
from pathlib import Path

import pytest

from forge import ConfigError, FunctionTool, ModelNotFoundError, Reason
from forge.agentfiles import FileAgent, load_agent, read_agent
from forge.environment import Approval, Environment
from forge.mcp import McpServer
from forge.messages import LOOP_BREAKING
from forge.providers import ScriptedProvider
from tests.scripting import call, done, events_of, results_of


async def names(agent):
    await agent.prepare()
    return {tool.name for tool in agent.get_tools()} - LOOP_BREAKING


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("", ""),
        ("tools: [read_file, @search, -glob]", "read_file grep"),
        ("tools: [-glob, @search, run]", "grep shell"),
        ("tools: [@fs, -*_file, -apply_patch]", "list_files get_file_info"),
        ("tools: [@web, -web_search, @agents, @shell]", "fetch_url spawn_agent shell"),
        ("tools: [@tasks, -add_task]", "update_task list_tasks"),
        ("initial_tasks: [x]", "add_task update_task list_tasks"),
        ("tools: [@interactive]", ""),
        ("extends: coder", "read_file write_file edit_file list_files grep shell"),
    ],
)
async def test_the_tools_that_a_file_gets(build, fields, expected):
    assert await names(build(fields)[0]) == set(expected.split())


async def test_a_template_can_call_a_tool_whose_properties_are_null(sent):
    ping = FunctionTool("ping", "", {"properties": None}, lambda: "pong", read_only=True)
    assert "pong" in await sent("tools: [ping]", "{{ ping() }}", optional_tools=[ping])


async def test_questions_are_offered_when_someone_can_answer(build):
    replies = [call("ask_user", question="Colour?"), done()]
    agent, _ = build("tools: [@interactive]", "", replies, ask=lambda question: "teal")
    await agent.run("go")
    assert results_of(agent)[0].content == "teal"


@pytest.mark.parametrize(("window", "plain"), [(4096, False), (32_000, True)])
async def test_the_chat_assistant_answers_in_text_unless_the_model_is_small(window, plain):
    provider = ScriptedProvider(["Hello", done()], context_window=window)
    async with load_agent("chat-assistant", provider=provider) as agent:
        assert ((await agent.run("hi")).reason is Reason.TEXT) == plain


async def test_max_turns_is_five_unless_the_file_or_the_caller_says(build):
    replies = [call("glob", pattern=str(n)) for n in range(9)]
    for fields, options, turns in [
        ("", {}, 5),
        ("max_turns: 2", {}, 2),
        ("max_turns: 2", {"max_iterations": 3}, 3),
    ]:
        agent, _ = build(f"tools: [glob]\n{fields}", "", replies, **options)
        assert (await agent.run("go")).iterations == turns


async def test_context_budget_caps_the_prompt(build):
    agent, provider = build("context_budget: 900", "", [done()] * 12)
    for _ in range(5):
        await agent.run("word " * 200)
    assert (await agent.run("go")).usage.input_tokens <= 900
    assert len(provider.requests[-1].messages) < 11


async def test_disable_history(build, project):
    agent, _ = build("disable_history: true", history=project / "h.db")
    await agent.run("go")
    assert not (project / "h.db").exists()


def test_sync_use_and_typed_failures(write):
    provider = ScriptedProvider([done("one"), ModelNotFoundError("No such model.")])
    with FileAgent(read_agent(write()), provider) as agent:
        assert agent.run_sync("go").text == "one"
        with pytest.raises(ModelNotFoundError):
            agent.run_sync("go")


def test_wrong_arguments(write):
    file = read_agent(write("initial_tasks: [x]"))
    with pytest.raises(ConfigError, match="names no model"):
        FileAgent(file)
    with pytest.raises(ConfigError, match="set approval on that Environment"):
        FileAgent(file, "ollama:x", environment=Environment(), approval=Approval())
    with pytest.raises(ConfigError, match="uses tasks"):
        FileAgent(file, "ollama:x", environment=Environment())


async def test_another_agent_takes_over_a_conversation_without_the_old_instructions(build, project):
    options = {"history": project / "h.db", "conversation_id": "c"}
    await build("instructions: Speak like a pirate", **options)[0].run("first")
    agent, provider = build(**options)
    await agent.run("second")
    seen = " ".join(message.content for message in provider.requests[0].messages)
    assert "first" in seen
    assert "pirate" not in seen


async def test_many_agents_share_a_file_and_a_provider(write):
    file, provider = read_agent(write("", "Do {{ user_prompt }}")), ScriptedProvider([done()] * 20)
    agents = [FileAgent(file, provider) for _ in range(20)]
    await asyncio.gather(*(agent.run(str(n)) for n, agent in enumerate(agents)))
    assert [agent.memory.all()[0].content for agent in agents] == [f"Do {n}" for n in range(20)]


async def test_a_subagent_has_its_own_file_and_no_more_rights(write, project):
    write(name="lead")
    body = "{{ is_subagent }} {{ parent_agent }} {{ user_prompt }}"
    write(
        "tools: [write_file]\nprefetch: [{tool: run, args: {command: touch y}}]", body, name="my-b"
    )
    replies = [call("spawn_my_b", task="sub"), call("write_file", path="x", content=""), done("b")]
    provider = ScriptedProvider([*replies, done()])
    async with load_agent("lead", "my-b", provider=provider) as agent:
        events = await events_of(agent)
    assert provider.requests[1].messages[-1].content == "True lead sub"
    assert results_of(agent)[0].content == "b"
    assert not (project / "x").exists()
    assert not (project / "y").exists()
    assert {event.agent for event in events} == {None, "spawn_my_b"}
    spent = sum(event.usage.total_tokens for event in events if event.type == "usage")
    assert events[-1].result.usage.total_tokens == spent


async def test_spawn_agent_copies_the_agent(build):
    agent, _ = build("tools: [@agents]", "", [call("spawn_agent", task="t"), done("sub"), done()])
    await agent.run("go")
    assert results_of(agent)[0].content == "sub"


async def test_a_file_picks_only_from_the_hosts_mcp_servers(build):
    agent, _ = build("mcp_servers: {gitt: null}", mcp_servers=[McpServer("git", command="unused")])
    with pytest.raises(ConfigError, match=r"3: there is no MCP server 'gitt'. Did you mean git"):
        await agent.prepare()


@pytest.mark.slow
async def test_an_mcp_safelist(build):
    script = Path(__file__).parent.parent / "mcp" / "plain_server.py"
    async with McpServer("plain", command=sys.executable, args=[script]) as server:
        first, *others = [tool.name for tool in server.tools]
        for fields, expected in [
            ("mcp_servers: {plain: null}", {first, *others}),
            (f"mcp_servers: {{plain: [{first}]}}", {first}),
            (f"mcp_servers: [plain]\ntools: [-{first}]", set(others)),
            ("", set()),
        ]:
            assert await names(build(fields, mcp_servers=[server])[0]) == expected


async def test_each_call_of_a_subagent_has_its_own_steps_and_tasks(write):
    write(name="lead")
    body = "<!-- forge:step name=one -->\n{{ task_summary }}\n<!-- forge:step name=two -->\nEnd"
    write("initial_tasks: [Look]", body, name="b")
    work = [call("update_task", id=1, status="completed"), done(), done("b")]
    provider = ScriptedProvider([*[call("spawn_b", task="t"), *work] * 2, done()])
    async with load_agent("lead", "b", provider=provider) as agent:
        await agent.run("go")
    assert [result.content for result in results_of(agent)[:2]] == ["b", "b"]
    assert provider.requests[5].messages[-1].content == "1. [pending] Look\n\nt"
