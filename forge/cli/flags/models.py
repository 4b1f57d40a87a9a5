"""Choosing the model: the flags for it, and what they leave to the settings."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from attrs import evolve, frozen
from typer import Option

from forge._support.suggestions import did_you_mean
from forge.cli.setup.config import Config, ModelSettings
from forge.errors import ConfigError
from forge.model.model import ProtocolName
from forge.providers import Provider, create_provider

DEFAULT_MODEL = "local:"
# These choose their own temperature: some of their models refuse any other.
_HOSTED = ("openai", "anthropic", "google")


@frozen
class ModelChoice:
    """`options` are for the agent, and `settings` for the provider."""

    name: str
    protocol: ProtocolName
    constrain: bool | str
    coach: bool | None
    settings: dict[str, Any]

    def options(self) -> dict[str, Any]:
        return {"protocol": self.protocol, "constrain": self.constrain, "coach": self.coach}

    def provider(self) -> Provider:
        return create_provider(self.name, **self.settings)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Provider]:
        """A provider that is closed when the block ends."""
        provider = self.provider()
        try:
            yield provider
        finally:
            await close_provider(provider)


@frozen(kw_only=True)
class ModelFlags:
    model: Annotated[
        str | None,
        Option(
            "--model",
            "-m",
            metavar="MODEL",
            help="A model string such as ollama:qwen3:4b, or an alias. "
            f"Default: FORGE_MODEL, the agent's, the settings, then '{DEFAULT_MODEL}'.",
        ),
    ] = None
    base_url: Annotated[str | None, Option(metavar="URL", help="The model's server.")] = None
    protocol: Annotated[ProtocolName | None, Option(help="How calls are written.")] = None
    constrain: Annotated[
        bool | None, Option(help="Constrain decoding to valid calls. Default: where possible.")
    ] = None
    coach: Annotated[
        bool | None, Option(help="Examples, reminders and second draws. Default: for small models.")
    ] = None
    temperature: Annotated[
        float | None, Option(min=0, metavar="T", help="Default: 0, or a hosted model's own.")
    ] = None
    reasoning_effort: Annotated[
        str | None, Option(metavar="LEVEL", help="Such as low, medium or high.")
    ] = None
    context_window: Annotated[
        int | None, Option(min=1, metavar="TOKENS", help="Default: what the server reports.")
    ] = None

    def choose(self, config: Config, agents_model: str | None = None) -> ModelChoice:
        """The flag wins over the variable, that over the agent, and that over the settings."""
        variable = os.environ.get("FORGE_MODEL", "").strip()
        asked = self.model or variable or agents_model or config.model or DEFAULT_MODEL
        name = config.model_aliases.get(asked, asked)
        if ":" not in name and (suggestion := did_you_mean(name, config.model_aliases)):
            raise ConfigError(f"There is no model or alias {name!r}.{suggestion}")
        if self.base_url and agents_model and not (self.model or variable):
            _require_same_key(name, config)
        stored = config.models.get(name, ModelSettings())
        greedy = self.temperature is None and prefix_of(name) not in _HOSTED
        constrain = stored.constrain if self.constrain is None else self.constrain
        settings = {
            "base_url": self.base_url or stored.base_url,
            "context_window": self.context_window or stored.context_window,
            "temperature": 0.0 if greedy else self.temperature,
            "reasoning_effort": self.reasoning_effort,
        }
        protocol = self.protocol or stored.protocol or "auto"
        coach = stored.coach if self.coach is None else self.coach
        return ModelChoice(
            name, protocol, "auto" if constrain is None else constrain, coach, settings
        )

    def switched(self, old: str, new: str, config: Config) -> "ModelFlags":
        """The flags for another model. Another provider's key must not go to this one's server."""
        same = prefix_of(config.model_aliases.get(new, new)) == prefix_of(old)
        return evolve(self, model=new) if same else ModelFlags(model=new)


def _require_same_key(agents_model: str, config: Config) -> None:
    """By choosing the provider, a file would choose which key goes to the --base-url."""
    prefix, usual = prefix_of(agents_model), config.model or DEFAULT_MODEL
    has_key = prefix in _HOSTED or os.environ.get("FORGE_API_KEY")
    if has_key and prefix != prefix_of(config.model_aliases.get(usual, usual)):
        raise ConfigError(
            f"The agent's model is {agents_model}, whose key would go to your --base-url. "
            "If you mean that, name the model with --model too."
        )


def well_formed(model: str) -> str:
    """Only the form is checked: the server, the key or the extra may come later."""
    if prefix_of(model) != "local" or ":" not in model:
        create_provider(model, base_url="http://localhost", api_key="unused")
    return model


def prefix_of(model: str) -> str:
    return model.partition(":")[0].strip().lower()


async def close_provider(provider: Provider) -> None:
    if aclose := getattr(provider, "aclose", None):
        await aclose()
