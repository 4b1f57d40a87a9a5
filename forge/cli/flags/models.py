"""The flags that choose a model, with the user's settings as their defaults."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from attrs import Factory, evolve, frozen
from typer import Option

from forge._support.suggestions import did_you_mean
from forge.agentfiles.file.other_hosts import is_model_word
from forge.cli.setup.config import Config, StoredModel
from forge.errors import ConfigError
from forge.providers import Provider, create_provider
from forge.providers.local.engine import prompt_cache_mode
from forge.providers.registry import Backend, backend_of
from forge.providers.thinking import ZeroUnlessThinking
from forge.settings import Settings

DEFAULT_MODEL = "local:"


@frozen(kw_only=True)
class ModelChoice:
    """A model and its settings. An agent file's rank between the `flagged` and the `stored`."""

    name: str
    base_url: str | None
    context_window: int | None
    max_tokens: int | None
    flagged: Settings
    stored: Settings

    @property
    def backend(self) -> Backend:
        return backend_of(self.name)

    @property
    def settings(self) -> Settings:
        """For a command that runs no agent file."""
        return self.flagged.over(self.stored)

    def provider_options(self) -> dict[str, Any]:
        settings = self.settings
        usual = None if self.backend.hosted else ZeroUnlessThinking()
        return {
            "base_url": self.base_url,
            "context_window": self.context_window,
            "temperature": usual if settings.temperature is None else settings.temperature,
            "max_tokens": self.max_tokens,
            "reasoning_effort": settings.reasoning_effort,
        }

    def provider(self, *, has_history: bool = False) -> Provider:
        """The embedded engine may keep on disk a conversation that is stored there anyway."""
        options = self.provider_options()
        if has_history and self.backend.embedded:
            options["prompt_cache"] = prompt_cache_mode(None, default="conversation")
        return create_provider(self.name, **options)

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
            help="A model string such as ollama:granite3.3:2b, or an alias. "
            f"Default: FORGE_MODEL, the agent's, the settings, then '{DEFAULT_MODEL}'.",
        ),
    ] = None
    base_url: Annotated[
        str | None, Option(metavar="URL", help="The address of the model's server.")
    ] = None
    settings: Settings = Factory(Settings)
    context_window: Annotated[
        int | None,
        Option(
            min=1,
            metavar="TOKENS",
            help="How much the model can read at once. Default: what the server reports.",
        ),
    ] = None
    max_tokens: Annotated[
        int | None,
        Option(min=1, metavar="TOKENS", help="The longest reply. Default: what there is room for."),
    ] = None

    def choose(self, config: Config, agents_model: str | None = None) -> ModelChoice:
        """The flag wins over the variable, that over the agent, and that over the settings."""
        variable = os.environ.get("FORGE_MODEL", "").strip()
        asked = self.model or variable or agents_model or config.model or DEFAULT_MODEL
        name = config.model_aliases.get(asked, asked)
        if is_model_word(name):
            raise ConfigError(
                f"{name} is Claude Code's short name for a model. Give a model string, or make it "
                f"an alias: forge config set model-alias {name} MODEL"
            )
        if ":" not in name and (suggestion := did_you_mean(name, config.model_aliases)):
            raise ConfigError(f"There is no model or alias {name!r}.{suggestion}")
        if self.base_url and agents_model and not (self.model or variable):
            _require_same_key(name, config)
        stored = config.models.get(name, StoredModel())
        return ModelChoice(
            name=name,
            base_url=self.base_url or stored.base_url,
            context_window=self.context_window or stored.context_window,
            max_tokens=self.max_tokens or stored.max_tokens,
            flagged=self.settings,
            stored=stored.settings,
        )

    def to_store(self) -> StoredModel:
        """What these flags say of the model."""
        return StoredModel(
            base_url=self.base_url,
            context_window=self.context_window,
            max_tokens=self.max_tokens,
            settings=self.settings,
        )

    def switched(self, old: str, new: str, config: Config) -> "ModelFlags":
        """The flags for another model. Another provider's key must not go to this one's server."""
        bare = ModelFlags(model=new)
        return evolve(self, model=new) if bare.choose(config).backend is backend_of(old) else bare


def _require_same_key(agents_model: str, config: Config) -> None:
    """By choosing the provider, a file would choose which key goes to the --base-url."""
    backend = backend_of(agents_model)
    usual = config.model or DEFAULT_MODEL
    has_key = backend.hosted or os.environ.get("FORGE_API_KEY")
    if has_key and backend is not backend_of(config.model_aliases.get(usual, usual)):
        raise ConfigError(
            f"The agent file chooses {agents_model}, so that provider's API key would be sent to "
            "your --base-url. If you want that, name the model with --model too."
        )


def well_formed(model: str) -> str:
    """Only the form is checked: the server, the key or the extra may come later."""
    if not backend_of(model).embedded or ":" not in model:
        create_provider(model, base_url="http://localhost", api_key="unused")
    return model


async def close_provider(provider: Provider) -> None:
    if aclose := getattr(provider, "aclose", None):
        await aclose()
