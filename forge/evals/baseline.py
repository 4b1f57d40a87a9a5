"""The plain loop that anyone would write, as a measure of what Forge adds.

The model gets the tools in its own format and no instructions. Its calls run, and a reply without
one ends the turn. It has the benefit of Forge's parser, and of nothing else.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import partial

from attrs import evolve

from forge import (
    ConfigError,
    ContextOverflowError,
    Message,
    Provider,
    Reason,
    Request,
    Result,
    Tool,
    ToolCall,
    ToolContext,
    ToolError,
    ToolResult,
    Usage,
)
from forge.evals.cache import CachedProvider
from forge.evals.case import ToolCase
from forge.evals.own_template import OwnTemplateProvider
from forge.evals.record import Record
from forge.evals.runner import Outcome, run_trial
from forge.events import UsageEvent
from forge.messages import Chunk, Reply
from forge.protocol import parse_reply
from forge.protocol.catalog import Catalog
from forge.providers import LocalProvider, Retry
from forge.providers.provider import info_of

_REPLY_SHARE = 4  # Of the window. Greedy decoding can repeat itself until that is full.


async def run_baseline(case: ToolCase, provider: Provider) -> Outcome:
    """As `run_case`, with the plain loop. The provider's settings apply, and so does its cache."""
    if not isinstance(provider, CachedProvider):
        provider = CachedProvider(provider, enabled=False)
    if isinstance(provider.provider, LocalProvider):
        raise ConfigError(
            "--baseline needs native tool calls, which a local: model does not have. "
            "Serve the model with llama-server or Ollama, and name it with --model."
        )
    trial = case.start()
    own_template = await OwnTemplateProvider.in_place_of(provider.provider)
    try:
        loop = PlainLoop(
            provider.around(own_template) if own_template else provider,
            trial.tools,
            case.max_iterations,
        )
        return await run_trial(case, trial, loop.run, loop.record)
    finally:
        if own_template:
            await own_template.aclose()


class PlainLoop:
    def __init__(self, provider: Provider, tools: Sequence[Tool], max_iterations: int) -> None:
        self._provider = provider
        self._tools = {tool.name: tool for tool in tools}
        self._catalog = Catalog(tools)
        self._max_iterations = max_iterations
        self._messages: list[Message] = []
        self.record = Record(lambda: self._messages)

    async def run(self, prompt: str) -> Result:
        self._messages.append(Message("user", prompt))
        for _ in range(self._max_iterations):
            try:
                reply = await Retry().run(self._reply, self.record.observe)
            except ContextOverflowError as error:
                return Result(str(error), Reason.ERROR)
            self._messages.append(reply.to_message())
            if not reply.attempts:
                return Result(reply.text, Reason.TEXT)
            for call in reply.attempts:
                self._messages.append(await self._result_of(call))
        return Result("", Reason.MAX_ITERATIONS)

    async def _reply(self) -> Reply:
        info = await info_of(self._provider)
        tools = tuple(self._catalog.specs.values())
        limit = info.context_window // _REPLY_SHARE
        request = Request(self._messages, tools=tools, max_tokens=limit)
        whole = _joined([chunk async for chunk in self._provider.stream(request)])
        self.record.observe(UsageEvent(whole.usage or Usage()))
        # A server may leave a call in the text, where it has no parser for the model's format.
        reply = parse_reply(whole.text, tools, whole.finish_reason or "stop")
        attempts = tuple(map(self._catalog.checked, whole.calls)) or reply.attempts
        return evolve(reply, attempts=attempts, provider_data=whole.provider_data)

    async def _result_of(self, call: ToolCall) -> Message:
        if not call.name:
            return Message("user", call.error or "", is_error=True, is_note=True)
        answer = partial(Message, "tool", call_id=call.id)
        if call.error:
            return answer(call.error, is_error=True)
        try:
            value = self._tools[call.name].run(dict(call.arguments), ToolContext())
            result = ToolResult.of(await value if inspect.isawaitable(value) else value)
        except ToolError as error:
            return answer(str(error), is_error=True)
        return answer(result.content, is_error=result.is_error)


def _joined(chunks: Sequence[Chunk]) -> Chunk:
    whole = Chunk()
    for chunk in chunks:
        whole = Chunk(
            whole.text + chunk.text,
            calls=whole.calls + chunk.calls,
            usage=chunk.usage or whole.usage,
            finish_reason=chunk.finish_reason or whole.finish_reason,
            provider_data=chunk.provider_data or whole.provider_data,
        )
    return whole
