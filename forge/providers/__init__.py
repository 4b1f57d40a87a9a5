"""Ways to reach a model."""

from forge.providers.names import create_provider
from forge.providers.provider import FunctionProvider, Provider
from forge.providers.retry import Retry
from forge.providers.scripted import ScriptedProvider

__all__ = ["FunctionProvider", "Provider", "Retry", "ScriptedProvider", "create_provider"]
