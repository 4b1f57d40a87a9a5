"""Previewing what an agent file would send to a model, without calling one."""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Sequence

from attrs import define, evolve, field, frozen

from forge._support.tokens import estimate_tokens
from forge.agentfiles.checking import preamble_of, templates_of
from forge.agentfiles.file.body import Body, Step
from forge.agentfiles.file.definition import DEFAULT_MAX_TURNS, AgentFile
from forge.agentfiles.file.templates import names_in
from forge.messages import Chunk, ModelInfo, Request, ToolCall, Usage, to_plain

REPLY_TOKENS = 100
"""What an estimate takes a reply to be, and a tool's result too."""

_PLACEHOLDER = "the result of step"


@define
class PreviewProvider:
    """A provider that keeps each step's first request, and answers with a placeholder."""

    info: ModelInfo
    steps: Sequence[str] = ()
    requests: list[Request] = field(factory=list)

    async def describe(self) -> ModelInfo:
        return self.info

    async def stream(self, request: Request) -> AsyncIterator[Chunk]:
        # Not every reply in a request is one of ours: a coached model is shown examples.
        replies = (message for message in request.messages if message.role == "assistant")
        if not any(reply.calls or _PLACEHOLDER in reply.content for reply in replies):
            self.requests.append(request)
        name = next(iter(self.steps[len(self.requests) - 1 :]), "")
        call = ToolCall("task_completion", {"result": f"[{_PLACEHOLDER} {name}]"})
        if request.tools:
            yield Chunk(calls=(call,))
        else:
            yield Chunk(json.dumps({"tool_name": call.name, "arguments": call.arguments}))


def with_steps_run_once(file: AgentFile) -> AgentFile:
    """The file with each step run once, and with turns enough to get past its open tasks."""
    once = {"repeat_while": None, "repeat_until": None, "continue_on_error": False}
    steps = tuple(evolve(step, max_retries=0, **once) for step in file.body.steps)  # type: ignore[arg-type]
    turns = max(file.max_turns or 0, DEFAULT_MAX_TURNS)
    return evolve(file, body=evolve(file.body, steps=steps), max_turns=turns)


def with_nothing_to_run(file: AgentFile) -> AgentFile:
    """The file with its model and tools, and nothing that would run."""
    return evolve(
        with_steps_run_once(file),
        body=Body(),
        prefetch=(),
        attachments=(),
        instructions=(),
        mcp_servers={},
    )


@frozen
class PlannedStep:
    """`least` is for one model call, and `most` for every turn, retry and repeat that it has."""

    step: Step
    needs: list[str]
    least: Usage
    most: Usage


def plan(file: AgentFile, first: Request, max_turns: int | None) -> list[PlannedStep]:
    """`first` holds the system prompt and the task. It is made `with_nothing_to_run`."""
    fixed = [m.content for m in first.messages] + [text.text for text in file.instructions]
    fixed += [json.dumps(to_plain(tool)) for tool in first.tools]
    turns = max_turns or file.max_turns or DEFAULT_MAX_TURNS
    preamble = preamble_of(file)
    sources = {call.assign: call.tool.text for call in preamble.calls}
    planned = []
    for step in file.body.steps or [evolve(preamble, name=file.name, calls=())]:
        sources |= {call.assign: call.tool.text for call in step.calls}
        used = sorted({name for text in templates_of(step) for name in names_in(text)})
        needs = [f"{name} ({sources[name]})" for name in used if name in sources]
        text = re.sub(r"\{#.*?#\}", "", step.template.text, flags=re.DOTALL)
        prompt = sum(map(estimate_tokens, [*fixed, text])) + REPLY_TOKENS * len(needs)
        runs = (step.max_iterations if step.condition else 1) * (step.max_retries + 1)
        read = sum(prompt + 2 * REPLY_TOKENS * turn for turn in range(turns))
        most = Usage(runs * read, 0, runs * turns * REPLY_TOKENS)
        planned.append(PlannedStep(step, needs, Usage(prompt, 0, REPLY_TOKENS), most))
        sources[step.assign] = f"step {step.name}"
    return planned
