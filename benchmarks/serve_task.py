"""One tool task, as each client's own documentation would write it. serve_clients.py runs this.

python serve_task.py CLIENT BASE_URL MODEL
"""

import json
import sys

QUESTION = "How many bolts are in stock?"
STOCK = 4172
MAX_TOKENS = 200
MAX_REQUESTS = 4

asked: list[str] = []


def count_stock(item: str) -> str:
    """Count how many of an item are in stock."""
    asked.append(item)
    return f"{STOCK} in stock" if "bolt" in item.lower() else "No such item."


def with_openai(url: str, model: str) -> str:
    from openai import OpenAI

    client = OpenAI(base_url=url, api_key="unused")
    schema = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
    function = {"name": "count_stock", "description": count_stock.__doc__, "parameters": schema}
    messages = [{"role": "user", "content": QUESTION}]
    for _ in range(MAX_REQUESTS):
        completion = client.chat.completions.create(
            model=model,
            messages=messages,
            tools=[{"type": "function", "function": function}],
            temperature=0,
            max_tokens=MAX_TOKENS,
        )
        message = completion.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = count_stock(json.loads(call.function.arguments)["item"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError(f"No answer in {MAX_REQUESTS} requests.")


def with_pydantic_ai(url: str, model: str) -> str:
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(
        OpenAIChatModel(model, provider=OpenAIProvider(base_url=url, api_key="unused")),
        tools=[count_stock],
        model_settings={"temperature": 0, "max_tokens": MAX_TOKENS},
    )
    return agent.run_sync(QUESTION, usage_limits=UsageLimits(request_limit=MAX_REQUESTS)).output


def with_openai_agents(url: str, model: str) -> str:
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    agent = agents.Agent(
        name="clerk",
        model=agents.OpenAIChatCompletionsModel(model, AsyncOpenAI(base_url=url, api_key="unused")),
        tools=[agents.function_tool(count_stock)],
        model_settings=agents.ModelSettings(temperature=0, max_tokens=MAX_TOKENS),
    )
    return agents.Runner.run_sync(agent, QUESTION, max_turns=MAX_REQUESTS).final_output


if __name__ == "__main__":
    name, url, model = sys.argv[1:]
    run = {
        "openai": with_openai,
        "pydantic-ai": with_pydantic_ai,
        "openai-agents": with_openai_agents,
    }[name]
    try:
        said = run(url, model)
    except Exception as error:
        solved, said = False, f"{type(error).__name__}: {error}"
    else:
        solved = bool(asked) and str(STOCK) in said.replace(",", "")
    print(json.dumps({"solved": solved, "calls": len(asked), "said": said}))
