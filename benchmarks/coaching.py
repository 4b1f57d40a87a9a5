"""What each coaching technique is worth, on the tuning half.

python benchmarks/coaching.py llamacpp: --base-url URL --limit 32 --without arithmetic

Replies are cached, so a run pays only for the steps that the change reaches.
"""

import argparse
import asyncio
from contextlib import aclosing

from forge.agent.agent import Agent
from forge.evals.cache import CachedProvider
from forge.evals.runner import run_case
from forge.evals.suites import load_suite
from forge.model.coaching.coach import Coach
from forge.model.coaching.techniques import TECHNIQUES
from forge.providers import create_provider
from forge.settings import Settings


class CountingProvider(CachedProvider):
    """A reply that is stopped gets no count from the server, so this counts characters."""

    written = 0

    async def stream(self, request):
        async with aclosing(super().stream(request)) as chunks:
            async for chunk in chunks:
                self.written += len(chunk.text)
                yield chunk


async def measure(options):
    if options.whole_calls:
        Coach.doubts = lambda *_: False
    techniques = frozenset(options.only or TECHNIQUES) - frozenset(options.without)
    provider = CountingProvider(
        create_provider(options.model, base_url=options.base_url, temperature=0, max_tokens=300)
    )

    def make_agent(environment, max_iterations):
        settings = Settings(techniques=techniques, max_iterations=max_iterations)
        return Agent(provider, settings, environment=environment)

    cases = load_suite("tasks", half="tune", limit=options.limit)
    solved = 0
    changed = 0
    for case in cases:
        outcome = await run_case(case, make_agent)
        solved += outcome.fault is None
        changed += bool(outcome.unrequested_changes)
        print(f"{case.id}: {outcome.fault or 'solved'}", flush=True)
        if outcome.fault:
            print("".join(f"    {line}\n" for line in outcome.transcript), end="")
    print(f"Solved {solved} of {len(cases)}. Tasks with an unrequested change: {changed}.")
    print(f"The model wrote {provider.written:,} characters.")
    await provider.aclose()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--limit", type=int, default=32)
    parser.add_argument("--only", nargs="+", choices=TECHNIQUES, metavar="TECHNIQUE")
    parser.add_argument("--without", nargs="+", choices=TECHNIQUES, metavar="TECHNIQUE", default=[])
    parser.add_argument("--whole-calls", action="store_true", help="stop no doubted call early")
    asyncio.run(measure(parser.parse_args()))
