"""One turn of a `FileAgent`: it renders the templates with the prompt, then runs the loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import define, evolve, field

from forge._support.images import require_few
from forge.agent.loop import Loop
from forge.agentfiles.checking import all_templates
from forge.agentfiles.file.body import Step
from forge.agentfiles.file.definition import AgentFile
from forge.agentfiles.file.templates import evaluate, names_in, render
from forge.agentfiles.file.toolset import CODING
from forge.agentfiles.file.values import Text
from forge.agentfiles.run.attachments import Attacher, Attachment
from forge.agentfiles.run.briefing import brief
from forge.agentfiles.run.file_tools import FileTools, Resources
from forge.agentfiles.run.scope import Scope
from forge.agentfiles.run.steps import SharedTasks, StepProgress, StepRun
from forge.agentfiles.run.stored_run import StoredRun, chat_history, keep_prompt
from forge.messages import Image, Reason, Result, Usage
from forge.settings import Settings


@define(kw_only=True)
class FileRun:
    """One turn of a file's agent. Each step is a task for the same `loop`.

    `overrides` are the caller's settings, which win over a step's. `parent` names the agent that
    spawned this one. `images` came with the prompt.
    """

    file: AgentFile
    loop: Loop
    overrides: Settings
    resources: Resources
    file_tools: FileTools
    stored: StoredRun
    parent: str | None
    images: tuple[Image, ...]
    _scope: Scope = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._scope = Scope(self.resources.workspace, self.file_tools, self.loop.turn)

    async def run(self, prompt: str | None) -> Result:
        if prompt is None or self.loop.session.awaits_answer:
            return await self._resume(prompt)
        given = self._given(prompt)
        context = await self._attachments(prompt)
        variables = await self._scope.fetch([*self.file.prefetch, *self.file.body.calls], given)
        if steps := self.file.body.steps:
            progress = StepProgress(
                given=given,
                context=_blocks(context),
                images=self._images(context),
                variables=variables,
            )
            return await self._run_steps(StepRun(steps, progress, self, self.loop.turn))
        seen = given | variables
        unseen = self._unseen(context)
        images = self._images(unseen)
        message = await self._message(self.file.body.template, _blocks(unseen), seen)
        system_prompt = await self._system_prompt(seen)
        self._drop_other_instructions(system_prompt)
        self.stored.store(self.loop.environment, None)
        if CODING in self.file.tools:
            self.loop.session.set_system_prompt(system_prompt)  # So that it is stored first.
            # With attachments, the user has chosen what the model should see.
            task = None if context or images else prompt
            await brief(self.loop, self.file_tools, self.resources.workspace, task)
        self._keep_prompt(message, prompt)
        return await self._loop_for(None, system_prompt).run(message, images)

    async def begin(self, step: Step, progress: StepProgress, seen: Mapping[str, Any]) -> Result:
        assigned = await self._scope.fetch(step.calls, seen)
        progress.variables |= assigned
        message = await self._message(step.template, progress.context, {**seen, **assigned})
        system_prompt = await self._system_prompt(progress.given | progress.variables)
        # An attempt that raised is still open.
        self.loop.session.end_task(Result("", Reason.ERROR))
        self.loop.session.memory.replace([])
        self._keep_prompt(message, progress.given["user_prompt"])
        self._store(progress, with_totals=True)
        loop = self._loop_for(step, system_prompt)
        return await self._attempt(loop, progress, message, progress.images)

    async def resume(self, step: Step, progress: StepProgress, answer: str | None) -> Result:
        return await self._attempt(self._loop_for(step, None), progress, answer, self.images)

    async def holds(self, condition: Text, seen: Mapping[str, Any]) -> bool:
        return bool(await evaluate(condition, self._scope.namespace(seen)))

    async def _resume(self, answer: str | None) -> Result:
        """Go on with the last turn, or answer its question."""
        turn = self.loop.turn
        progress = self.stored.progress(self.loop.environment)
        if progress is None:
            unseen = []
            if answer is not None:
                unseen = self._unseen(await self._attachments(answer))
                answer = "\n\n".join([*_blocks(unseen), answer])
            return await self._loop_for(None, None).run(answer, self._images(unseen))
        if answer is None:
            turn.carry_over(progress.iterations, progress.usage)
        else:  # An answer starts a turn of its own, with its own totals.
            self._store(progress, with_totals=False)
        steps = StepRun(self.file.body.steps, progress, self, turn, is_resumed=True, answer=answer)
        return await self._run_steps(steps)

    async def _run_steps(self, steps: StepRun) -> Result:
        inbox = self.loop.environment.inbox
        with inbox.holding_follow_ups():
            result = await steps.run()
        if (follow_up := inbox.next_task(result)) is not None:
            self.stored.store(self.loop.environment, None)  # A later run has no step to resume.
            return await self._loop_for(None, None).run(follow_up)
        if not self.loop.session.finished:
            # The last step was skipped. With its failures stored, it is not tried again.
            self._store(steps.progress, with_totals=True)
        return result

    async def _attempt(
        self, loop: Loop, progress: StepProgress, prompt: str | None, images: Sequence[Image]
    ) -> Result:
        """Run a step's task, and store how it ended before anything follows from that."""
        session = loop.session
        try:
            result = await loop.run(prompt, images)
            session.end_task(loop.turn.with_totals(result))
        finally:
            # A finished task's stored result has the totals. Any other is taken up from nothing.
            self._store(progress, with_totals=not session.finished)
        await session.save()
        return result

    def _store(self, progress: StepProgress, *, with_totals: bool) -> None:
        progress.iterations = self.loop.turn.iterations if with_totals else 0
        progress.usage = self.loop.turn.usage if with_totals else Usage()
        self.stored.store(self.loop.environment, progress)

    def _loop_for(self, step: Step | None, system_prompt: str | None) -> Loop:
        """The loop with a step's settings. Open tasks and the answer's type bind the last step."""
        settings = self.loop.settings
        environment = self.loop.environment
        is_last = step is None or step is self.file.body.steps[-1]
        if isinstance(environment.tasks, SharedTasks):
            environment.tasks.are_due = is_last and not (step and step.condition)
        if settings.output_type is not None:
            environment.expect_output(settings.output_type if is_last else None)
        if step is not None:
            own = Settings(temperature=step.temperature, reasoning_effort=step.reasoning_effort)
            settings = self.overrides.over(own.over(settings))
        return evolve(self.loop, settings=evolve(settings, system_prompt=system_prompt))

    def _given(self, prompt: str) -> dict[str, Any]:
        """The variables that depend on who runs the file, and with what."""
        earlier = self.loop.session.memory.all() if _uses(self.file, "chat_history") else ()
        return {
            **self.resources.variables,
            "is_interactive": self.resources.ask is not None,
            "is_subagent": self.parent is not None,
            "parent_agent": self.parent,
            "user_prompt": prompt,
            "chat_history": chat_history(self.loop.environment, earlier),
        }

    async def _attachments(self, prompt: str) -> list[Attachment]:
        attacher = Attacher(self.resources, self.file_tools, self.loop.turn)
        return await attacher.read(self.file.attachments, prompt)

    def _unseen(self, attachments: list[Attachment]) -> list[Attachment]:
        messages = self.loop.session.memory.all()
        said = [message.content for message in messages if message.role == "user"]
        return [each for each in attachments if not any(each.block in text for text in said)]

    def _images(self, attachments: list[Attachment]) -> tuple[Image, ...]:
        images = (*(each.image for each in attachments if each.image), *self.images)
        require_few(len(images))
        return images

    async def _message(self, template: Text, context: list[str], seen: Mapping[str, Any]) -> str:
        text = (await render(template, self._scope.namespace(seen))).strip()
        # A file that never mentions the prompt must not lose it.
        unused = "" if _uses(self.file, "user_prompt") else seen["user_prompt"]
        if not (text or unused):
            raise template.fault("the template gives no text for this prompt. Add some.")
        return "\n\n".join(filter(None, [*context, text, unused]))

    async def _system_prompt(self, seen: Mapping[str, Any]) -> str:
        """The caller's part is text and not a template. It goes last, so that it wins."""
        variables = self._scope.namespace(seen)
        own = [(await render(text, variables)).strip() for text in self.file.instructions]
        parts = [*self.file_tools.guidance, *own, self.overrides.system_prompt]
        return "\n\n".join(filter(None, parts))

    def _drop_other_instructions(self, system_prompt: str) -> None:
        """Another agent, or another model's guidance, may have had this conversation before."""
        memory = self.loop.session.memory
        messages = memory.all()
        kept = [m for m in messages if m.role != "system" or m.content == system_prompt]
        if len(kept) < len(messages):
            memory.replace(kept)

    def _keep_prompt(self, message: str, prompt: str) -> None:
        if _uses(self.file, "chat_history"):
            keep_prompt(self.loop.environment, self.loop.session.memory.all(), message, prompt)


def needs_prompt(file: AgentFile) -> bool:
    """A body that never mentions the prompt is a whole task by itself."""
    return _uses(file, "user_prompt") or not file.body.written.strip()


def _blocks(attachments: list[Attachment]) -> list[str]:
    return [each.block for each in attachments]


def _uses(file: AgentFile, name: str) -> bool:
    return any(name in names_in(template) for template in all_templates(file))
