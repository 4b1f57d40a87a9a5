"""llama-server through the model's chat template, with each reply kept as it was written.

Some templates, such as Granite 3.3's and SmolLM3's, cannot show a message's `tool_calls`. Through
Chat Completions such a model would see results for calls that it does not remember making.
"""

from __future__ import annotations

import re
from collections.abc import AsyncIterator

import attrs
from attrs import evolve

from forge import ConfigError, Message, Provider, ProviderError, Request, ToolSpec, Usage
from forge.evals.identity import llama_server_properties
from forge.messages import Chunk, ModelInfo
from forge.protocol.chat_tokens import TURN_END
from forge.providers import OpenAICompatibleProvider
from forge.providers.http.chat_completions import function_tools
from forge.providers.http.remote import HttpRequest
from forge.providers.http.wire import Json, count, dig, encode, present
from forge.providers.thinking import with_effort

_AS_WRITTEN = "as_written"
_MAY_BE_A_TOKEN = re.compile(r"<[^<>\s]{1,40}>|\[/?[A-Z_]{2,40}\]")
_LAST_TOKEN = re.compile(rf"(?:{TURN_END})\Z")
_PROBE = Request(
    [Message("user", "Hi"), Message("assistant", "Hi"), Message("tool", "probe_result")],
    tools=[ToolSpec("probe_tool", "A probe.", {"type": "object", "properties": {}})],
)


class OwnTemplateProvider(OpenAICompatibleProvider):
    """Takes requests with tools, and gives replies whose calls are still in the text."""

    _special_tokens: list[str]

    @classmethod
    async def in_place_of(cls, provider: Provider) -> OwnTemplateProvider | None:
        """None unless the server is llama-server, and its template shows results without calls."""
        if not isinstance(provider, OpenAICompatibleProvider):
            return None
        if (properties := await llama_server_properties(provider)) is None:
            return None
        own = cls(**attrs.asdict(provider, recurse=False))
        # The server drops special tokens from a reply unless they are named, and passes over a
        # name that is no token.
        named = set(_MAY_BE_A_TOKEN.findall(str(dig(properties, "chat_template"))))
        own._special_tokens = sorted(named - {dig(properties, "eos_token")})
        try:
            prompt = await own._prompt_for(_PROBE)
        finally:
            await own.aclose()
        if prompt and "probe_tool" not in prompt:
            raise ConfigError(
                "--baseline needs a chat template that supports tools, and this model's does not. "
                "Leave out --baseline, or use a model that was trained to call tools."
            )
        return own if prompt and "probe_result" in prompt else None

    async def _discover(self) -> ModelInfo:
        info = await super()._discover()
        effort = self.reasoning_effort or "none"  # Here thinking is off unless it is asked for.
        return evolve(info, thinking=info.thinking and with_effort(info.thinking, effort))

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        prompt = await self._prompt_for(request)
        if prompt is None:
            raise ProviderError("llama-server could not apply the chat template. Check its log.")
        async for chunk in super().stream(evolve(request, messages=[Message("user", prompt)])):
            yield chunk

    async def _prompt_for(self, request: Request) -> str | None:
        info = await self.describe()
        messages = [
            {"role": m.role, "content": dig(m.provider_data, _AS_WRITTEN) or m.content}
            for m in request.messages
        ]
        thinking = {"enable_thinking": self.reasoning_effort not in (None, "none")}
        body = present(
            model=info.name,
            messages=messages,
            tools=function_tools(request.tools),
            chat_template_kwargs=thinking | (dig(self.options, "chat_template_kwargs") or {}),
        )
        prompt = dig(await self._ask(f"{self._root}/apply-template", body), "prompt")
        return prompt if isinstance(prompt, str) else None

    def _prepare(self, request: Request, info: ModelInfo) -> HttpRequest:
        fields = present(
            model=info.name,
            stream=True,
            temperature=request.temperature,
            top_p=self.top_p,
            seed=self.seed,
            n_predict=request.max_tokens,
            preserved_tokens=self._special_tokens,
        )
        prompts = [encode(request.messages[0].content)]
        return HttpRequest(f"{self._root}/completion", fields, "prompt", prompts, _Reader())


class _Reader:
    def __init__(self) -> None:
        self.done = False
        self.held = 0
        self._parts: list[str] = []
        self._last: Json = {}

    def feed(self, event: Json) -> Chunk:
        self._parts.append(event.get("content") or "")
        self._last = event
        self.done = bool(event.get("stop"))
        return Chunk(self._parts[-1])

    def finish(self) -> Chunk | None:
        if not self.done:
            return None
        usage = Usage(
            input_tokens=count(self._last, "tokens_evaluated"),
            cached_tokens=count(self._last, "timings", "cache_n"),
            output_tokens=count(self._last, "tokens_predicted"),
        )
        return Chunk(
            usage=usage,
            finish_reason="length" if self._last.get("stop_type") == "limit" else "stop",
            # The template ends the turn itself.
            provider_data={_AS_WRITTEN: _LAST_TOKEN.sub("", "".join(self._parts))},
        )
