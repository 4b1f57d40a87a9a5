"""A file's agent is a `DefaultAgent` in all that surrounds its templates."""

import asyncio

import pytest

from forge import ConfigError, Environment, Reason, tool
from forge.agentfiles import load_agent, read_agent
from forge.environment import Budget
from forge.memory import History
from forge.providers import ScriptedProvider
from tests.scripting import call, done, events_of

TWO_STEPS = '<!-- forge:step name="one" -->\nFirst {{ x }}\n<!-- forge:step name="two" -->\nSecond'
PREFETCH = "prefetch: [{tool: look, assign: x}]"
NUMBER = {"type": "integer"}


@tool(read_only=True)
def look() -> str:
    return "seen"


def system_of(request):
    return request.messages[0].content


@pytest.mark.parametrize("body", ["{{ user_prompt }}", TWO_STEPS])
async def test_a_system_prompt_follows_the_instructions_as_text(build, body):
    fields = f"instructions: Be brief.\n{PREFETCH}"
    agent, provider = build(fields, body, [done()] * 2, tools=[look], system_prompt="Say {{ 1 }}.")
    await agent.run("go")
    assert provider.requests
    for request in provider.requests:
        assert system_of(request).endswith("Be brief.\n\nSay {{ 1 }}.")


async def test_an_answer_and_a_compaction_keep_the_whole_system_prompt(build):
    replies = [call("ask_question", question="Which?"), done(), "A summary.", done()]
    agent, provider = build("instructions: Be brief.", "", replies, system_prompt="Be kind.")
    await agent.run("go")
    await agent.run("That one.")
    await agent.compact()
    assert len({system_of(request) for request in provider.requests}) == 1


async def test_incomplete_work_sends_the_model_back(build):
    objections = iter(["Run the tests.", None])
    agent, provider = build(
        "", "", [done("early"), done("late")], incomplete_work=objections.__next__
    )
    result = await agent.run("go")
    assert result.text == "late"
    assert "Run the tests." in provider.requests[1].messages[-1].content


def test_an_unknown_option_is_named(build):
    with pytest.raises(ConfigError, match=r"no option 'temprature'.*temperature"):
        build(temprature=0)


async def test_a_listener_gets_what_the_stream_gives(build):
    heard = []
    agent, _ = build(PREFETCH, TWO_STEPS, [done()] * 2, tools=[look], on_event=heard.append)
    streamed = await events_of(agent)
    assert heard == streamed
    outline = [event.type for event in heard if event.type.startswith(("turn", "step"))]
    assert outline == ["turn_start", *["step_start", "step_end"] * 2, "turn_end"]
    assert heard[1].name == "look"


async def test_a_subagent_in_a_prefetch_is_heard_and_counted(write):
    write(name="helper")
    write("prefetch: [{tool: spawn_helper, args: {task: Look.}}]")
    heard = []
    provider = ScriptedProvider([done(), done()])
    async with load_agent("a", "helper", provider=provider, on_event=heard.append) as agent:
        streamed = await events_of(agent)
    assert heard == streamed
    costs = [event.usage.total_tokens for event in heard if event.type == "usage"]
    assert len(costs) == 2
    assert streamed[-1].result.usage.total_tokens == sum(costs)


@pytest.mark.parametrize("body", ["{{ x }}", TWO_STEPS])
async def test_a_budget_of_seconds_cuts_a_prefetch_short(build, body):
    @tool(name="look", read_only=True)
    async def never() -> None:
        await asyncio.Event().wait()

    agent, provider = build(PREFETCH, body, tools=[never], budget=Budget(seconds=0.05))
    result = await agent.run("go")
    assert result.reason is Reason.BUDGET
    assert provider.requests == []


async def test_a_fork_keeps_the_type_of_the_answer(build):
    agent, _ = build("", "", [done("many"), done(3)], output_type=NUMBER)
    async with agent.fork(Environment()) as fork:
        assert (await fork.run("Count.")).output == 3


async def test_model_settings_are_fields_and_options_win(build, write):
    write("protocol: json\ncoach: yes\ntemperature: 0.5", name="base")
    fields = "extends: base\nchain_of_thought: true\ncoach: off"
    agent, provider = build(fields, "", temperature=0.1)
    await agent.run("go")
    request = provider.requests[0]
    assert '{"tool_name"' in system_of(request)
    assert "one short sentence" in system_of(request)
    assert request.temperature == 0.1
    file = read_agent("a")
    assert file.protocol == "json"
    assert file.coach is False


@pytest.mark.parametrize(
    ("field", "fault"),
    [
        ("protocol: jsno", "unknown protocol 'jsno'"),
        ("coach: maybe", "coach must be"),
        ("temperature: hot", "temperature must be a number"),
        ("reasoning_effort: much", "reasoning_effort must be one of"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(build, field, fault):
    with pytest.raises(ConfigError, match=rf"a\.md:3: {fault}"):
        build(field)


async def test_a_turn_that_ends_before_its_first_message_stores_nothing(build, project):
    """A batch, or --continue, would try to go on with a conversation that has no prompt."""
    path = project / "history.db"
    body = "{{ 1 / 0 if user_prompt == 'first' else user_prompt }}"
    agent, _ = build("initial_tasks: [{title: Look, optional: true}]", body, history=path)
    with pytest.raises(ConfigError):
        await agent.run("first")
    with History(path) as history:
        assert history.store.read(agent.conversation_id) == []
        await agent.run("second")
        assert [info.title for info in history.conversations()] == ["second"]


async def test_a_warning_about_the_model_reaches_the_turn_after_prepare(build):
    """The command prepares its agents, and shows only what their streams give."""
    agent, _ = build("tools: ['@coding']", "", [done()] * 2, constrain=True)
    await agent.prepare()
    events = [*await events_of(agent), *await events_of(agent)]
    (warning,) = [event for event in events if event.type == "warning"]
    assert "cannot constrain" in warning.message


async def test_a_follow_up_waits_for_the_last_step(build, project):
    body = TWO_STEPS.replace('name="one"', 'name="one" assign="y"') + " {{ y }}"
    stored = {"history": project / "history.db", "conversation_id": "c", "output_type": NUMBER}
    replies = [done("A"), done(2), call("ask_question", question="Which?")]
    agent, provider = build(PREFETCH, body, replies, tools=[look], **stored)
    agent.follow_up("And another.")
    assert (await agent.run("go")).reason is Reason.ASK_QUESTION
    sent = [request.messages[-1].content for request in provider.requests]
    assert sent[1].startswith("Second A")
    assert sent[2].endswith("And another.")

    successor, _ = build(PREFETCH, body, [done(3)], tools=[look], **stored)
    events = await events_of(successor, "That one.")
    assert events[-1].result.output == 3
    assert "step_start" not in [event.type for event in events]
