"""A served model and an unmodified OpenAI client, for the tests in this folder."""

from contextlib import contextmanager

import openai

from forge.providers import Retry
from forge.server import create_app
from tests.loopback_app import running

HELLO = [{"role": "user", "content": "hello"}]


def function(name, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


TOOLS = [function("weather", city={"type": "string"}), function("double", n={"type": "integer"})]


@contextmanager
def client_of(provider, **options):
    app = create_app(provider, retry=Retry(1, base_delay=0), **options)
    with (
        running(app) as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="key", max_retries=0) as client,
    ):
        yield client
