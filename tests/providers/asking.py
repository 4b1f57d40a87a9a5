"""Short ways to ask a provider."""

import json

from forge.messages import Message, Reply, Request, ToolSpec, Usage
from forge.providers import Retry
from tests.model_server import Raw

OPENAI, CLAUDE, GEMINI = "openai:gpt-5.5", "anthropic:claude-sonnet-5-5", "google:gemini-3.5-flash"
HOSTED = [OPENAI, CLAUDE, GEMINI]
EVERY_FORMAT = ["compat:m", "ollama:m", *HOSTED]
EVERY_KIND = ["llamacpp:m", "vllm:m", "lmstudio:m", *EVERY_FORMAT]

AT_ONCE = Retry(base_delay=0)
HELLO = (Message("user", "Hello."),)
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = ToolSpec("weather", "The forecast.", CITY)
TWO_CALLS = (("weather", {"city": "Oslo"}), ("weather", {"city": "Lima"}))


def weather(city: str) -> str:
    """The forecast."""
    return f"Rain in {city}"


async def ask(provider, messages=HELLO, **settings):
    chunks = [chunk async for chunk in provider.stream(Request(messages, **settings))]
    return Reply(
        text="".join(chunk.text for chunk in chunks),
        reasoning="".join(chunk.reasoning for chunk in chunks),
        attempts=tuple(call for chunk in chunks for call in chunk.calls),
        finish_reason=chunks[-1].finish_reason,
        usage=chunks[-1].usage or Usage(),
        provider_data=chunks[-1].provider_data,
    )


def answered(reply):
    """The reply as a message, and a result for each of its calls."""
    return [reply.to_message(), *(Message("tool", "Rain", call_id=c.id) for c in reply.attempts)]


def turns_of(request):
    body = request.body
    return body.get("messages") or body.get("input") or body["contents"]


def refusal(message, status=400, headers=None, **more):
    return Raw({"error": {"message": message, **more}}, status, headers=headers or {})


def events(*items):
    body = [b"data: %b\n\n" % json.dumps(item).encode() for item in items]
    return Raw(body, content_type="text/event-stream")
