"""Model strings such as "ollama:qwen3:4b"."""

from typing import Any

from forge.errors import ConfigError
from forge.providers.provider import Provider


def create_provider(model: str, **settings: Any) -> Provider:
    """The provider for a model string. `settings` go to its constructor."""
    raise ConfigError(f"Unknown model {model!r}.")
