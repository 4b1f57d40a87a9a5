"""Servers that speak Chat Completions: llama-server, vLLM, LM Studio and any other."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar
from urllib.parse import quote

from attrs import define, evolve, frozen

from forge.errors import ConfigError, ProviderError
from forge.messages import DEFAULT_WINDOW, Chunk, ModelInfo, Request, Thinking
from forge.providers.http.chat_completions import (
    ChatDialect,
    ChatEncoder,
    ChatReader,
    function_tools,
)
from forge.providers.http.failures import ServerError
from forge.providers.http.remote import HttpRequest, RemoteProvider
from forge.providers.http.reply_cap import GATEWAY_REPLY_TOKENS
from forge.providers.http.wire import Json, count, dig, encode, objects_in, present
from forge.providers.llama_server import begun_thought, template_thinking, thinking_fields
from forge.providers.prompt_progress import MeteredReader, ReadingMeter
from forge.providers.provider import close
from forge.providers.registry import BACKENDS, Backend
from forge.providers.slots import SlotQueue, copy_opening
from forge.providers.thinking import constraint_for, thinking_by_name, with_effort


@frozen(kw_only=True)
class _Server:
    """`owner` is the server's `owned_by` in the model list, by which `compat:` recognises it."""

    prefix: str
    owner: str | None = None
    grammar: Callable[[str], Json] = lambda grammar: {}


_LLAMA_SERVER = _Server(prefix="llamacpp", owner="llamacpp", grammar=lambda g: {"grammar": g})
_VLLM = _Server(
    prefix="vllm", owner="vllm", grammar=lambda g: {"structured_outputs": {"grammar": g}}
)
_LM_STUDIO = _Server(prefix="lmstudio", owner="organization_owner")
_ANY_OTHER = _Server(prefix="compat")
_SERVERS = (_LLAMA_SERVER, _VLLM, _LM_STUDIO, _ANY_OTHER)

