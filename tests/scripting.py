"""Short ways to write a model's replies."""

import json

from forge import DefaultAgent
from forge.providers import ScriptedProvider


def call(tool_name, /, **arguments):
    return f"<tool>{json.dumps({'tool_name': tool_name, 'arguments': arguments})}</tool>"


def done(result="done"):
    return call("task_completion", result=result)


def scripted(*replies, **options):
    """An agent that plays these replies, and its provider."""
    provider = ScriptedProvider(replies)
    return DefaultAgent(provider, **options), provider


async def events_of(agent, prompt="go"):
    return [event async for event in agent.stream(prompt)]


def results_of(agent):
    return [message for message in agent.memory.all() if message.role == "tool"]
