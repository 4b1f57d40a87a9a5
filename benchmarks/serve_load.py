"""Many streams at once through Forge's server, against a loopback model.

The model answers nobody until every request has reached it, so the streams are all open together.
Each asks for its own number and must get that back: half as text, and half as a tool call.

    python benchmarks/serve_load.py [--streams 200]
"""

import argparse
import asyncio
import json
import sys
import time
from collections import Counter
from pathlib import Path

import httpx
import psutil
from served import forge_server

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.model_server import Answer, ModelServer
from tests.scripting import call

WORDS = "word " * 100
PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [{"type": "function", "function": {"name": "record", "parameters": PARAMETERS}}]
CHUNK_SECONDS = 0.02


def model_for(streams: int) -> ModelServer:
    everyone = asyncio.Barrier(streams)

    async def reply(request):
        n = int(request.body["messages"][-1]["content"])
        await everyone.wait()
        return Answer(WORDS + (call("record", n=n) if n % 2 else str(n)), delay=CHUNK_SECONDS)

    return ModelServer(reply, chunk_size=5, record=False)


async def check(client: httpx.AsyncClient, n: int) -> str | None:
    """What was wrong with stream number `n`, if anything."""
    messages = [{"role": "user", "content": str(n)}]
    body = {"messages": messages, "tools": TOOLS if n % 2 else None, "stream": True}
    try:
        response = (await client.post("chat/completions", json=body)).raise_for_status()
    except httpx.HTTPError as error:
        return repr(error)
    *events, last = [line[6:] for line in response.text.splitlines() if line.startswith("data: ")]
    if last != "[DONE]":
        return last
    deltas = [json.loads(event)["choices"][0]["delta"] for event in events]
    text = "".join(delta.get("content", "") for delta in deltas).strip()
    calls = [
        json.loads(c["function"]["arguments"]) for d in deltas for c in d.get("tool_calls", ())
    ]
    expected = (WORDS.strip(), [{"n": n}]) if n % 2 else (f"{WORDS}{n}", [])
    return None if (text, calls) == expected else "wrong content"


async def load(url: str, streams: int) -> list[str | None]:
    limits = httpx.Limits(max_connections=None)
    client = httpx.AsyncClient(base_url=url, limits=limits, timeout=None, trust_env=False)
    async with client, asyncio.timeout(300):
        return await asyncio.gather(*(check(client, n) for n in range(streams)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--streams", type=int, default=200)
    streams = parser.parse_args().streams
    with model_for(streams) as model, forge_server("compat:m", model.url) as (url, pid):
        server = psutil.Process(pid)
        cpu, started = sum(server.cpu_times()[:2]), time.monotonic()
        errors = Counter(filter(None, asyncio.run(load(url, streams))))
        seconds, cpu = time.monotonic() - started, sum(server.cpu_times()[:2]) - cpu
        memory = server.memory_info().rss / 1e6
    print(f"{streams} concurrent streams, {errors.total()} errors, {seconds:.1f} s")
    print(f"Server: {cpu / streams * 1000:.0f} ms of CPU a stream, {memory:.0f} MB afterwards")
    for error, count in errors.most_common():
        print(f"{count} x {error}")
    sys.exit(bool(errors))


if __name__ == "__main__":
    main()
