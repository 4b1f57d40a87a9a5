"""Asking for the answer directly when there are no tools, so the prompt need not teach calls.

The loop still sees a call to `task_completion`, so history, retries and results work as usual.
"""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from forge._support.tokens import count_tokens
from forge.errors import NoAnswerError
from forge.messages import LOOP_BREAKING, Message, Reason, Reply, Request, ToolCall, ToolSpec
from forge.model.text import TextReader
from forge.prompts.direct import answer_format, without_calls
from forge.prompts.prompt import Preamble, Prompt
from forge.prompts.text_turns import TextTurns
from forge.protocol.catalog import Catalog
from forge.protocol.constraint import compile_answer_constraint
from forge.protocol.defusing import defuse
from forge.protocol.limits import ReplyLimits
from forge.protocol.parser import ReplyParser
from forge.protocol.schema.validation import mistakes, validator_for
from forge.protocol.style import Style
from forge.tools.finishing import task_completion
from forge.tools.json_answers import json_in


def lone_completion(tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """`task_completion`, if the only tools are those that end a turn."""
    if any(tool.name not in LOOP_BREAKING for tool in tools):
        return None
    return next((tool for tool in tools if tool.name == Reason.TASK_COMPLETION), None)


@frozen
class DirectProtocol:
    """`style` says which kind of constraint the server takes, and is None for a native model."""

    completion: ToolSpec
    style: Style | None
    limits: ReplyLimits

    def overhead(self, preamble: Preamble) -> int:
        return count_tokens(self._system_prompt(preamble))

    def encode(self, request: Request, prompt: Prompt) -> Request:
        system = self._system_prompt(prompt.preamble)
        said = list(without_calls(prompt.messages, is_typed=self._is_typed))
        turns = TextTurns(Preamble(), Style(), lead="").render(said)
        constraint = None
        if self._is_typed and self.style is not None:
            constraint = compile_answer_constraint(self.completion, self.style)
        return evolve(
            request,
            messages=[Message("system", system), *turns] if system else turns,
            tools=(),
            tool_choice="auto",
            constraint=constraint,
        )

    def reader(self) -> TextReader:
        no_tools = Catalog(())
        return TextReader(ReplyParser(no_tools, limits=self.limits), no_tools)

    def as_call(self, reply: Reply) -> Reply:
        """The answer as a call to `task_completion`. A reply that is no answer stays as it is."""
        if reply.has_looped or reply.attempts or not reply.text.strip():
            return reply
        if reply.finish_reason == "length":
            raise NoAnswerError("The answer was cut off. Raise max_tokens or context_window.")
        try:
            arguments = {"result": json_in(reply.text) if self._is_typed else reply.text}
        except ValueError:
            return reply
        faults = " ".join(mistakes(validator_for(self.completion.parameters), arguments))
        call = ToolCall(self.completion.name, arguments, error=faults or None)
        return evolve(reply, text="", attempts=(call,))

    @property
    def _is_typed(self) -> bool:
        return self.completion.parameters != task_completion.parameters

    def _system_prompt(self, preamble: Preamble) -> str:
        form = [defuse(answer_format(self.completion))] if self._is_typed else []
        return "\n\n".join([*preamble.instructions, *form])
