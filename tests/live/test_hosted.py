"""The real hosted APIs. Each test runs only if its vendor's key is set, and costs a little.

FORGE_LIVE_OPENAI, FORGE_LIVE_ANTHROPIC and FORGE_LIVE_GOOGLE name another model to try.
"""

import os
from contextlib import aclosing

import pytest

from forge import DefaultAgent
from forge.errors import AuthenticationError, ModelNotFoundError
from forge.providers import create_provider

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]

VENDORS = {
    "openai": ("gpt-5.5", ["OPENAI_API_KEY"]),
    "anthropic": ("claude-sonnet-5-5", ["ANTHROPIC_API_KEY"]),
    "google": ("gemini-3.5-flash", ["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
}


@pytest.fixture(params=VENDORS)
def model(request):
    name, variables = VENDORS[request.param]
    if not any(map(os.environ.get, variables)):
        pytest.skip(f"{variables[0]} is not set")
    return f"{request.param}:{os.environ.get(f'FORGE_LIVE_{request.param.upper()}', name)}"


def locker_code(owner: str) -> str:
    """The code of a person's locker."""
    return {"ada": "4711", "bo": "9034"}.get(owner.lower(), "none")


@pytest.mark.parametrize("protocol", ["native", "xml"])
@pytest.mark.parametrize("effort", [None, "low"])
async def test_a_task_with_tools_and_a_second_turn(model, protocol, effort):
    async with aclosing(create_provider(model, temperature=0, reasoning_effort=effort)) as provider:
        agent = DefaultAgent(provider, tools=[locker_code], protocol=protocol)
        result = await agent.run("Tell me the locker codes of Ada and Bo.")
        assert "4711" in result.text and "9034" in result.text
        assert result.usage.input_tokens > 0 and result.usage.output_tokens > 0
        agent.system_prompt = "Be brief."  # Signatures that were bound to the old one must go.
        assert "9034" in (await agent.run("Repeat Bo's code.")).text


async def test_a_wrong_key_and_an_unknown_model_are_told_apart(model):
    for provider, error in [
        (create_provider(model, api_key="not-a-key"), AuthenticationError),
        (create_provider(f"{model}-no-such-model"), ModelNotFoundError),
    ]:
        async with aclosing(provider):
            with pytest.raises(error):
                await DefaultAgent(provider).run("Hello.")
