"""Running cases, resumably."""

from __future__ import annotations

import json
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
from attrs import frozen

from forge import ConfigError, ContextOverflowError, DefaultAgent, Environment, ForgeError, Reason
from forge.evals.case import Case
from forge.events import Event, UsageEvent
from forge.messages import LOOP_BREAKING

MakeAgent = Callable[..., DefaultAgent]
"""Called with `environment` and `max_iterations` for each case."""

_ANSWERS = (Reason.TASK_COMPLETION, Reason.CONVERSE, Reason.TEXT)
_FORMAT = 1


@frozen(kw_only=True)
class Outcome:
    """`fault` is None for a solved case. `transcript` has a line for each call and result."""

    id: str
    kind: str
    fault: str | None
    valid_first_call: bool = False
    invalid_calls: int = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    transcript: Sequence[str] = ()


async def run_case(case: Case, make_agent: MakeAgent) -> Outcome:
    """A provider's failure is raised and not scored, as it says nothing about the model."""
    trial, started = case.start(), time.monotonic()
    events: list[Event] = []
    environment = Environment(trial.tools, on_event=events.append)
    async with make_agent(environment=environment, max_iterations=case.max_iterations) as agent:
        try:
            result = await agent.run(case.prompt)
        except ContextOverflowError as error:
            if error.result is None:
                raise
            result = error.result
    seconds = time.monotonic() - started
    replies = [message for message in agent.memory.all() if message.role != "system"][1:]
    calls = [call for message in replies for call in message.calls]
    unreadable = sum(message.is_note and message.is_error for message in replies)
    first = replies[0].calls if replies else ()
    transcript = []
    for message in replies:
        transcript += [f"{message.role}: {message.content}"] if message.content else []
        transcript += [f"call: {call.name} {json.dumps(call.arguments)}" for call in message.calls]
    return Outcome(
        id=case.id,
        kind=case.kind,
        fault=trial.judge(
            result.text if result.reason in _ANSWERS else None,
            [call for call in calls if call.name not in LOOP_BREAKING],
        ),
        valid_first_call=bool(first) and first[0].error is None,
        invalid_calls=unreadable + sum(call.error is not None for call in calls),
        model_calls=sum(isinstance(event, UsageEvent) for event in events),
        input_tokens=result.usage.input_tokens,
        output_tokens=result.usage.output_tokens,
        seconds=seconds,
        transcript=transcript,
    )


class ResultsFile:
    """Outcomes on disk, a line each, under a first line with the settings that gave them."""

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path = path
        self.outcomes: dict[str, Outcome] = {}
        header = json.loads(json.dumps({"format": _FORMAT, "settings": settings}))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(0)
                content = file.read()
                whole = content[: content.rfind(b"\n") + 1]
                if content:
                    self._load(whole.splitlines(), header)
                file.truncate(len(whole))  # A line that a crash cut short.
            if not content:
                self._append(header)
        except OSError as error:
            raise ForgeError(f"Cannot write {path}: {error.strerror}. Name another file.") from None

    def add(self, outcome: Outcome) -> None:
        self._append(attrs.asdict(outcome))
        self.outcomes[outcome.id] = outcome

    def _append(self, row: Mapping[str, Any]) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def _load(self, lines: Sequence[bytes], header: Mapping[str, Any]) -> None:
        try:
            first, *rows = map(json.loads, lines)
            self.outcomes = {row["id"]: Outcome(**row) for row in rows}
        except (ValueError, TypeError, KeyError):
            first = None
        if first != header:
            raise ConfigError(
                f"{self.path} does not hold results of this suite with these settings. "
                "Name another file."
            )


async def run_cases(
    cases: Sequence[Case], make_agent: MakeAgent, journal: ResultsFile
) -> AsyncIterator[Outcome]:
    """Each case's outcome, in order. Those in the journal are not run again."""
    for case in cases:
        if case.id not in journal.outcomes:
            journal.add(await run_case(case, make_agent))
        yield journal.outcomes[case.id]
