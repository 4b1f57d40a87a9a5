"""One turn of a file's agent: from the user's prompt, through the templates, to the loop."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from attrs import define, field

from forge.agent.default import DefaultAgent
from forge.agent.slot import State
from forge.agent.turn import Turn
from forge.agentfiles.checking import all_templates
from forge.agentfiles.file.body import Step
from forge.agentfiles.file.definition import AgentFile
from forge.agentfiles.file.templates import evaluate, names_in, render
from forge.agentfiles.file.values import Text
from forge.agentfiles.run.attachments import Attacher
from forge.agentfiles.run.file_tools import FileTools, Resources
from forge.agentfiles.run.scope import Scope
from forge.agentfiles.run.steps import StepProgress, StepRun
from forge.agentfiles.run.stored_run import StoredRun, chat_history, keep_prompt
from forge.events import ErrorEvent, Event, IterationStart, ToolCallStart, TurnEnd, TurnStart
from forge.messages import Result, Usage


class Loops(Protocol):
    async def __call__(self, step: Step | None) -> DefaultAgent:
        """The conversation's agent, with a step's settings or with None the file's."""


@define
class FileRun:
    """`given` has the variables that depend on who runs the file."""

    file: AgentFile
    resources: Resources
    file_tools: FileTools
    record: StoredRun
    loop_for: Loops
    given: Mapping[str, Any]
    turn: Turn
    _scope: Scope = field(init=False)
    _progress: StepProgress | None = None

    def __attrs_post_init__(self) -> None:
        self._scope = Scope(self.resources.workspace, self.file_tools, self.turn.emit)

    async def run(self, agent: DefaultAgent, prompt: str | None) -> Result:
        """`agent` is the one that ran last."""
        body = self.file.body
        if prompt is None or agent.state is State.AWAITING_INPUT:
            if (stored := self.record.progress(self.file_tools.environment)) is None:
                if prompt is not None:
                    context = _unseen(await self._context(prompt), agent)
                    prompt = "\n\n".join([*context, prompt])
                return await self._relay(agent, prompt)
            if prompt is not None:  # An answer starts a turn of its own, with its own totals.
                stored.iterations, stored.usage = 0, Usage()
            self._progress = stored
            steps = StepRun(body.steps, stored, self, self.turn.emit, True, prompt)
            return await steps.run()

        earlier = agent.memory.all() if _uses(self.file, "chat_history") else ()
        history = chat_history(agent.environment, earlier)
        given = {**self.given, "user_prompt": prompt, "chat_history": history}
        progress = StepProgress(given=given, context=await self._context(prompt))
        progress.variables = await self._scope.fetch([*self.file.prefetch, *body.calls], given)
        if body.steps:
            self._progress = progress
            return await StepRun(body.steps, progress, self, self.turn.emit).run()
        seen = given | progress.variables
        message = await self._message(body.template, _unseen(progress.context, agent), seen)
        await self._instruct(agent, seen)
        return await self._send(agent, message, prompt)

    async def begin(self, step: Step, progress: StepProgress, seen: Mapping[str, Any]) -> Result:
        assigned = await self._scope.fetch(step.calls, seen)
        progress.variables |= assigned
        message = await self._message(step.template, progress.context, {**seen, **assigned})
        agent = await self.loop_for(step)
        await self._instruct(agent, progress.given | progress.variables)
        agent.memory.replace([])
        return await self._send(agent, message, progress.given["user_prompt"])

    async def go_on(self, step: Step, answer: str | None) -> Result:
        return await self._relay(await self.loop_for(step), answer)

    async def holds(self, condition: Text, seen: Mapping[str, Any]) -> bool:
        return bool(await evaluate(condition, self._scope.around(seen)))

    async def _context(self, prompt: str) -> list[str]:
        attacher = Attacher(self.resources, self.file_tools, self.turn.emit)
        return await attacher.blocks(self.file.attachments, prompt)

    async def _message(self, template: Text, context: list[str], seen: Mapping[str, Any]) -> str:
        text = (await render(template, self._scope.around(seen))).strip()
        # A file that never mentions the prompt must not lose it.
        unused = "" if _uses(self.file, "user_prompt") else seen["user_prompt"]
        if not (text or unused):
            raise template.fault("the template gives no text for this prompt. Add some.")
        return "\n\n".join(filter(None, [*context, text, unused]))

    async def _instruct(self, agent: DefaultAgent, seen: Mapping[str, Any]) -> None:
        variables = self._scope.around(seen)
        own = [(await render(text, variables)).strip() for text in self.file.instructions]
        agent.system_prompt = "\n\n".join(filter(None, [*self.file_tools.guidance, *own]))
        # Another agent, or another model's guidance, may have had this conversation before.
        messages = agent.memory.all()
        kept = [m for m in messages if m.role != "system" or m.content == agent.system_prompt]
        if len(kept) < len(messages):
            agent.memory.replace(kept)

    async def _send(self, agent: DefaultAgent, message: str, prompt: str) -> Result:
        self.record.store(agent.environment, self._progress, prompt)
        if _uses(self.file, "chat_history"):
            keep_prompt(agent.environment, agent.memory.all(), message, prompt)
        return await self._relay(agent, message)

    async def _relay(self, agent: DefaultAgent, prompt: str | None) -> Result:
        """Run a turn of the loop as a part of this one."""
        stream = agent.stream(prompt)
        try:
            async for event in stream:
                self._forward(event)
                await self.turn.drain()
        except BaseException:
            await stream.aclose()
            async for event in stream:  # How its open calls ended, and what it cost.
                if not isinstance(event, IterationStart | ToolCallStart):
                    self._forward(event)
            raise
        return await stream.result()

    def _forward(self, event: Event) -> None:
        if isinstance(event, TurnEnd):
            # The result also counts what a resumed turn had spent before.
            before = self._progress or StepProgress(given={}, context=[])
            before.usage += event.result.usage
            before.iterations += event.result.iterations
            self.turn.usage, self.turn.iterations = before.usage, before.iterations
        elif event.agent or not isinstance(event, TurnStart | ErrorEvent):
            self.turn.emit(event)


def _unseen(context: list[str], agent: DefaultAgent) -> list[str]:
    said = [message.content for message in agent.memory.all() if message.role == "user"]
    return [block for block in context if not any(block in text for text in said)]


def needs_prompt(file: AgentFile) -> bool:
    """A body that never mentions the prompt is a whole task by itself."""
    return _uses(file, "user_prompt") or not file.body.written.strip()


def _uses(file: AgentFile, name: str) -> bool:
    return any(name in names_in(template) for template in all_templates(file))
