"""The text protocol: structured messages and tools in, plain text out, and back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from attrs import evolve, frozen

from forge._support.tokens import count_tokens, message_tokens
from forge.messages import Chunk, Reply, Request, ToolCall, ToolSpec
from forge.prompts.builder import Opening, text_opening
from forge.prompts.prompt import Preamble, Prompt
from forge.prompts.text_turns import TextTurns
from forge.protocol.catalog import Catalog
from forge.protocol.constraint import compile_constraint
from forge.protocol.limits import ReplyLimits
from forge.protocol.parser import ReplyParser
from forge.protocol.style import Style


@frozen
class _Compiled:
    """What is built from a preamble, once."""

    preamble: Preamble
    style: Style

    @cached_property
    def opening(self) -> Opening:
        return text_opening(self.preamble, self.style)

    @cached_property
    def turns(self) -> TextTurns:
        return TextTurns(self.style, self.opening.lead, named_results=self.preamble.named_results)

    @cached_property
    def tokens(self) -> int:
        return sum(map(message_tokens, self.opening.messages)) + count_tokens(self.opening.lead)

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.preamble.tools)

    @cached_property
    def constraint(self) -> str | dict[str, object] | None:
        return self.constraint_for(self.preamble.tools)

    def constraint_for(self, tools: Sequence[ToolSpec]) -> str | dict[str, object] | None:
        return compile_constraint(tools, self.style, allow_text=self.preamble.allow_text)


class TextProtocol:
    def __init__(self, style: Style, limits: ReplyLimits) -> None:
        self._style = style
        self._limits = limits
        self._compiled = _Compiled(Preamble(), style)

    def overhead(self, preamble: Preamble) -> int:
        return self._compile(preamble).tokens

    def encode(self, request: Request, prompt: Prompt) -> Request:
        compiled = self._compile(prompt.preamble)
        return evolve(
            request,
            messages=[*compiled.opening.messages, *compiled.turns.render(prompt.messages)],
            tools=(),
            tool_choice="auto",
            constraint=None if request.tool_choice == "none" else compiled.constraint,
        )

    def restrict(self, sent: Request, tools: Sequence[ToolSpec]) -> Request | None:
        """The same prompt, to which only a call to these tools can be the reply."""
        if not sent.constraint:
            return None
        return evolve(sent, constraint=self._compiled.constraint_for(tools))

    def reader(self) -> TextReader:
        """For the reply to the request that was encoded last."""
        json_only = self._style.json_only and bool(self._compiled.preamble.tools)
        catalog = self._compiled.catalog
        return TextReader(ReplyParser(catalog, limits=self._limits, json_only=json_only), catalog)

    def _compile(self, preamble: Preamble) -> _Compiled:
        if preamble != self._compiled.preamble:
            self._compiled = _Compiled(preamble, self._style)
        return self._compiled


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
