"""The wording of calls and notices, which all displays share."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Mapping
from typing import Any

from forge.agent.agent import Agent
from forge.agentfiles import StepStart
from forge.cli.display.terminal import one_line, printable
from forge.events import (
    ContextShrunk,
    Event,
    LimitReached,
    LoopDetected,
    PromptProgress,
    RetryEvent,
    WarningEvent,
)
from forge.messages import Message, Result, ToolCall

_WRITES_SHOWN = 10
_COMMAND_STATUS = re.compile(
    r"\[(exit code -?\d+, [^\]\n]*|(?:Timed out|Stopped) after [\d.]+ \w+)[^\n]*\]\s*\Z"
)


def call_summary(name: str, arguments: Mapping[str, Any], agent: str | None = None) -> str:
    shown = (f"{k}={one_line(json.dumps(v, ensure_ascii=False), 70)}" for k, v in arguments.items())
    return one_line(f"{f'{agent}: ' if agent else ''}{name}({', '.join(shown)})", 160)


def command_status(output: str) -> str | None:
    """How a command ended, such as "exit code 1, 12 s", if this is a command's output."""
    found = _COMMAND_STATUS.search(output[-500:])
    return found[1] if found else None


def writes_summary(result: Result, agent: Agent) -> str:
    """What really ran. That nothing did is said only of a coached model, which may claim more."""
    writes = [call for call in result.writes if not _attends_a_job(call)]
    if not writes:
        return "Writes: none." if agent._model.is_coached and result.usage.total_tokens else ""
    shown = [call_summary(call.name, call.arguments) for call in writes[:_WRITES_SHOWN]]
    rest = Counter(call.name for call in writes[_WRITES_SHOWN:])
    shown += [one_line(f"{count} more of {name}", 160) for name, count in rest.items()]
    return "Writes:" + "".join(f"\n  {line}" for line in shown)


def _attends_a_job(call: ToolCall) -> bool:
    """To read or stop a background job counts as a read."""
    return call.name == "shell" and bool(call.arguments.get("job"))


def stored_line(item: Message | ToolCall) -> str:
    if isinstance(item, ToolCall):
        return f"* {item.name} {json.dumps(item.arguments, ensure_ascii=False)}"
    if item.role == "tool":
        return textwrap.indent(item.content.rstrip(), "  ")
    return f"\n> {item.content}" if item.role == "user" else item.content


def reading_summary(progress: PromptProgress) -> str:
    summary = f"Reading the prompt: {progress.read:,} of {progress.total:,} tokens"
    if progress.seconds_left is None:
        return summary
    return f"{summary}, about {max(progress.seconds_left, 1):.0f} s left"


def notice(event: Event) -> str | None:
    """A line for an event that the user should hear of."""
    match event:
        case StepStart(name, number, total, iteration, attempt):
            counts = {"iteration": iteration, "attempt": attempt}
            again = "".join(f", {word} {count}" for word, count in counts.items() if count > 1)
            whose = f"{event.agent}: " if event.agent else ""
            return printable(f"{whose}Step {number} of {total}: {name}{again}")
        case RetryEvent(_, delay, message):
            return printable(f"Retrying{f' in {delay:.1f} s' if delay else ''}: {message}")
        case LimitReached("check", message):
            return printable(message)
        case LimitReached(limit, message):  # Its own advice is for Python.
            flag = "max-iterations" if limit == "max_iterations" else f"budget-{limit}"
            return printable(f"{message.partition('. ')[0]}. Raise --{flag} to allow more.")
        case WarningEvent(message) | LoopDetected(message):
            return printable(message)
        case ContextShrunk(method, before, after):
            return f"Shortened the context by {method}, from {before:,} to {after:,} tokens."
    return None
