"""The text protocol: structured messages and tools in, plain text out, and back."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from attrs import evolve, frozen

from forge._support.tokens import count_tokens, message_tokens
from forge.messages import Chunk, Reply, Request, ToolCall, ToolSpec
from forge.model.coaching.checks import doubt_about
from forge.prompts.builder import Opening, text_opening
from forge.prompts.text_turns import TextTurns
from forge.protocol.catalog import Catalog
from forge.protocol.constraint import compile_constraint
from forge.protocol.limits import ReplyLimits
from forge.protocol.parser import ReplyParser
from forge.protocol.style import Style


@frozen
class _Offer:
    """Instructions and tools, and what is built from them once."""

    instructions: list[str]
    tools: tuple[ToolSpec, ...]
    allow_text: bool
    style: Style

    @cached_property
    def opening(self) -> Opening:
        return text_opening(self.instructions, self.tools, self.style, allow_text=self.allow_text)

    @cached_property
    def transcript(self) -> TextTurns:
        return TextTurns(self.style, self.opening.lead)

    @cached_property
    def tokens(self) -> int:
        return sum(map(message_tokens, self.opening.messages)) + count_tokens(self.opening.lead)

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
        self._offer = _Offer([], (), True, style)

    def overhead(self, preamble: Request) -> int:
        return self._offer_for(preamble).tokens

    def encode(self, request: Request) -> Request:
        offer = self._offer_for(request)
        return evolve(
            request,
            messages=[*offer.opening.messages, *offer.transcript.render(request.messages)],
            tools=(),
            tool_choice="auto",
            constraint=None if request.tool_choice == "none" else offer.constraint,
        )

    def resample(self, request: Request, sent: Request, reply: Reply) -> tuple[str, Request] | None:
        """Why the reply should be drawn again, and the request for that: the same prompt."""
        offer = self._offer
        if not (offer.style.coach and sent.constraint and len(reply.calls) == 1):
            return None
        call, allow_text = reply.calls[0], offer.allow_text
        doubt = doubt_about(call, request.messages, offer.tools, allow_text=allow_text)
        if doubt is None:
            return None
        narrower = compile_constraint(doubt.instead, offer.style, allow_text=allow_text)
        return doubt.reason, evolve(sent, constraint=narrower)

    def reader(self, request: Request) -> TextReader:
        json_only = self._offer.style.json_only and bool(request.tools)
        catalog = self._offer.catalog
        return TextReader(ReplyParser(catalog, limits=self._limits, json_only=json_only), catalog)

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
    """Reads the reply's text, and keeps reasoning and calls that the server has set apart."""

    def __init__(self, parser: ReplyParser, catalog: Catalog) -> None:
        self._parser = parser
        self._catalog = catalog
        self._calls: list[ToolCall] = []
        self._reasoning: list[str] = []

    @property
    def settled(self) -> bool:
        return self._parser.settled

    def feed(self, chunk: Chunk) -> Iterable[Chunk]:
        self._calls += chunk.calls
        shown = self._parser.feed(chunk.text) if chunk.text else ()
        if not chunk.reasoning:
            return shown
        self._reasoning.append(chunk.reasoning)
        return [Chunk(reasoning=chunk.reasoning), *shown]

    def finish(self, finish_reason: str) -> Reply:
        reply = self._parser.finish(finish_reason)
        attempts = (*reply.attempts, *map(self._catalog.checked, self._calls))
        reasoning = "".join(self._reasoning) + reply.reasoning
        return evolve(reply, reasoning=reasoning, attempts=attempts)
