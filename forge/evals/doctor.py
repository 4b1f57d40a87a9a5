"""Checks of a model's server, and a short trial of each protocol."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Literal

from attrs import evolve, frozen

from forge import (
    ContextOverflowError,
    Message,
    ModelInfo,
    Provider,
    ProviderError,
    Request,
    ToolSpec,
    Usage,
)
from forge.errors import ConstraintError, NoAnswerError
from forge.evals.case import ToolCase
from forge.evals.runner import MakeAgent, run_case
from forge.evals.summary import Scores, summarise
from forge.events import Event, WarningEvent
from forge.messages import new_id
from forge.model.families import style_for
from forge.model.model import Model
from forge.model.thinking import budget_for
from forge.protocol import parse_reply
from forge.protocol.constraint import compile_constraint
from forge.protocol.style import Style
from forge.providers.provider import info_of
from forge.providers.thinking import will_think
from forge.settings import ProtocolName, Settings

PROTOCOLS: tuple[ProtocolName, ...] = ("json", "xml", "native")
CALL_MADE = "The model made a call."

_SMALL_WINDOW = 4096
_LARGEST_WINDOW_TO_OVERFILL = 65_536  # A server that accepts the probe computes, or bills, it all.
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}
_PROBE = ToolSpec("probe", "Check the connection.", _NO_ARGUMENTS)
_PROBE_TOKENS = 1024


@frozen
class Finding:
    check: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: str = ""


@frozen
class ProtocolTrial:
    """A protocol's results, or why the server would not take it."""

    protocol: ProtocolName
    summary: Scores | None
    error: str = ""


async def run_checks(provider: Provider, settings: Settings) -> AsyncIterator[Finding]:
    """Each check's finding as it is made. Nothing follows a failed connection."""
    try:
        info = await info_of(provider)
        _, seconds = await _send(provider, info, "Say hi.")
    except ProviderError as error:
        yield Finding("connection", "fail", "The model did not answer.", str(error))
        return
    yield Finding("connection", "ok", f"The model answered in {seconds:.1f} s.")
    yield _window(info)
    yield _thinking(info, settings)
    checks = {"constraint": _constraint, "truncation": _truncation, "prefix cache": _cache}
    for name, check in checks.items():
        try:
            yield await check(provider, info)
        except ProviderError as error:
            yield Finding(name, "warn", "The check's request failed.", str(error))
    yield await _call(provider, settings)


async def try_protocol(
    make_agent: MakeAgent, protocol: ProtocolName, cases: Sequence[ToolCase]
) -> ProtocolTrial:
    make_agent = partial(make_agent, protocol=protocol)
    try:
        return ProtocolTrial(protocol, summarise([await run_case(c, make_agent) for c in cases]))
    except ProviderError as error:
        return ProtocolTrial(protocol, None, str(error))


def best_trial(trials: Sequence[ProtocolTrial]) -> ProtocolTrial | None:
    """Most tasks solved, then fewest invalid calls, then fewest tokens. None if none solved any."""
    ranks = {
        (-summary.solved, summary.invalid_calls, summary.output_tokens, place): trial
        for place, trial in enumerate(trials)
        if (summary := trial.summary) and summary.solved
    }
    return ranks[min(ranks)] if ranks else None


def _window(info: ModelInfo) -> Finding:
    size = f"{info.context_window:,} tokens."
    if info.window_is_assumed:
        fix = "Pass the real size with --context-window."
        return Finding(
            "window", "warn", f"The server does not report its window. Assuming {size}", fix
        )
    if info.context_window >= _SMALL_WINDOW:
        return Finding("window", "ok", size)
    fix = "Raise the server's context length, or pass --context-window."
    return Finding("window", "warn", f"Only {size}", fix)


def _thinking(info: ModelInfo, settings: Settings) -> Finding:
    if info.thinking is None:
        return Finding("thinking", "skip", "It is left to the provider.")
    if info.thinking.mode == "never":
        return Finding("thinking", "ok", "The model does not think.")
    style = style_for(info, settings)
    constraint = compile_constraint([_PROBE], style, allow_text=False) if style else None
    request = Request((), constraint=constraint, max_tokens=info.context_window)
    if not will_think(info, request):
        return Finding(
            "thinking", "ok", "Thinking is not requested. Pass --reasoning-effort to request it."
        )
    budget = budget_for(request, info, settings.thinking_budget)
    return Finding("thinking", "ok", f"On, for at most {budget:,} tokens a reply.")


