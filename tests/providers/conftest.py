from contextlib import ExitStack

import pytest

from forge.providers import create_provider
from tests.model_server import ModelServer
from tests.providers.asking import EVERY_KIND
from tests.providers.vendor_streams import FORMATS

_VENDORS = ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "GOOGLE_GEMINI", "FORGE")


@pytest.fixture(autouse=True)
def no_real_settings(monkeypatch):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    for vendor in _VENDORS:
        monkeypatch.delenv(f"{vendor}_API_KEY", raising=False)
        monkeypatch.delenv(f"{vendor}_BASE_URL", raising=False)


@pytest.fixture
def serve():
    """Starts a server that speaks every wire format."""
    with ExitStack() as stack:
        yield lambda replies=(), **options: stack.enter_context(
            ModelServer(replies, formats=FORMATS, **options)
        )


@pytest.fixture
def connect(serve):
    """A provider for a model string, and its own server, which gives these replies."""

    def connect(model, *replies, routes=None, **settings):
        server = serve(replies, routes=routes)
        return create_provider(model, base_url=server.url, **settings), server

    return connect


@pytest.fixture(params=EVERY_KIND)
def model(request):
    return request.param
