import asyncio
import threading

import pytest

from forge import ConfigError, DefaultAgent, Environment, ToolContext
from forge.prompts import notes
from tests.scripting import call, done, events_of, results_of, scripted


def user_messages(agent):
    return [m.content for m in agent.memory.all() if m.role == "user" and not m.is_note]


async def test_steering_from_another_thread_lands_after_the_whole_round():
    def work(text: str):
        agent.steer(text)

    agent, _ = scripted(call("work", text="A") + call("work", text="B"), done(), tools=[work])
    events = await events_of(agent)
    assert [event.text for event in events if event.type == "steering"] == ["A", "B"]
    assert [m.role for m in agent.memory.all()][1:6] == [
        "assistant",
        "tool",
        "tool",
        "user",
        "user",
    ]


async def test_steering_that_arrives_during_the_answer_is_not_lost():
    def interrupt(event):
        if event.type == "usage" and user_messages(agent) == ["go"]:
            agent.steer("In French.")

    agent, _ = scripted(done("Yes"), done("Oui"), environment=Environment(on_event=interrupt))
    assert (await agent.run("go")).text == "Oui"


async def test_follow_ups_run_in_order_within_the_turn():
    def work():
        agent.follow_up("second")
        agent.follow_up("third")

    agent, _ = scripted(call("work"), done("1"), done("2"), done("3"), tools=[work])
    events = await events_of(agent, "first")
    assert user_messages(agent) == ["first", "second", "third"]
    assert [event.result.text for event in events if event.type == "turn_end"] == ["3"]


async def test_a_follow_up_is_not_taken_for_the_answer_to_a_question():
    agent, _ = scripted(call("ask_question", question="Which?"), done(), done())
    agent.follow_up("later")
    assert (await agent.run("go")).reason == "ask_question"
    await agent.run("this one")
    assert user_messages(agent) == ["go", "this one", "later"]


@pytest.mark.parametrize(
    ("then", "reason"), [("resume", "task_completion"), ("cancel", "cancelled")]
)
async def test_a_pause_holds_until_another_thread_ends_it(then, reason):
    def work():
        agent.pause()

    agent, provider = scripted(call("work"), done(), tools=[work])
    async for event in agent.stream("go"):
        if event.type == "tool_call_end" and event.name == "work":
            await asyncio.sleep(0.06)
            assert len(provider.requests) == 1
            await asyncio.to_thread(getattr(agent, then))
    assert event.result.reason == reason


def test_cancel_from_another_thread_ends_a_sync_tool_and_the_agent_runs_again():
    noticed = threading.Event()

    def hang(context: ToolContext):
        agent.cancel()
        while not context.cancelled:
            noticed.wait(0.005)
        noticed.set()

    agent, _ = scripted(call("hang") * 2, done(), tools=[hang])
    with agent:
        assert agent.run_sync("go").reason == "cancelled"
        assert noticed.wait(10)
        assert [m.content for m in results_of(agent)] == [notes.INTERRUPTED, notes.NOT_RUN]
        assert agent.run_sync("again").reason == "task_completion"


def test_cancel_from_another_thread_ends_a_stalled_stream():
    class Stalled:
        async def stream(self, request):
            threading.Thread(target=agent.cancel).start()
            yield await asyncio.sleep(600)

    with DefaultAgent(Stalled()) as agent:
        assert agent.run_sync("go").reason == "cancelled"


@pytest.mark.parametrize("text", ["", " ", None])
def test_an_empty_message_is_refused(text):
    with pytest.raises(ConfigError):
        scripted()[0].steer(text)


async def test_steering_does_not_cost_the_last_iteration_its_answer():
    environment = Environment(on_event=lambda event: event.type == "usage" and agent.steer("Late"))
    agent, _ = scripted(done("Yes"), done(), environment=environment, max_iterations=1)
    assert (await agent.run("go")).text == "Yes"
    await agent.run("next")
    assert user_messages(agent) == ["go", "next", "Late"]


async def test_a_follow_up_that_missed_its_turn_is_taken_by_a_run_with_no_prompt():
    agent, _ = scripted(done("1"), done("2"))
    await agent.run("first")
    agent.follow_up("second")
    result = await agent.run()
    assert (result.text, result.iterations) == ("2", 1)


async def test_a_cancel_ends_a_pause():
    agent, _ = scripted(done())
    agent.pause()
    async for event in agent.stream("go"):
        if event.type == "user_input":
            agent.cancel()
    assert event.result.reason == "cancelled"
    assert (await asyncio.wait_for(agent.run(), 60)).reason == "task_completion"
