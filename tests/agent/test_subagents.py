import asyncio

import pytest

from forge import ConfigError, DefaultAgent, Environment, ProviderError, Usage, tool
from forge.environment import Approval, Budget, Limits, TaskList
from forge.providers import ScriptedProvider
from forge.subagents import spawn_tool
from forge.tools.asking import asking_tools
from tests.scripting import call, done, events_of, results_of, scripted

SPAWN = call("spawn_agent", task="Count the sheep")
ASK = call("expert", task="Count the sheep")


def count():
    return "7 sheep"


def spawner(*replies, tools=(count,), **options):
    agent, provider = scripted(*replies, environment=Environment(tools, **options))
    agent.register_tool(spawn_tool(agent))
    return agent, provider


def with_expert(child, *replies, **options):
    expert = child.as_tool("expert", "Knows sheep.")
    return scripted(*replies, environment=Environment([expert], **options))[0]


async def test_a_child_has_the_parents_tools_and_a_memory_of_its_own():
    tools, tasks = [count, *asking_tools(print)], TaskList(["Parent's task"], reminders=0)
    agent, provider = spawner(SPAWN, call("count"), done("7"), done(), tools=tools, tasks=tasks)
    await agent.run("private words")
    assert [m.content for m in results_of(agent)][:-1] == ["7"]
    seen = "".join(message.content for message in provider.requests[2].messages)
    assert "7 sheep" in seen
    for hidden in ("private words", "spawn_agent", "ask_user", "Parent's task", "update_task"):
        assert hidden not in seen


async def test_events_arrive_labelled_once_and_usage_rolls_up():
    heard = []
    agent, _ = spawner(SPAWN, call("count"), done("7"), done(), on_event=heard.append)
    events = await events_of(agent)
    assert heard == events
    assert [e for e in events if e.type in ("turn_start", "turn_end")] == [events[0], events[-1]]
    usages = [event for event in events if event.type == "usage"]
    assert [event.agent for event in usages] == [None, "spawn_agent", "spawn_agent", None]
    assert events[-1].result.usage == agent.usage == sum((e.usage for e in usages), Usage())


async def test_children_run_at_once_and_can_be_told_apart():
    both = asyncio.Barrier(2)

    async def meet():
        await both.wait()

    child, _ = scripted(call("meet"), call("meet"), done("a"), done("a"), tools=[meet])
    agent = with_expert(child, ASK * 2, done())
    events = await events_of(agent)
    assert [m.content for m in results_of(agent)[:2]] == ["a", "a"]
    assert len({event.conversation_id for event in events if event.agent == "expert"}) == 2
    assert child.memory.all() == []


async def test_depth_is_limited():
    agent, _ = spawner(SPAWN, SPAWN, SPAWN, *[done()] * 3, limits=Limits(subagent_depth=2))
    ends = [e for e in await events_of(agent) if e.type == "tool_call_end" and e.is_error]
    assert [(e.agent, e.name) for e in ends] == [("spawn_agent/spawn_agent", "spawn_agent")]


@pytest.mark.parametrize(
    "policy",
    [
        {"approval": Approval()},
        {"approval": Approval(allow="*", deny="erase")},
        {"before_tool": lambda call: call.name != "erase"},
    ],
)
async def test_a_child_has_no_more_permissions_than_its_parent(policy):
    erased = []
    erase = tool(lambda: erased.append(1), name="erase")
    own = Environment([erase], approval=Approval(allow="*"))
    child, provider = scripted(call("erase"), done(), environment=own)
    await with_expert(child, ASK, done(), **policy).run("go")
    assert erased == []
    assert "Refused" in provider.requests[1].messages[-1].content


async def test_a_spawned_childs_call_is_asked_about_once():
    asked = []
    approval = Approval(ask=lambda call, effect: asked.append(call.name) or True)
    await spawner(SPAWN, call("count"), done(), done(), approval=approval)[0].run("go")
    assert asked == ["count"]


async def test_the_budget_is_shared():
    budget = Budget(turns=3)
    agent, provider = spawner(SPAWN, *[call("count")] * 5, budget=budget)
    result = await agent.run("go")
    assert (result.reason, len(provider.requests)) == ("budget", 3)
    assert budget.spent.tokens == result.usage.total_tokens


async def test_cancel_reaches_a_child_whose_last_events_still_arrive():
    async def hang():
        agent.cancel()
        await asyncio.sleep(60)

    agent, _ = spawner(SPAWN, call("hang"), tools=[hang])
    before = asyncio.all_tasks()
    *_, inner, outer, end = await events_of(agent)
    assert (inner.name, outer.name, end.result.reason) == ("hang", "spawn_agent", "cancelled")
    assert asyncio.all_tasks() == before


async def test_pause_reaches_a_child():
    def hold():
        agent.pause()

    agent, provider = spawner(SPAWN, call("hold"), done(), done(), tools=[hold])
    async for event in agent.stream("go"):
        if event.type == "tool_call_end" and event.name == "hold":
            await asyncio.sleep(0.06)
            assert len(provider.requests) == 2
            agent.resume()
    assert event.result.reason == "task_completion"


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        (ProviderError("Down."), "(error). Down."),
        (call("ask_question", question="Q?"), "asked: Q?"),
    ],
)
async def test_a_child_that_does_not_finish_is_an_error_result(reply, text):
    agent, _ = spawner(SPAWN, reply, done())
    assert (await agent.run("go")).reason == "task_completion"
    assert results_of(agent)[0].is_error
    assert text in results_of(agent)[0].content


async def test_each_call_gets_the_childs_own_output_type_and_a_fresh_task_list():
    own = Environment(tasks=TaskList(["Look"], reminders=1))
    finish = call("update_task", id=1, status="completed")
    child, _ = scripted(*[done(0), finish, done(7)] * 2, environment=own, output_type=int)
    environment = with_expert(child).environment
    assert [(await environment.call("expert", {"task": "t"})).value for _ in range(2)] == [7, 7]


def test_a_model_string_is_not_an_agent_to_spawn():
    with pytest.raises(ConfigError, match="DefaultAgent"):
        spawn_tool("ollama:qwen3:4b")


async def test_a_fork_keeps_the_type_of_the_answer():
    agent, _ = scripted(done("many"), done(3), output_type=int)
    assert (await agent.fork(Environment()).run("Count.")).output == 3


async def test_a_spawned_copy_answers_its_subtask_in_text():
    agent, _ = scripted(
        call("spawn_agent", task="Name one."), done("Ada"), done(1), output_type=int
    )
    agent.register_tool(spawn_tool(agent))
    assert (await agent.run("Count.")).output == 1
    assert results_of(agent)[0].content == "Ada"


async def test_a_subclass_makes_its_own_subagents_and_they_answer_in_text():
    class Logging(DefaultAgent):
        def __init__(self, provider, **options):
            super().__init__(provider, **options)
            self.log = []

        def register_tool(self, tool, *, replace=False):
            self.log.append("register_tool")
            return super().register_tool(tool, replace=replace)

        def fork(self, environment):
            self.log.append("fork")
            return super().fork(environment)

    provider = ScriptedProvider([SPAWN, done("seven"), done(7)])
    agent = Logging(provider, tools=[count], output_type=int)
    agent.register_tool(spawn_tool(agent))
    assert (await agent.run("go")).output == 7
    assert results_of(agent)[0].content == "seven"
    assert agent.log == ["register_tool", "fork"]
