"""Tool calls that the provider's own API carries."""

from __future__ import annotations

import json
from collections.abc import Iterable

from attrs import evolve

from forge._support.tokens import count_tokens
from forge.messages import Chunk, Message, Reply, Request, ToolCall, ToolSpec
from forge.prompts.builder import native_system_prompt
from forge.protocol.catalog import Catalog


class NativeProtocol:
    constrained = False

    def __init__(self) -> None:
        self._tools: tuple[ToolSpec, ...] = ()
        self._catalog = Catalog(())
        self._tool_tokens = 0

    def overhead(self, request: Request) -> int:
        self._offer(request.tools)
        return self._tool_tokens + count_tokens(self._system_prompt(request))

    def encode(self, request: Request) -> Request:
        """One system message, first."""
        self._offer(request.tools)
        system = self._system_prompt(request)
        rest = [message for message in request.messages if message.role != "system"]
        return evolve(request, messages=[Message("system", system), *rest] if system else rest)

    def resample(self, request: Request, sent: Request, reply: Reply) -> tuple[str, Request] | None:
        return None

    def reader(self, request: Request) -> NativeReader:
        return NativeReader(self._catalog)

    def _system_prompt(self, request: Request) -> str:
        instructions = [m.content for m in request.messages if m.role == "system"]
        return native_system_prompt(instructions)

    def _offer(self, tools: tuple[ToolSpec, ...]) -> None:
        if tools != self._tools:
            self._tools, self._catalog = tools, Catalog(tools)
            listed = json.dumps([(t.name, t.description, t.parameters) for t in tools])
            self._tool_tokens = count_tokens(listed)


class NativeReader:
    settled = False

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[ToolCall] = []

    def feed(self, chunk: Chunk) -> Iterable[Chunk]:
        self._text.append(chunk.text)
        self._reasoning.append(chunk.reasoning)
        self._calls += chunk.calls
        return (chunk,)

    def finish(self, finish_reason: str) -> Reply:
        return Reply(
            text="".join(self._text),
            reasoning="".join(self._reasoning),
            attempts=tuple(map(self._catalog.checked, self._calls)),
            finish_reason=finish_reason,
        )
