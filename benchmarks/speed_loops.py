"""The same agent in each library, and as a bare httpx loop. speed.py runs this.

    python speed_loops.py NAME BASE_URL STEPS [AGENTS]

Each function imports its library, and gives a callable that builds an agent and runs one prompt.
Printing is off and the step limit is lifted; all other settings are the library's defaults.
"""

import json
import sys
import time

MAX_STEPS = 10_000
FILLER = "The quick brown fox jumps over the lazy dog. " * 25

pages_read: list[int] = []


def read_page(number: int) -> str:
    """Read one page of the book.

    Args:
        number: The page's number.
    """
    pages_read.append(number)
    return f"Page {number}. {FILLER}"[:1000]


def floor(url):
    import asyncio

    import httpx

    schema = {"type": "object", "properties": {"number": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "read_page", "parameters": schema}}]

    async def ask(client, messages):
        body = {"model": "m", "messages": messages, "tools": tools, "stream": True}
        text = arguments = ""
        async with client.stream("POST", "chat/completions", json=body) as response:
            async for line in response.aiter_lines():
                for choice in json.loads(line[6:])["choices"] if line.startswith("data: {") else ():
                    text += choice["delta"].get("content") or ""
                    for call in choice["delta"].get("tool_calls", ()):
                        arguments += call["function"].get("arguments", "")
        return text, arguments

    async def run(prompt):
        messages = [{"role": "user", "content": prompt}]
        # There is no TLS here, so loading certificates would only raise the floor.
        async with httpx.AsyncClient(base_url=url, verify=False, timeout=None) as client:
            while True:
                text, arguments = await ask(client, messages)
                if not arguments:
                    return text
                result = await asyncio.to_thread(read_page, **json.loads(arguments))
                function = {"name": "read_page", "arguments": arguments}
                call = {"id": "c", "type": "function", "function": function}
                messages.append({"role": "assistant", "tool_calls": [call]})
                messages.append({"role": "tool", "tool_call_id": "c", "content": result})

    return lambda prompt: asyncio.run(run(prompt))


def forge(url, agents=1):
    import asyncio

    from forge import DefaultAgent
    from forge.providers import create_provider

    provider = create_provider("compat:m", base_url=url)

    async def one(prompt):
        async with DefaultAgent(provider, tools=[read_page], max_iterations=MAX_STEPS) as agent:
            return (await agent.run(prompt)).text

    async def run(prompt):
        [answer] = set(await asyncio.gather(*(one(prompt) for _ in range(agents))))
        return answer

    return lambda prompt: asyncio.run(run(prompt))


def smolagents(url):
    from smolagents import LogLevel, OpenAIModel, ToolCallingAgent, tool

    model = OpenAIModel("m", api_base=url, api_key="unused")
    settings = {"max_steps": MAX_STEPS, "verbosity_level": LogLevel.OFF}
    return lambda prompt: ToolCallingAgent([tool(read_page)], model, **settings).run(prompt)


def pydantic_ai(url):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="unused"))
    limits = UsageLimits(request_limit=MAX_STEPS)
    return lambda p: Agent(model, tools=[read_page]).run_sync(p, usage_limits=limits).output


def openai_agents(url):
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="unused"))

    def run(prompt):
        agent = agents.Agent(name="reader", model=model, tools=[agents.function_tool(read_page)])
        return agents.Runner.run_sync(agent, prompt, max_turns=MAX_STEPS).final_output

    return run


def agno(url):
    from agno.agent import Agent
    from agno.models.openai.like import OpenAILike

    model = OpenAILike(id="m", base_url=url, api_key="unused")
    return lambda prompt: Agent(model=model, tools=[read_page], telemetry=False).run(prompt).content


def peak_megabytes() -> float:
    """On Linux, getrusage would count the memory of the process that started this one."""
    if sys.platform == "linux":
        with open("/proc/self/status", encoding="utf-8") as status:
            return next(int(row.split()[1]) for row in status if "VmHWM" in row) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(run, steps: int, agents: int) -> float:
    """Seconds of CPU, in all threads, for a run that did all that it was asked."""
    pages_read.clear()
    started = time.process_time()
    answer = run(f"Read {steps} pages.")
    seconds = time.process_time() - started
    if answer != "Finished." or sorted(pages_read) != sorted([*range(1, steps + 1)] * agents):
        raise SystemExit(f"It read {len(pages_read)} of {steps * agents} pages, and said: {answer}")
    return seconds


def main(name: str, url: str, steps: int, agents: int = 1) -> None:
    loops = (floor, forge, smolagents, pydantic_ai, openai_agents, agno)
    build = {loop.__name__.replace("_", "-"): loop for loop in loops}[name]
    run = build(url) if agents == 1 else build(url, agents)
    if steps > 1 and agents == 1:
        measure(run, 1, 1)  # Imports that wait for first use are no part of a step.
    cpu = measure(run, steps, agents)
    print(json.dumps({"cpu": cpu, "megabytes": peak_megabytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
