"""Writing a reply as a chat completion, whole or in chunks."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from typing import Any

from attrs import field, frozen

from forge.messages import Chunk, Reply, ToolCall, Usage, new_id

Json = dict[str, Any]


@frozen
class Completion:
    model: str
    id: str = field(factory=lambda: f"chatcmpl-{new_id()}")
    created: int = field(factory=lambda: int(time.time()))

    def whole(self, reply: Reply) -> Json:
        message = {"role": "assistant", "content": reply.text, "refusal": None} | _words(
            Chunk(reasoning=reply.reasoning)
        )
        if reply.calls:
            message |= {"content": reply.text or None, "tool_calls": list(map(_call, reply.calls))}
        choice = {"index": 0, "message": message, "finish_reason": _finish(reply), "logprobs": None}
        return self._envelope("chat.completion", [choice]) | {"usage": _usage(reply.usage)}

    def opening(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def piece(self, chunk: Chunk) -> Json:
        return self._chunk(_words(chunk))

    def closing(self, reply: Reply, *, with_usage: bool) -> Iterator[Json]:
        for index, call in enumerate(reply.calls):
            yield self._chunk({"tool_calls": [{"index": index, **_call(call)}]})
        yield self._chunk({}, _finish(reply))
        if with_usage:
            yield self._envelope("chat.completion.chunk", []) | {"usage": _usage(reply.usage)}

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._envelope("chat.completion.chunk", [choice])

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        return {
            "id": self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "choices": choices,
        }


def _words(chunk: Chunk) -> Json:
    words = {"reasoning_content": chunk.reasoning, "content": chunk.text}
    return {name: text for name, text in words.items() if text}


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _finish(reply: Reply) -> str:
    if reply.calls:
        return "tool_calls"
    return reply.finish_reason if reply.finish_reason in ("length", "content_filter") else "stop"


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
