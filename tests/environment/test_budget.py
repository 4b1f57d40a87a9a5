import asyncio

import pytest

from forge import ConfigError, DefaultAgent, Environment, Usage
from forge.environment import Budget, Prices
from tests.scripting import call, done, events_of, results_of, scripted


def step(n: int):
    return n


def spender(budget):
    replies = [call("step", n=n) for n in range(3)]
    return scripted(*replies, done(), environment=Environment([step], budget=budget))


@pytest.mark.parametrize(
    ("limit", "options", "calls"),
    [
        ("turns", {"turns": 2}, 2),
        ("tokens", {"tokens": 1}, 1),
        ("cost", {"cost": 1, "prices": Prices(1e6, 0)}, 1),
    ],
)
async def test_a_spent_budget_ends_the_turn(limit, options, calls):
    budget = Budget(**options)
    agent, provider = spender(budget)
    *_, reached, end = await events_of(agent)
    assert (reached.limit, end.result.reason, len(provider.requests)) == (limit, "budget", calls)
    assert (budget.spent.turns, budget.spent.tokens) == (calls, agent.usage.total_tokens)


async def test_a_budget_lasts_across_runs_until_it_is_reset():
    budget = Budget(turns=2)
    agent, provider = spender(budget)
    assert [(await agent.run("go")).reason for _ in range(2)] == ["budget"] * 2
    assert len(provider.requests) == 2
    budget.reset()
    assert (await agent.run("go")).reason == "task_completion"


async def test_agents_that_run_at_once_cannot_overspend_turns():
    budget = Budget(turns=4)
    pairs = [spender(budget) for _ in range(3)]
    await asyncio.gather(*(agent.run("go") for agent, _ in pairs))
    assert sum(len(provider.requests) for _, provider in pairs) == 4


async def test_seconds_end_a_long_tool_call():
    async def hang():
        await asyncio.sleep(60)

    environment = Environment([hang], budget=Budget(seconds=0.3))
    agent, _ = scripted(call("hang"), environment=environment)
    assert (await agent.run("go")).reason == "budget"
    calls = [each for message in agent.memory.all() for each in message.calls]
    assert [m.is_error for m in results_of(agent)] == [True] * len(calls)


async def test_seconds_end_a_long_model_call_and_stop_between_runs():
    class Stalled:
        async def stream(self, request):
            yield await asyncio.sleep(60)

    budget = Budget(seconds=0.05)
    *_, reached, end = await events_of(
        DefaultAgent(Stalled(), environment=Environment(budget=budget))
    )
    assert (reached.limit, end.result.reason) == ("seconds", "budget")
    assert budget.spent.seconds == budget.spent.seconds >= 0.05


def test_cached_tokens_have_their_own_price():
    usage = Usage(input_tokens=3_000_000, cached_tokens=1_000_000, output_tokens=1_000_000)
    assert (Prices(2, 10).cost_of(usage), Prices(2, 10, cached=0).cost_of(usage)) == (16, 14)


@pytest.mark.parametrize("options", [{"turns": 0}, {"seconds": "5"}, {"cost": 1}, {"prices": 3}])
def test_a_bad_budget_is_refused(options):
    with pytest.raises(ConfigError):
        Budget(**options)