# Where each server or gateway has them in its list of models.
_LISTED_WINDOWS = ("max_model_len", "context_length", "context_window", "max_context_length")
_LISTED_CAPS = ("max_completion_tokens", "top_provider.max_completion_tokens", "max_output_tokens")
_DEMANDS_REASONING = (
    r"reasoning_content.{0,60}(passed back|missing)|missing.{0,10}reasoning_content"
)
_REFUSES_REASONING = r"reasoning_content.{0,60}(unsupported|not (support|allow|permit))"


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
        self._meter = ReadingMeter()
        self._found = self._named
        self._queue: SlotQueue | None = None
        self._demands_reasoning = False
        self._refuses_reasoning = False
        self._least_effort = "none"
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

    @property
    def _root(self) -> str:
        return self._api.removesuffix("/v1")

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        await self.describe()
        async with self._queue.slot_for(request) if self._queue else contextlib.nullcontext():
            chunks = super().stream(request)
            try:
                async for chunk in chunks:
                    yield chunk
            finally:
                await close(chunks)

    async def _discover(self) -> ModelInfo:
        models = await self._ask(f"{self._api}/models")
        listed = objects_in(models, "data") or objects_in(models)  # Together's is a bare list.
        name = self.model or str(dig(next(iter(listed), None), "id") or "")
        entry = next((entry for entry in listed if entry.get("id") == name), None)
        server = self._named
        if server.owner is None and listed:
            owner = (entry or listed[0]).get("owned_by")
            server = next((known for known in _SERVERS if known.owner == owner), server)
        self._found = server
        window = 0
        thinking = thinking_by_name(name)
        properties = None
        vision = None
        if server is _LLAMA_SERVER:
            # A router loads the model before it answers.
            properties = await self._ask(f"{self._root}/props?model={quote(name)}", may_load=True)
            window = count(properties, "default_generation_settings", "n_ctx")
            vision = dig(properties, "modalities", "vision")
            if (slots := count(properties, "total_slots")) > 1:
                self._queue = self._queue or SlotQueue(slots, self._share_opening, self.timeout)
            template = dig(properties, "chat_template")
            thinking = await template_thinking(template, partial(self._render, name), thinking)
        elif server is _LM_STUDIO:
            window, thinking, vision = await self._ask_lm_studio(name)
        window = self.context_window or window or _first_count(entry, _LISTED_WINDOWS)
        is_metered = server is _ANY_OTHER and not self.max_tokens
        limits = (self.max_tokens, _first_count(entry, _LISTED_CAPS))
        info = ModelInfo(
            name=name,
            context_window=window or DEFAULT_WINDOW,
            max_output_tokens=min(filter(None, limits), default=None),
            constraint=BACKENDS[server.prefix].constraint,
            parameter_count=count(entry, "meta", "n_params") or None,
            vision=vision is not False,  # A server that does not say gets to refuse an image.
            thinking=with_effort(thinking, self._own_effort),
            window_is_assumed=not window,
            template_lacks_calls=dig(properties, "chat_template_caps", "supports_tool_calls")
            is False,
            usual_output_tokens=GATEWAY_REPLY_TOKENS if is_metered else None,
        )
        return evolve(info, constraint=constraint_for(info, self._own_effort))

    @property
    def _own_effort(self) -> str | None:
        """To switch the template's thinking in `options` is to give an effort too."""
        switch = dig(self.options, "chat_template_kwargs", "enable_thinking")
        if switch is None:
            return self.reasoning_effort
        return (self.reasoning_effort or "medium") if switch else "none"

    async def _render(self, name: str, fields: Json) -> str:
        answer = await self._ask(f"{self._root}/apply-template", {"model": name, **fields})
        return str(dig(answer, "prompt") or "")

    async def _share_opening(self, requests: Sequence[Request]) -> None:
        info = await self.describe()

        async def opening_of(request: Request) -> str:
            messages = [{"role": m.role, "content": m.content} for m in request.opening]
            fields = thinking_fields(self._with_settings(request, info), info)
            return await self._render(info.name, {"messages": messages, **fields})

        async def ask(path: str, body: Json | None) -> Any:
            return await self._ask(f"{self._root}{path}", body, may_load=body is not None)

        with contextlib.suppress(ProviderError):  # It only saves time.
            await copy_opening(ask, info.name, [await opening_of(each) for each in requests])

    async def _ask_lm_studio(self, name: str) -> tuple[int, Thinking, bool | None]:
        """The window, if the model is loaded, how the model thinks, and whether it can see."""
        window = 0
        vision = None
        thinking = thinking_by_name(name)
        for entry in objects_in(await self._ask(f"{self._root}/api/v1/models"), "models"):
            is_it = entry.get("key") == name
            loaded = [
                i for i in objects_in(entry, "loaded_instances") if is_it or i.get("id") == name
            ]
            if loaded:
                window = count(loaded[0], "config", "context_length")
            if is_it or loaded:
                vision = dig(entry, "capabilities", "vision")
            default = dig(entry, "capabilities", "reasoning", "default")
            if default and (is_it or loaded):
                thinking = Thinking("when_asked" if default == "off" else "by_default")
        return window, thinking, vision

    def _prepare(self, request: Request, info: ModelInfo) -> HttpRequest:
        limit = "max_completion_tokens" if "max_tokens" in self._refusals else "max_tokens"
        effort = request.reasoning_effort
        fields = present(
            model=info.name,
            stream=True,
            stream_options={"include_usage": True},
            tools=function_tools(request.tools),
            tool_choice=request.tool_choice if request.tools else None,
            temperature=request.temperature,
            top_p=self.top_p,
            seed=self.seed,
            reasoning_effort=self._least_effort if effort == "none" else effort,
            **{limit: request.max_tokens},
        )
        if isinstance(request.constraint, str):
            fields |= self._found.grammar(request.constraint)
        elif request.constraint is not None:
            schema = {"name": "reply", "schema": request.constraint}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        author = None if self._refuses_reasoning else info.name
        dialect = ChatDialect(author, demands_reasoning=self._demands_reasoning)
        history = self._history.encode(request, dialect)
        reader = ChatReader(info.name)
        if self._found is _LLAMA_SERVER:
            if request.on_reading:
                fields["return_progress"] = True
                reader = MeteredReader(info.name, self._meter, request)
            fields |= thinking_fields(request, info)
            history = (*history, *map(encode, begun_thought(request, info)))
        elif self._found is _VLLM and effort == "none":  # Older versions know only this switch.
            fields["chat_template_kwargs"] = {"enable_thinking": False}
        return HttpRequest(f"{self._api}/chat/completions", fields, "messages", history, reader)

    def _learn(self, server_error: ServerError, request: Request, fields: Json) -> bool:
        says = server_error.says
        if says(_DEMANDS_REASONING) and not self._demands_reasoning:
            self._demands_reasoning = True
            return True
        if says(_REFUSES_REASONING) and not self._refuses_reasoning:
            self._refuses_reasoning = True
            return True
        if super()._learn(server_error, request, fields):
            return True
        # Forge itself asks for "none" to end long thinking, and many servers lack that level.
        if fields.get("reasoning_effort") == "none" and says("reasoning.effort"):
            self._least_effort = "low"
            return True
        return False


def _first_count(entry: Json | None, paths: tuple[str, ...]) -> int:
    return next(filter(None, (count(entry, *path.split(".")) for path in paths)), 0)
