"""A turn has an answer or fails, and a model that never pauses can still be stopped."""

import asyncio
from itertools import count

import pytest

from forge import Chunk, DefaultAgent, Environment, ForgeError, ModelInfo, ToolResult
from forge.environment import Budget
from tests.conversations import Responder
from tests.scripting import call, done, events_of, scripted


async def save(text: str) -> str:
    """Save a text."""
    return "Saved."


@pytest.mark.parametrize(
    "replies",
    [
        ["", ""],
        [" \n", "<think>Hm.</think>"],
        ["Let me check.", ""],
        ["Let me check." + call("save", text="a"), "", ""],
        [done(" ")],
        [call("converse", message="")],
    ],
)
async def test_a_turn_with_no_answer_fails(replies):
    agent, _ = scripted(*replies, tools=[save])
    with pytest.raises(ForgeError, match="gave no answer") as raised:
        await agent.run("go")
    assert raised.value.result.reason == "error"


async def test_a_write_that_failed_does_not_stand_for_an_answer():
    def send():
        return ToolResult("Only one of two went.", is_error=True, may_have_written=True)

    agent, _ = scripted(call("send"), done(""), tools=[send])
    with pytest.raises(ForgeError, match="gave no answer") as raised:
        await agent.run("go")
    assert [each.name for each in raised.value.result.writes] == ["send"]


@pytest.mark.parametrize(
    ("chunk", "cause"),
    [(Chunk(" "), "empty"), (Chunk(reasoning="Hm", finish_reason="length"), "cut off")],
)
async def test_a_native_turn_with_no_answer_names_the_cause(chunk, cause):
    with pytest.raises(ForgeError, match=cause):
        await DefaultAgent(Responder(lambda _: chunk, native=True)).run("go")


async def test_changes_that_are_declared_done_need_no_words():
    agent, _ = scripted(call("save", text="a"), done(""), tools=[save])
    assert (await agent.run("go")).reason == "task_completion"


class NeverPauses:
    async def describe(self):
        return ModelInfo()

    async def stream(self, request):
        for _ in count():
            yield Chunk()


async def test_a_budget_of_seconds_stops_a_stream_that_never_pauses():
    agent = DefaultAgent(NeverPauses(), environment=Environment(budget=Budget(seconds=0.05)))
    assert (await agent.run("go")).reason == "budget"


async def test_a_cancel_stops_a_stream_that_never_pauses():
    agent = DefaultAgent(NeverPauses())
    asyncio.get_running_loop().call_later(0.05, agent.cancel)
    assert (await agent.run("go")).reason == "cancelled"


ROUND = "Wait, but the user said to read the file first. "


@pytest.mark.parametrize("settings", [{}, {"coach": True}, {"allow_text": True}])
async def test_text_that_loops_is_no_answer(settings):
    agent, _ = scripted(ROUND * 100, ROUND * 100, **settings)
    events = await events_of(agent)
    assert events[-1].result.reason == "loop"
    assert [event.type for event in events if hasattr(event, "message")] == ["loop_detected"]


async def test_a_model_that_loops_once_may_still_answer():
    agent, _ = scripted(ROUND * 100, "Here it is.")
    assert (await agent.run("go")).text == "Here it is."


@pytest.mark.parametrize(("finish_reason", "reason"), [("length", "loop"), ("stop", "text")])
async def test_native_text_that_repeats_is_a_loop_only_if_it_never_ends(finish_reason, reason):
    provider = Responder(lambda _: Chunk(ROUND * 100, finish_reason=finish_reason), native=True)
    assert (await DefaultAgent(provider).run("go")).reason == reason


async def test_a_summary_that_loops_is_not_kept():
    long = " ".join(map(str, range(300)))
    agent, _ = scripted(done(long), done(), ROUND * 100)
    await agent.run("One")
    await agent.run("Two")
    await agent.compact()
    assert not any(ROUND.strip() in message.content for message in agent.memory.all())


class NarratesThenThinks:
    """It goes on thinking after a few words, unless thinking is switched off."""

    async def describe(self):
        return ModelInfo(native_tools=True)

    async def stream(self, request):
        if request.reasoning_effort == "none":
            yield Chunk("Here it is.")
            return
        yield Chunk("Let me check.")
        for _ in range(1000):
            yield Chunk(reasoning=ROUND)
        yield Chunk(finish_reason="length")


async def test_words_before_endless_thinking_are_no_answer():
    events = await events_of(DefaultAgent(NarratesThenThinks()))
    assert events[-1].result.text == "Here it is."
    assert sum(event.type == "reasoning_delta" for event in events) < 50
