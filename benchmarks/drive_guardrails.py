"""One task through forge-guardrails in prompt mode. Here, `forge` is that project's package.

It follows the project's quick start, with its `respond` tool to finish and its own exception for
data that was not found. Only its llamafile client has a prompt mode; that speaks Chat Completions.
"""

import asyncio
from functools import partial

from driver_pipe import Pipe

import forge as guardrails

SYSTEM_PROMPT = "You are a helpful assistant. Use the available tools to answer the user."

pipe = Pipe()


class Client(guardrails.LlamafileClient):
    async def send(self, *args, **kwargs):
        reply = await super().send(*args, **kwargs)
        usage = self.last_usage[0]
        pipe.tell(
            reply=reply, input_tokens=usage.prompt_tokens, output_tokens=usage.completion_tokens
        )
        return reply


def call(name, /, **arguments):
    return pipe.call(name, arguments, guardrails.ToolResolutionError)


def define(name, description, parameters):
    spec = guardrails.ToolSpec.from_json_schema(name, description, parameters)
    return guardrails.ToolDef(spec, partial(call, name))


async def solve(url, model, window, prompt, tools, max_model_calls):
    offered = [*(define(*tool) for tool in tools), guardrails.respond_tool()]
    workflow = guardrails.Workflow(
        name="task",
        description="Do what the user asks.",
        tools={tool.name: tool for tool in offered},
        required_steps=[],  # Naming them would give away the solution.
        terminal_tool=guardrails.RESPOND_TOOL_NAME,
        system_prompt_template=SYSTEM_PROMPT,
    )
    client = Client(model, base_url=url, mode="prompt", temperature=0, timeout=None)
    context = guardrails.ContextManager(guardrails.TieredCompact(keep_recent=2), window)
    runner = guardrails.WorkflowRunner(client, context, max_iterations=max_model_calls)
    return await runner.run(workflow, prompt)


try:
    pipe.finish(answer=str(asyncio.run(solve(**pipe.task))))
except guardrails.ForgeError as error:
    if isinstance(error, guardrails.errors.BackendError):
        raise  # The server's failure says nothing about the harness.
    pipe.finish(gave_up=f"{type(error).__name__}: {error}")
