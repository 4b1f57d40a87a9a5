"""The text protocol: structured messages and tools in, plain text out, and back."""

from __future__ import annotations

import json
from collections.abc import Iterable

from attrs import evolve

from forge.messages import Chunk, Message, Reply, Request
from forge.prompts.builder import text_system_prompt
from forge.protocol.catalog import Catalog
from forge.protocol.parser import ReplyParser
from forge.protocol.style import Style
from forge.tokens import count_tokens


class TextProtocol:
    def __init__(self, style: Style) -> None:
        self._style = style
        self.constrained = style.constraint is not None

    def overhead(self, request: Request) -> int:
        return count_tokens(self.encode(request).messages[0].content)

    def encode(self, request: Request) -> Request:
        instructions = [m.content for m in request.messages if m.role == "system"]
        turns = [Message("system", text_system_prompt(instructions, request.tools, self._style))]
        for m in request.messages:
            calls = (json.dumps({"tool_name": c.name, "arguments": c.arguments}) for c in m.calls)
            text = m.content + "".join(f"<tool>{call}</tool>" for call in calls)
            if m.role != "system":
                turns.append(Message("user" if m.role == "tool" else m.role, text))
        return evolve(request, messages=turns, tools=())

    def reader(self, request: Request) -> TextReader:
        return TextReader(ReplyParser(Catalog(request.tools)))


class TextReader:
    def __init__(self, parser: ReplyParser) -> None:
        self._parser = parser

    @property
    def settled(self) -> bool:
        return self._parser.settled

    def feed(self, chunk: Chunk) -> Iterable[Chunk]:
        return self._parser.feed(chunk.text)

    def finish(self, finish_reason: str) -> Reply:
        return self._parser.finish(finish_reason)