async def _call(provider: Provider, settings: Settings) -> Finding:
    """One call, made as an agent would make it: this is what the other checks are for."""
    events: list[Event] = []
    model = Model(provider, evolve(settings, coach=False))
    await model.describe(lambda event: None)
    request = Request(
        [Message("user", "Call the probe tool.")],
        tools=[_PROBE],
        tool_choice="required",
        max_tokens=_PROBE_TOKENS,
    )
    try:
        reply = await model.reply(request, events.append)
    except ProviderError as error:
        return Finding("call", "fail", "The request for a call failed.", str(error))
    except NoAnswerError as error:
        return Finding("call", "fail", "The model only thought.", str(error))
    warnings = " ".join(event.message for event in events if isinstance(event, WarningEvent))
    if reply.calls:
        return Finding("call", "warn" if warnings else "ok", CALL_MADE, warnings)
    if reply.attempts or reply.text.strip():
        fix = "Try another --protocol, or a larger model."
        return Finding("call", "warn", "The model made no valid call.", fix)
    detail = "The model only thought." if reply.reasoning else "The reply was empty."
    fix = "Try --reasoning-effort none, --no-constrain or --protocol native."
    return Finding("call", "fail", detail, fix)


async def _constraint(provider: Provider, info: ModelInfo) -> Finding:
    """The prompt says nothing of tools, so only a constraint can turn the reply into a call."""
    if info.native_tools:
        return Finding("constraint", "skip", "This model calls tools natively.")
    fix = (
        "Small models need a constraint. Use a current Ollama, llama-server, vLLM or LM Studio, "
        "with its own prefix in the model string."
    )
    if info.constraint is None:
        return Finding("constraint", "warn", "This back end takes no decoding constraint.", fix)
    tools = [_PROBE]
    style = Style(form="json", constraint=info.constraint)
    constraint = compile_constraint(tools, style, allow_text=False)
    request = Request([Message("user", "Say hi.")], constraint=constraint, max_tokens=512)
    if will_think(info, request):
        request = evolve(request, max_tokens=_PROBE_TOKENS, thinking_budget=_PROBE_TOKENS // 16)
    try:
        chunks = [chunk async for chunk in provider.stream(request)]
    except ConstraintError:
        return Finding("constraint", "warn", f"The server rejects {info.constraint}.", fix)
    text = "".join(chunk.text for chunk in chunks)
    reasoning = "".join(chunk.reasoning for chunk in chunks)
    if parse_reply(text, tools).calls:
        return Finding("constraint", "ok", f"The server enforces {info.constraint}.")
    if not text.strip() and parse_reply(reasoning, tools).calls:
        detail = f"The server applies {info.constraint} to the thinking, and not to the reply."
        return Finding("constraint", "warn", detail, "Pass --no-constrain.")
    if not text.strip() and reasoning:
        return Finding("constraint", "skip", "The model thought for too long to tell.")
    return Finding("constraint", "warn", f"The server ignores {info.constraint}.", fix)


async def _truncation(provider: Provider, info: ModelInfo) -> Finding:
    if info.context_window > _LARGEST_WINDOW_TO_OVERFILL:
        return Finding(
            "truncation", "skip", "Not tested, because filling a window this large would be costly."
        )
    words = info.context_window + 200
    try:
        usage, _ = await _send(provider, info, " word" * words)
    except ContextOverflowError:
        return Finding("truncation", "ok", "A prompt that is too long is refused, not cut.")
    if usage.input_tokens >= words:
        detail = f"The server took {usage.input_tokens:,} tokens, more than the assumed window."
        return Finding("truncation", "warn", detail, "Pass the real size with --context-window.")
    if not usage.input_tokens:
        detail = "The server took a prompt longer than the window, and gave no token count."
        return Finding("truncation", "warn", detail, "Check its window; pass --context-window.")
    detail = f"The server silently cut {words:,} tokens to {usage.input_tokens:,}."
    fix = f"Pass --context-window {usage.input_tokens}, or use the server's own model prefix."
    return Finding("truncation", "fail", detail, fix)


async def _cache(provider: Provider, info: ModelInfo) -> Finding:
    # Hosted APIs cache nothing under about 1,000 tokens.
    prefix = new_id() + " word" * min(2500 if info.native_tools else 300, info.context_window // 2)
    _, cold = await _send(provider, info, f"{prefix} one")
    usage, warm = await _send(provider, info, f"{prefix} two")
    if usage.cached_tokens > usage.input_tokens / 2:
        detail = f"{usage.cached_tokens:,} of {usage.input_tokens:,} tokens were reused."
        return Finding("prefix cache", "ok", detail)
    times = f"A repeated prefix took {warm:.2f} s, and a new one {cold:.2f} s."
    if warm < cold / 2:
        return Finding("prefix cache", "ok", times)
    fix = "If steps get slower as a run grows, turn on the server's prompt cache."
    return Finding("prefix cache", "warn", f"No reuse seen. {times}", fix)


async def _send(provider: Provider, info: ModelInfo, prompt: str) -> tuple[Usage, float]:
    started = time.monotonic()
    usage = Usage()
    limit = 16 if info.native_tools else 1  # OpenAI refuses a lower limit.
    async for chunk in provider.stream(Request([Message("user", prompt)], max_tokens=limit)):
        usage = chunk.usage or usage
    return usage, time.monotonic() - started
