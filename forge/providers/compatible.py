"""Servers that speak Chat Completions: llama-server, vLLM, LM Studio and any other."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from urllib.parse import quote

from attrs import define, frozen

from forge.errors import ConfigError
from forge.messages import DEFAULT_WINDOW, ModelInfo, Request
from forge.providers.http.chat_completions import ChatEncoder, ChatReader, function_tools
from forge.providers.http.remote import HttpRequest, RemoteProvider
from forge.providers.http.wire import Json, count, dig, present
from forge.providers.registry import BACKENDS, Backend


@frozen(kw_only=True)
class _Server:
    """`owner` is the server's `owned_by` in the model list, by which `compat:` recognises it.

    `window` reads the model's window out of the answer from `window_path`.
    """

    prefix: str
    owner: str | None = None
    window_path: str | None = None
    window: Callable[[Any, str], int] = lambda answer, model: 0
    constrain: Callable[[Any], Json] = lambda constraint: {}


def _objects(answer: Any, key: str) -> list[Json]:
    items = dig(answer, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _loaded_window(answer: Any, model: str) -> int:
    for entry in _objects(answer, "models"):
        for instance in _objects(entry, "loaded_instances"):
            if model in (entry.get("key"), instance.get("id")):
                return count(instance, "config", "context_length")
    return 0


# A grammar binds from the first token, so a model that began by thinking could never stop.
_NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
_LISTED_WINDOWS = ("max_model_len", "context_length", "context_window")
_SERVERS = (
    _Server(
        prefix="llamacpp",
        owner="llamacpp",
        window_path="/props?model={model}",
        window=lambda answer, model: count(answer, "default_generation_settings", "n_ctx"),
        constrain=lambda grammar: {"grammar": grammar, **_NO_THINKING},
    ),
    _Server(
        prefix="vllm",
        owner="vllm",
        constrain=lambda grammar: {"structured_outputs": {"grammar": grammar}},
    ),
    _Server(
        prefix="lmstudio",
        owner="organization_owner",
        window_path="/api/v1/models",
        window=_loaded_window,
        constrain=lambda schema: {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": schema},
            }
        },
    ),
    _Server(prefix="compat"),
)


@define(eq=False, repr=False, slots=False, kw_only=True)
class OpenAICompatibleProvider(RemoteProvider):
    """A Chat Completions server. An empty `model` stands for the first that the server lists.

    `server` is "llamacpp", "vllm", "lmstudio", or "compat" to find out from the server.
    """

    server: str = "compat"

    _optional: ClassVar[Mapping[str, str]] = {
        "temperature": "temperature",
        "top_p": "top_p",
        "seed": "seed",
        "reasoning_effort": "reasoning|thinking",
        "stream_options": "stream_options",
        "tool_choice": "tool_choice",
        "max_tokens": "max_tokens",
        "max_completion_tokens": "max_completion_tokens",
    }

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._history = ChatEncoder()
        self._found = self._named
        self._api = self._address.path.removesuffix("/chat/completions") or "/v1"

    @property
    def _backend(self) -> Backend:
        return BACKENDS[self._named.prefix]

    @property
    def _named(self) -> _Server:
        for server in _SERVERS:
            if server.prefix == self.server:
                return server
        names = ", ".join(server.prefix for server in _SERVERS)
        raise ConfigError(f"server must be one of {names}, not {self.server!r}.")

    async def _discover(self) -> ModelInfo:
        listed = _objects(await self._ask(f"{self._api}/models"), "data")
        name = self.model or str(dig(next(iter(listed), None), "id") or "")
        entry = next((entry for entry in listed if entry.get("id") == name), None)
        server = self._named
        if server.owner is None and listed:
            owner = (entry or listed[0]).get("owned_by")
            server = next((known for known in _SERVERS if known.owner == owner), server)
        window = next(filter(None, (count(entry, key) for key in _LISTED_WINDOWS)), 0)
        if server.window_path and not self.context_window:
            path = self._api.removesuffix("/v1") + server.window_path.format(model=quote(name))
            window = server.window(await self._ask(path), name) or window
        self._found = server
        return ModelInfo(
            name=name,
            context_window=self.context_window or window or DEFAULT_WINDOW,
            max_output_tokens=self.max_tokens,
            constraint=BACKENDS[server.prefix].constraint,
            parameter_count=count(entry, "meta", "n_params") or None,
        )

    def _prepare(self, request: Request, info: ModelInfo) -> HttpRequest:
        limit = "max_completion_tokens" if "max_tokens" in self._refusals else "max_tokens"
        fields = present(
            model=info.name,
            stream=True,
            stream_options={"include_usage": True},
            tools=function_tools(request.tools),
            tool_choice=request.tool_choice if request.tools else None,
            temperature=request.temperature,
            top_p=self.top_p,
            seed=self.seed,
            reasoning_effort=request.reasoning_effort,
            **{limit: request.max_tokens},
        )
        if request.constraint is not None:
            fields |= self._found.constrain(request.constraint)
        history = self._history.encode(request)
        return HttpRequest(
            f"{self._api}/chat/completions", fields, "messages", history, ChatReader()
        )
