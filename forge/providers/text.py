"""The text protocol: structured messages and tools in, plain text out, and back."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from attrs import evolve, frozen

from forge.messages import Chunk, Message, Reply, Request, ToolSpec
from forge.prompts.builder import text_system_prompt
from forge.prompts.transcript import Transcript
from forge.protocol.catalog import Catalog
from forge.protocol.constraint import compile_constraint
from forge.protocol.limits import ReplyLimits
from forge.protocol.parser import ReplyParser
from forge.protocol.style import Style
from forge.tokens import message_tokens


@frozen
class _Offer:
    """Instructions and tools, and what is built from them once."""

    instructions: list[str]
    tools: tuple[ToolSpec, ...]
    allow_text: bool
    style: Style

    @cached_property
    def opening(self) -> list[Message]:
        text = text_system_prompt(
            self.instructions, self.tools, self.style, allow_text=self.allow_text
        )
        return [Message("system", text)] if text else []

    @cached_property
    def tokens(self) -> int:
        return sum(map(message_tokens, self.opening))

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.tools)

    @cached_property
    def constraint(self) -> str | dict[str, object] | None:
        return compile_constraint(self.tools, self.style, allow_text=self.allow_text)


class TextProtocol:
    def __init__(self, style: Style, limits: ReplyLimits) -> None:
        self.constrained = style.constraint is not None
        self._limits = limits
        self._transcript = Transcript(style)
        self._offer = _Offer([], (), True, style)

    def overhead(self, preamble: Request) -> int:
        return self._offer_for(preamble).tokens

    def encode(self, request: Request) -> Request:
        offer = self._offer_for(request)
        return evolve(
            request,
            messages=[*offer.opening, *self._transcript.render(request.messages)],
            tools=(),
            tool_choice="auto",
            constraint=None if request.tool_choice == "none" else offer.constraint,
        )

    def reader(self, request: Request) -> TextReader:
        bare = self._offer.style.bare and bool(request.tools)
        return TextReader(ReplyParser(self._offer.catalog, limits=self._limits, bare=bare))

    def _offer_for(self, request: Request) -> _Offer:
        last = self._offer
        # A request for no calls keeps the prompt as it was, so that it is a cache hit.
        allow_text = {"auto": True, "required": False}.get(request.tool_choice, last.allow_text)
        instructions = [m.content for m in request.messages if m.role == "system"]
        offer = _Offer(instructions, request.tools, allow_text, last.style)
        if offer != last:
            self._offer = offer
        return self._offer


class TextReader:
    """Reads the reply's text, and keeps reasoning that the server has set apart already."""

    def __init__(self, parser: ReplyParser) -> None:
        self._parser = parser
        self._reasoning: list[str] = []

    @property
    def settled(self) -> bool:
        return self._parser.settled

    def feed(self, chunk: Chunk) -> Iterable[Chunk]:
        shown = self._parser.feed(chunk.text) if chunk.text else ()
        if not chunk.reasoning:
            return shown
        self._reasoning.append(chunk.reasoning)
        return [Chunk(reasoning=chunk.reasoning), *shown]

    def finish(self, finish_reason: str) -> Reply:
        reply = self._parser.finish(finish_reason)
        return evolve(reply, reasoning="".join(self._reasoning) + reply.reasoning)
