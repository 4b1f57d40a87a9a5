"""Everything besides the request that determines a provider's greedy reply."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import quote

from forge import Provider
from forge.providers import OllamaProvider, OpenAICompatibleProvider
from forge.providers.http.remote import RemoteProvider
from forge.providers.http.wire import Json, dig
from forge.providers.provider import info_of

_SETTINGS = ("top_p", "seed", "reasoning_effort", "options")
_PROPERTIES = ("model_path", "chat_template", "build_info", "default_generation_settings")


def setting_of(provider: Provider, name: str) -> Any:
    """The embedded engine keeps its settings private, under the same names."""
    return getattr(provider, name, getattr(provider, f"_{name}", None))


async def identity_of(provider: Provider) -> Json:
    """The port is left out, as a server that is started for a run takes any that is free."""
    info = await info_of(provider)
    identity = {
        "class": type(provider).__name__,
        "model": [info.provider, info.name, info.parameter_count, info.context_window],
        "settings": {name: setting_of(provider, name) for name in _SETTINGS},
    }
    if engine := setting_of(provider, "engine_identity"):
        identity["engine"] = engine
    if isinstance(provider, RemoteProvider):
        identity["address"] = re.sub(r":\d+(?=/|$)", "", str(provider._address))
        identity["served"] = await _served(provider, info.name)
    return identity


async def _served(provider: RemoteProvider, name: str) -> Any:
    """A name is not enough: llama-server answers to any, and an Ollama tag can be pulled anew."""
    if isinstance(provider, OllamaProvider):
        tags = dig(await provider._ask(f"{provider._api}/tags"), "models")
        return _described(tags, "name", (name, f"{name}:latest"))
    if isinstance(provider, OpenAICompatibleProvider):
        models = dig(await provider._ask(f"{provider._api}/models"), "data")
        properties = await llama_server_properties(provider)
        return [_described(models, "id", (name,)), [dig(properties, key) for key in _PROPERTIES]]
    return None


async def llama_server_properties(provider: OpenAICompatibleProvider) -> Any:
    """What llama-server says of its model, or None from any other server."""
    info = await provider.describe()
    if provider._found.prefix != "llamacpp":
        return None
    return await provider._ask(f"{provider._root}/props?model={quote(info.name)}")


def _described(listed: Any, key: str, names: tuple[str, ...]) -> list[list[Any]]:
    """The lasting facts about the model of that name, or about all if none has it."""
    entries = listed if isinstance(listed, list) else []
    named = [entry for entry in entries if dig(entry, key) in names]
    facts = (key, "digest", "root", "meta")
    return [[dig(entry, fact) for fact in facts] for entry in named or entries]
