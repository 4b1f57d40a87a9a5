"""How much of each prompt llama-server finds in its cache, over a long run in an 8k window.

The server reads every real request, but writes one token, and a scripted reply takes the place of
its own. So any model will do. The counts are the server's.

    python -m benchmarks.prompt_cache MODEL.gguf [--steps 200] [--server llama-server]
"""

import argparse
import asyncio
import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from itertools import pairwise
from pathlib import Path

import pytest
from attrs import evolve

from benchmarks.ollama_server import free_port
from forge import Chunk, DefaultAgent, ModelInfo, Request
from forge.providers import create_provider
from tests.conversations import asks_for_summary
from tests.programs import serving
from tests.scripting import call, done

WINDOW = 8192
# The last tokens of a prompt open the reply, and may be split differently once text follows them.
_SLACK = 8
_WORDS = ("river", "stone", "market", "winter", "lantern", "harbour", "letter", "garden", "bridge")


def page(number: int) -> str:
    """Read a page."""
    return f"Page {number}. {' '.join(random.Random(number).choices(_WORDS, k=200))}"[:1000]


class Ventriloquist:
    """A provider that has the server read each prompt, and then answers for it."""

    def __init__(self, url: str, steps: int) -> None:
        self.server = create_provider("llamacpp:", base_url=url)
        self._replies = iter([*(call("page", number=n) for n in range(steps)), done()])

    async def describe(self) -> ModelInfo:
        return await self.server.describe()

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        reading = evolve(request, max_tokens=1, constraint=None)
        usage = [chunk.usage async for chunk in self.server.stream(reading)][-1]
        summary = "I have read the earlier pages in order, and will go on with the next."
        yield Chunk(summary if asks_for_summary(request) else next(self._replies), usage=usage)


async def measure(url: str, steps: int) -> dict[str, object]:
    provider, events = Ventriloquist(url, steps), []
    async with DefaultAgent(provider, tools=[page], max_iterations=steps + 9) as agent:
        async for event in agent.stream("Read every page, in order."):
            events.append(event)
            if event.type == "usage":
                counts = f"{event.usage.cached_tokens} of {event.usage.input_tokens} cached"
                print(counts, event.cache_miss or "", file=sys.stderr)
    await provider.server.aclose()
    if (result := events[-1].result).reason != "task_completion":
        raise SystemExit(f"The run ended with {result.reason}: {result.text}")
    calls = [event for event in events if event.type == "usage"]
    usages = [event.usage for event in calls]
    hits = [new.cached_tokens >= old.input_tokens - _SLACK for old, new in pairwise(usages)]
    misses = (event for event, hit in zip(calls[1:], hits, strict=True) if not hit)
    return {
        "steps": steps,
        "requests": len(calls),
        "retries": sum(event.type == "retry" for event in events),
        "largest_prompt": max(usage.input_tokens for usage in usages),
        "requests_with_the_last_prompt_cached": sum(hits),
        "share_of_requests": round(sum(hits) / len(hits), 3),
        "prompt_tokens": result.usage.input_tokens,
        "cached_tokens": result.usage.cached_tokens,
        "share_of_tokens": round(result.usage.cached_tokens / result.usage.input_tokens, 3),
        "misses": Counter(event.cache_miss or "unexplained" for event in misses),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--server", default="llama-server", help="the program")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    if shutil.which(given.server) is None:
        parser.error(f"{given.server} was not found. Install llama.cpp, or pass --server.")
    if not given.gguf.is_file() or given.steps < 1:
        parser.error("Give the path of a GGUF model, and at least one step.")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    settings = f"--host 127.0.0.1 --port {port} -c {WINDOW} -np 1 -t {given.threads}".split()
    command = [given.server, "-m", given.gguf, *settings]
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            serving(command, f"{url}/health", Path(folder, "log")),
        ):
            print(json.dumps(asyncio.run(measure(url, given.steps)), indent=2))
    except pytest.fail.Exception as error:
        raise SystemExit(error.msg) from None


if __name__ == "__main__":
    main()
