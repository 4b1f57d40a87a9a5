import itertools
from types import SimpleNamespace

import pytest

from forge import Environment, ToolCall
from forge.environment import Limits
from forge.environment.loops import LoopDetector
from forge.tools.coding.shell import Shell
from tests.scripting import call, done, events_of, scripted


def look(query: dict):
    return "nothing"


async def play(replies, tools=(look,), **limits):
    """The ending, and the iterations in which a loop was reported."""
    environment = Environment(tools, limits=Limits(**limits))
    agent, provider = scripted(*replies, done(), environment=environment, max_iterations=50)
    events, iteration, reported = await events_of(agent), 0, []
    for event in events:
        iteration = getattr(event, "iteration", iteration)
        reported += [iteration] * (event.type == "loop_detected")
    told = provider.requests[-1].messages
    return events[-1].result.reason, reported, sum("got the same" in m.content for m in told)


def cycle(period, length):
    return [call("look", query={"n": [step % period]}) for step in range(length)]


@pytest.mark.parametrize("period", [1, 2, 3])
async def test_a_cycle_is_warned_at_its_third_repeat_and_ended_when_it_fills_the_window(period):
    assert await play(cycle(period, 12)) == ("loop", [3 * period, 10], 1)


async def test_the_order_of_keys_does_not_hide_a_loop():
    pair = [call("look", query={"a": 1, "b": 2}), call("look", query={"b": 2, "a": 1})]
    assert await play(pair * 3, loop_window=4) == ("loop", [3, 4], 1)


async def test_invalid_calls_loop_too():
    assert (await play([call("missing")] * 10))[0] == "loop"


async def test_a_new_loop_gets_a_new_warning():
    replies = [*cycle(1, 3), *[call("look", query={})] * 3]
    assert await play(replies) == ("task_completion", [3, 6], 2)


async def test_polling_with_changing_results_is_no_loop():
    counter = itertools.count()

    def look(query: dict):
        return next(counter)

    assert await play(cycle(1, 12), [look]) == ("task_completion", [], 0)


def test_one_reply_of_equal_calls_is_only_warned():
    notes, outcomes = [], [(ToolCall("ping"), "ok")] * 10
    assert LoopDetector(10).review(outcomes, lambda event: None, notes.append) is None
    assert "same call (ping) 10 times" in notes[0].content


async def test_it_can_be_off():
    assert await play(cycle(1, 12), loop_window=None) == ("task_completion", [], 0)


async def test_each_prompt_starts_afresh():
    agent, _ = scripted(*[done()] * 4)
    for _ in range(4):
        assert "loop_detected" not in [event.type for event in await events_of(agent)]


@pytest.mark.parametrize(("codes", "is_loop"), [(itertools.repeat(1), True), (range(10), False)])
async def test_the_time_that_a_command_took_does_not_hide_a_loop(codes, is_loop):
    class Slowing:
        endings = zip(codes, itertools.count())

        async def run(self, command, **options):
            code, seconds = next(self.endings)
            return SimpleNamespace(output="FAIL", exit_code=code, seconds=seconds)

    shell = Shell(Slowing(), 10, 600).shell
    replies = [call("shell", command="make")] * 10
    agent, _ = scripted(*replies, done(), tools=[shell], max_iterations=11)
    assert ((await agent.run("go")).reason == "loop") is is_loop
