"""Ways to reach a model."""

from typing import TYPE_CHECKING

from forge.exports import lazy
from forge.providers.names import create_provider
from forge.providers.provider import FunctionProvider, Provider
from forge.providers.retry import Retry
from forge.providers.scripted import ScriptedProvider

if TYPE_CHECKING:
    from forge.providers.compatible import OpenAICompatibleProvider
    from forge.providers.local import LocalProvider
    from forge.providers.ollama import OllamaProvider

__all__ = [
    "FunctionProvider",
    "LocalProvider",
    "OllamaProvider",
    "OpenAICompatibleProvider",
    "Provider",
    "Retry",
    "ScriptedProvider",
    "create_provider",
]

__getattr__ = lazy(
    __name__,
    LocalProvider="local",
    OllamaProvider="ollama",
    OpenAICompatibleProvider="compatible",
)
