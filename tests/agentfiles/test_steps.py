import asyncio

import pytest

from forge import ConfigError, ProviderError, Reason, State
from forge.agentfiles import StepEnd, StepError
from forge.environment import Approval, Budget
from forge.memory import History
from tests.scripting import call, done, events_of

TWO = """
    About {{ user_prompt }}.
    <!-- forge:step name="draft" assign="draft" temperature=0.5 reasoning_effort="high" -->
    {{ step_number }}/{{ total_steps }} {{ step_name }} {{ is_looping_step }}
    <!-- tsu:step name="polish" -->
    Polish {{ draft }}
"""
DOWN = ProviderError("The server is down.", retryable=False)


def prompts(provider):
    firsts = (request.messages for request in provider.requests if len(request.messages) == 2)
    return [messages[1].content for messages in firsts]


def statuses(events):
    return [(e.name, e.status, e.iterations) for e in events if isinstance(e, StepEnd)]


def warnings(events):
    return " ".join(event.message for event in events if event.type == "warning")


async def test_steps_share_the_preamble_and_pass_variables_on(build):
    agent, provider = build("reasoning_effort: low", TWO, [done("rough"), done("fine")])
    events = await events_of(agent, "cats")
    assert prompts(provider) == ["About cats.\n1/2 draft False", "About cats.\nPolish rough"]
    sampling = [(r.temperature, r.reasoning_effort) for r in provider.requests]
    assert sampling == [(0.5, "high"), (None, "low")]
    assert statuses(events) == [("draft", "done", 1), ("polish", "done", 1)]
    assert [event.type for event in events].count("turn_end") == 1
    result = events[-1].result
    assert (result.text, result.iterations) == ("fine", 2)
    spent = [event.usage for event in events if event.type == "usage"]
    assert result.usage == spent[0] + spent[1]


async def test_a_directive_runs_once_in_the_preamble_and_each_time_in_a_step(build):
    ticks = iter(range(1, 9))

    def tick() -> int:
        """Count."""
        return next(ticks)

    body = """
        <!-- forge:tool name="tick" assign="once" -->
        <!-- forge:step name="loop" repeat_until="{{ each > 2 }}" -->
        <!-- forge:tool name="tick" assign="each" -->
        {{ user_prompt }} {{ once }} {{ each }} {{ iteration }}/{{ max_iterations }}
    """
    options = {"optional_tools": [tick], "approval": Approval(allow="tick")}
    agent, provider = build("", body, [done()] * 2, **options)
    await agent.run("go")
    assert prompts(provider) == ["go 1 2 1/10", "go 1 3 2/10"]


async def test_a_loop_warns_at_its_limit(build):
    body = '<!-- forge:step name="s" assign="x" repeat_while="x != \'ok\'" max_iterations=2 -->'
    agent, _ = build("", body, [done("no")] * 2)
    events = await events_of(agent)
    assert statuses(events) == [("s", "at limit", 2)]
    assert "reached max_iterations (2)" in warnings(events)


@pytest.mark.parametrize(
    ("task", "true"),
    [
        ("status: pending", "pending_tasks pending_required_tasks incomplete_tasks"),
        ("optional: true", "pending_tasks incomplete_tasks"),
        ("status: in_progress", "incomplete_tasks in_progress_tasks"),
        ("status: blocked", "incomplete_tasks blocked_tasks"),
        ("status: completed", "all_tasks_complete"),
        ("status: cancelled", "all_tasks_complete"),
    ],
)
async def test_the_named_conditions(sent, task, true):
    kinds = ("pending", "pending_required", "incomplete", "in_progress", "blocked")
    names = [*(f"has_{kind}_tasks" for kind in kinds), "all_tasks_complete"]
    body = " ".join(f"{{{{ '{n.removeprefix('has_')}' if {n} else '' }}}}" for n in names)
    message = await sent(f"initial_tasks: [{{title: t, {task}}}]", body, replies=[done()] * 3)
    assert message.split() == [*true.split(), "go"]


async def test_a_step_is_retried_afresh(build):
    agent, provider = build("", "<!-- forge:step name=s max_retries=1 -->", [DOWN, done("ok")])
    assert (await agent.run("go")).text == "ok"
    assert prompts(provider) == ["go", "go"]


