"""Model strings such as "ollama:qwen3:4b"."""

import inspect
from importlib import import_module
from typing import Any

from forge._support.suggestions import did_you_mean
from forge.errors import ConfigError
from forge.providers.provider import Provider

_COMPATIBLE = ("compatible", "OpenAICompatibleProvider")
_PROVIDERS = {
    "local": ("local.provider", "LocalProvider"),
    "ollama": ("ollama", "OllamaProvider"),
    "llamacpp": _COMPATIBLE,
    "vllm": _COMPATIBLE,
    "lmstudio": _COMPATIBLE,
    "compat": _COMPATIBLE,
    "openai": ("openai", "OpenAIProvider"),
    "anthropic": ("anthropic", "AnthropicProvider"),
    "google": ("google", "GoogleProvider"),
}
# What a name without a prefix most likely means, by a part of it.
_LIKELY = {
    ".gguf": "local",
    "gpt-oss": "ollama",
    "gpt-": "openai",
    "claude": "anthropic",
    "gemini": "google",
    "/": "local",
}


def create_provider(model: str, **settings: Any) -> Provider:
    """The provider for a model string. It opens no connection.

    `settings` go to the provider's constructor, and those that are None are left out.
    """
    if not isinstance(model, str) or not model.strip():
        raise ConfigError(f"The model must be a string such as 'ollama:qwen3:4b', not {model!r}.")
    prefix, _, name = (part.strip() for part in model.partition(":"))
    if (found := _PROVIDERS.get(prefix := prefix.lower())) is None:
        raise ConfigError(f"{_mistake(model.strip())} Prefixes: {', '.join(_PROVIDERS)}.")
    build = getattr(import_module(f"forge.providers.{found[0]}"), found[1])
    settings = {key: value for key, value in settings.items() if value is not None}
    if settings:
        _check_names(prefix, build, settings)
    if found is _COMPATIBLE:
        settings["server"] = prefix
    provider: Provider = build(name, **settings) if name or prefix != "local" else build(**settings)
    return provider


def _mistake(model: str) -> str:
    if "://" in model:  # Not quoted, as it may hold a password.
        return "A URL is not a model. Use 'compat:NAME' and pass the URL as base_url (--base-url)."
    prefix = model.replace("/", ":").partition(":")[0].lower()
    if prefix in _PROVIDERS:
        return f"Write the model with a colon: {prefix + ':' + model[len(prefix) + 1 :]!r}."
    # The model "llama3:8b" is not a misspelling of "ollama".
    is_a_model = any(character.isdigit() for character in prefix)
    if ":" in model and not is_a_model and (guess := did_you_mean(prefix, _PROVIDERS)):
        return f"There is no provider {prefix!r}.{guess}"
    likely = next((found for part, found in _LIKELY.items() if part in model.lower()), "ollama")
    name = model.partition(":")[2] if prefix in ("claude", "gemini") else ""
    return f"The model {model!r} names no provider. Did you mean {f'{likely}:{name or model}'!r}?"


def _check_names(prefix: str, build: Any, settings: dict[str, Any]) -> None:
    parameters = inspect.signature(build).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    known = [name for name in parameters if name not in ("model", "server")]
    for name in settings.keys() - known:
        raise ConfigError(
            f"'{prefix}:' has no setting {name!r}.{did_you_mean(name, known)} "
            f"Its settings: {', '.join(known)}."
        )
