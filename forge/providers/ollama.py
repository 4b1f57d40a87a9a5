"""Ollama's native API. Only this one can set the window and forbid silent truncation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from attrs import evolve

from forge.messages import DEFAULT_WINDOW, Chunk, ModelInfo, Request, ToolCall, Usage
from forge.protocol.schema.references import inline_references
from forge.providers.http.calls import native_call
from forge.providers.http.chat_completions import ChatEncoder, function_tools
from forge.providers.http.remote import HttpRequest, RemoteProvider
from forge.providers.http.wire import Json, JsonLines, count, dig, merged, present
from forge.providers.registry import BACKENDS

_TOP_LEVEL = ("format", "keep_alive", "logprobs", "options", "shift", "think", "truncate")
_LEVELS = {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}


class OllamaProvider(RemoteProvider):
    """A model on an Ollama server. `options` takes both `keep_alive` and `num_gpu` and the like."""

    _backend = BACKENDS["ollama"]
    _framing = JsonLines
    _optional: ClassVar[Mapping[str, str]] = {"think": "think"}

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._history = ChatEncoder(ollama=True)
        self._api = re.sub(r"/(v1|api(/chat)?)$", "", self._address.path) + "/api"
        given = self.options or {}
        top = {name: value for name, value in given.items() if name in _TOP_LEVEL}
        self._extra = merged({"options": {k: v for k, v in given.items() if k not in top}}, top)
        self._extra |= {name: None for name, value in top.items() if value is None}

    def _default_url(self) -> str:
        """OLLAMA_HOST is what the server binds to, so it may be "0.0.0.0" or ":11500"."""
        url = re.sub(r"^(0\.0\.0\.0\b|(?=:\d))", "127.0.0.1", super()._default_url().strip())
        return url if re.search(r"://|:\d+(/|$)", url) else f"{url}:11434"

    def _extra_fields(self) -> Mapping[str, Any]:
        return self._extra

    async def _discover(self) -> ModelInfo:
        shown = await self._ask(f"{self._api}/show", {"model": self.model})
        facts = dig(shown, "model_info")
        trained = count(facts, f"{dig(facts, 'general.architecture')}.context_length")
        modelfile = re.search(r"^num_ctx\s+(\d+)", str(dig(shown, "parameters")), re.MULTILINE)
        window = (
            count(self._extra, "options", "num_ctx")
            or self.context_window
            or (int(modelfile[1]) if modelfile else 0)
            or (self._backend.window if trained else DEFAULT_WINDOW)
        )
        return ModelInfo(
            name=self.model,
            context_window=min(window, trained or window),
            max_output_tokens=self.max_tokens,
            constraint=self._backend.constraint,
            parameter_count=count(facts, "general.parameter_count") or None,
        )

    def _prepare(self, request: Request, info: ModelInfo) -> HttpRequest:
        offered = () if request.tool_choice == "none" else request.tools
        # Ollama drops a `$ref`, and with it the argument's type.
        inlined = tuple(evolve(t, parameters=inline_references(t.parameters)) for t in offered)
        fields = present(
            model=self.model,
            stream=True,
            truncate=False,
            shift=False,
            tools=function_tools(inlined),
            format=request.constraint,
            think=self._think(request.reasoning_effort),
            options=present(
                num_ctx=info.context_window,  # Any change reloads the model.
                num_predict=request.max_tokens,
                temperature=request.temperature,
                top_p=self.top_p,
                seed=self.seed,
            ),
        )
        history = self._history.encode(request)
        return HttpRequest(f"{self._api}/chat", fields, "messages", history, _OllamaReader())

    def _think(self, effort: str | None) -> bool | str | None:
        if effort is None:
            return None
        return _LEVELS.get(effort, effort) if "gpt-oss" in self.model else effort != "none"


class _OllamaReader:
    def __init__(self) -> None:
        self.done = False
        self._calls: list[ToolCall] = []
        self._last: Json = {}

    def feed(self, event: Json) -> Chunk:
        message = event.get("message") or {}
        for call in message.get("tool_calls") or ():
            function = call["function"]
            self._calls.append(
                native_call(function.get("name"), function.get("arguments"), call.get("id"))
            )
        if event.get("done"):
            self.done = True
            self._last = event
        return Chunk(message.get("content") or "", reasoning=message.get("thinking") or "")

    def finish(self) -> Chunk | None:
        if not self._last:
            return None
        read = count(self._last, "prompt_eval_count")
        written = count(self._last, "eval_count")
        return Chunk(
            calls=tuple(self._calls),
            usage=Usage(read, 0, written) if read or written else None,
            finish_reason="length" if self._last.get("done_reason") == "length" else "stop",
        )