async def test_a_failure_names_the_step_the_one_before_the_variables_and_each_attempt(build):
    body = TWO.replace('"polish"', '"polish" max_retries=1')
    agent, _ = build("max_turns: 1", body, [done(), DOWN, call("nothing")])
    with pytest.raises(StepError) as raised:
        await agent.run("go")
    assert str(raised.value) == (
        "Step 'polish' (2 of 2, after 'draft') failed. Attempt 1: The server is down. "
        "Attempt 2: it used all of its max_turns. Variables: user_prompt, draft."
    )
    assert raised.value.result.reason is Reason.ERROR


async def forever() -> None:
    """Wait."""
    await asyncio.Event().wait()


async def test_a_step_that_may_fail_assigns_none(build):
    body = TWO.replace('name="draft"', 'name="draft" timeout=0.05 continue_on_error=true')
    body = body.replace("{{ step_number }}", "{{ forever() }}")
    agent, provider = build("", body, tools=[forever], approval=Approval(allow="*"))
    events = await events_of(agent)
    assert statuses(events) == [("draft", "skipped", 1), ("polish", "done", 1)]
    assert prompts(provider) == ["About go.\nPolish None"]
    assert "timeout of 0.05 s" in warnings(events)


async def test_a_cancel_ends_the_call_the_step_and_the_turn(build):
    replies = [call("forever"), done("rough"), done("fine")]
    agent, _ = build("", TWO, replies, tools=[forever], approval=Approval(allow="*"))
    events = []
    async for event in agent.stream("go"):
        events.append(event)
        if event.type == "tool_call_start":
            agent.cancel()
    assert [event.type for event in events[-3:]] == ["tool_call_end", "step_end", "turn_end"]
    assert events[-1].result.reason is Reason.CANCELLED
    assert (await agent.run()).text == "fine"


async def test_a_spent_budget_ends_the_run(build):
    agent, _ = build("", TWO, budget=Budget(turns=1))
    assert (await agent.run("go")).reason is Reason.BUDGET


async def test_an_answer_goes_to_the_step_that_asked(build):
    agent, provider = build("", TWO, [call("ask_question", question="Which?"), done("b"), done()])
    assert (await agent.run("go")).text == "Which?"
    assert agent.state is State.AWAITING_INPUT
    await agent.run("The second")
    assert provider.requests[1].messages[-1].content.endswith("The second")
    assert prompts(provider)[-1] == "About go.\nPolish b"


async def test_only_the_last_step_is_typed(build):
    agent, _ = build("", TWO, [done("rough"), done(7)] * 2, output_type=int)
    assert [(await agent.run(prompt)).output for prompt in ("go", "again")] == [7, 7]


async def test_a_stored_run_goes_on_where_it_stopped(build, project):
    options = {"history": project / "h.db", "conversation_id": "c", "approval": Approval(allow="*")}
    fields = "tools: [shell]\nprefetch: [{tool: shell, args: {command: echo fetched >> log}}]"
    body = TWO + '    <!-- forge:step name="end" -->\n    End {{ draft }}'
    work = call("shell", command="echo worked >> log")
    first, _ = build(fields, body, [done("rough"), work, DOWN], **options)
    with pytest.raises(StepError):
        await first.run("cats")

    second, provider = build(fields, body, [done(), done("fine")], **options)
    result = await second.run()
    assert (result.text, prompts(provider)) == ("fine", ["About cats.\nEnd rough"])
    assert (project / "log").read_text(encoding="utf-8") == "fetched\nworked\n"

    third, _ = build(fields, body, [], **options)
    assert await third.run() == result
    with History(project / "h.db") as history:
        assert [(info.id, info.agent) for info in history.conversations()] == [("c", "a")]

    changed, _ = build(fields, body.replace('"polish"', '"other"'), [], **options)
    with pytest.raises(ConfigError, match="ran the steps draft, polish, end"):
        await changed.run()


@pytest.mark.parametrize(("last", "calls"), [("", 3), ('repeat_until="true"', 1)])
async def test_open_tasks_hold_back_only_a_last_step_that_runs_once(build, last, calls):
    body = f'<!-- forge:step name="plan" -->Plan<!-- forge:step name="work" {last} -->Work'
    replies = [call("add_task", title="t"), *[done()] * 4]
    agent, provider = build("tools: [@tasks]", body, replies)
    await agent.run("go")
    assert provider.requests[2].messages[-1].content.startswith("Work")
    assert len(provider.requests) == 2 + calls
