"""The `Agent` class: the parts that the loop uses, and the methods that control a run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Self

from forge._support.images import ImageSources, load_images
from forge._support.threads import in_thread
from forge.agent.loop import Loop
from forge.agent.prompt_cache import PromptCache
from forge.agent.session import Session
from forge.agent.slot import State, TurnSlot
from forge.agent.tool_selection import ToolSelector
from forge.agent.turn import EventStream, Turn, TurnHooks
from forge.environment import Environment
from forge.environment.budget import BudgetSpentError
from forge.environment.hooks import listed
from forge.errors import ConfigError, require_instance, require_text
from forge.memory import ConversationMemory, Memory
from forge.memory.fitting import Fitter
from forge.messages import Image, OutputT, Reason, Result, Usage
from forge.model.answer_events import AnswerEvents
from forge.model.model import Model
from forge.providers.provider import Provider
from forge.settings import Settings
from forge.tools.tool import Tool, ToolLike

if TYPE_CHECKING:
    from forge.memory.history.history import HistoryLike


class Agent(Generic[OutputT]):
    """Runs one conversation, a turn at a time.

    `DefaultAgent` takes its settings from keyword arguments, and `FileAgent` from an agent file.
    """

    def __init__(
        self,
        provider: Provider | str,
        settings: Settings,
        *,
        tools: Iterable[ToolLike] = (),
        memory: Memory | None = None,
        environment: Environment | None = None,
        history: HistoryLike | None = None,
        conversation_id: str | None = None,
        name: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> None:
        require_instance("environment", environment, Environment)
        self.name = name
        self.usage = Usage()
        self.memory = ConversationMemory() if memory is None else memory
        self.environment = Environment() if environment is None else environment
        if settings.output_type is not None:
            self.environment.expect_output(settings.output_type)
        for tool in listed(tools):
            self.environment.register_tool(tool)
        self._settings = settings
        self._model = Model(provider, settings)
        self._session = Session(
            self.memory, self.environment, history, conversation_id, name, labels
        )
        outputs = self.environment.outputs
        if history is not None:
            outputs.fallback = self._session.stored_output
        self._fitter = Fitter(
            self.memory, outputs.store, settings.compaction, settings.context_budget
        )
        self._tools = ToolSelector(self.environment, settings)
        self._prompt_cache = PromptCache()
        self._slot = TurnSlot(self.conversation_id)

    @property
    def conversation_id(self) -> str:
        return self._session.id

    @property
    def state(self) -> State:
        return self._slot.state(awaits_answer=self._session.awaits_answer)

    def register_tool(self, tool: ToolLike, *, replace: bool = False) -> Tool:
        """Add a `Tool`, or any typed function, sync or async."""
        return self.environment.register_tool(tool, replace=replace)

    def unregister_tool(self, name: str) -> None:
        self.environment.unregister_tool(name)

    def get_tools(self) -> list[Tool]:
        return self.environment.get_tools()

    async def run(
        self, prompt: str | None = None, *, deps: Any = None, images: ImageSources = ()
    ) -> Result[OutputT]:
        """Run one turn. A failure is raised as a `ForgeError` that carries the `result`.

        With no prompt, go on with the last turn, or give its result again if it had finished.
        Tools, hooks and subagents read `deps` as `context.deps`, during this run only.
        `images` go with the prompt. Each is a path, a file's bytes or an `Image`.
        """
        turn = await self._start(prompt, images, deps)
        return await turn.result()

    def run_sync(
        self, prompt: str | None = None, *, deps: Any = None, images: ImageSources = ()
    ) -> Result[OutputT]:
        """`run` for synchronous code. It also works where an event loop is already running."""
        return self._slot.block_on(partial(self.run, prompt, deps=deps, images=images))

    def stream(
        self, prompt: str | None = None, *, deps: Any = None, images: ImageSources = ()
    ) -> EventStream:
        """Run one turn and yield its events, `TurnEnd` last. Abandoning it cancels the turn."""
        return EventStream(partial(self._start, prompt, images, deps, queued=True))

    def decide(self, call_id: str, decision: bool | str) -> None:
        """Approve a call of `result.pending` with True, or decline it with False or a reason.

        With a history, this waits until the decision is stored. `run()` then goes on.
        """
        with self._slot.between_turns():
            self._session.decide(call_id, decision)

    async def compact(self) -> Result:
        """Have the model summarise the older part of the conversation now, between turns."""
        turn = await self._slot.start(self._compact, self._hooks())
        return await turn.result()

    def compact_sync(self) -> Result:
        return self._slot.block_on(self.compact)

    def steer(self, text: str) -> None:
        """Give the model a message once the current calls finish. Safe from any thread."""
        self.environment.inbox.steer(text)

    def follow_up(self, text: str) -> None:
        """Queue a task for when the current one is done. Safe from any thread."""
        self.environment.inbox.follow_up(text)

    def pause(self) -> None:
        """Hold the loop before its next model call. Safe from any thread."""
        self.environment.inbox.pause()

    def resume(self) -> None:
        self.environment.inbox.resume()

    def cancel(self) -> None:
        """Cancel the running turn, if any, and clear a pause. Safe from any thread."""
        self._slot.cancel()
        self.resume()

    def fork(self, environment: Environment) -> Agent:
        """An agent with this one's provider and settings, a fresh memory and no history."""
        return Agent(self._model.provider, self._settings, environment=environment)

    async def aclose(self) -> None:
        """Cancel the running turn and release what the agent created."""
        await self._slot.aclose(self._release)

    def close(self) -> None:
        self._slot.close(self._release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    # A `FileAgent` overrides the next four.

    def _title(self, prompt: str) -> str:
        """Check a prompt, and give what a conversation that starts with it is listed as."""
        require_text("The prompt", prompt)
        return prompt

    async def _work(self, loop: Loop, prompt: str | None, images: tuple[Image, ...]) -> Result:
        return await loop.run(prompt, images)

    def _fork_for_subtask(self, environment: Environment) -> Agent:
        """A copy for a part of the task, to which the type of the final answer does not apply."""
        child = self.fork(environment)
        child.environment.expect_output(None)
        return child

    async def _release(self) -> None:
        self._session.close()
        await self._model.aclose()

    async def _start(
        self, prompt: str | None, sources: ImageSources, deps: Any, *, queued: bool = False
    ) -> Turn:
        title = None if prompt is None else self._title(prompt)
        images = await in_thread(load_images, sources) if sources else ()
        if images and prompt is None:
            raise ConfigError("Images need a prompt. Give one that says what to do with them.")
        work = partial(self._run_turn, partial(self._work, prompt=prompt, images=images), title)
        return await self._slot.start(work, self._hooks(), queued=queued, deps=deps)

    async def _run_turn(
        self, work: Callable[[Loop], Awaitable[Result]], title: str | None, turn: Turn
    ) -> Result:
        checkpoints = self.environment.checkpoints
        with checkpoints.turn(self.conversation_id, turn.emit) if checkpoints else nullcontext():
            return await self._within_budget(work, title, turn)

    async def _compact(self, turn: Turn) -> Result:
        return await self._within_budget(Loop.compact, None, turn)

    async def _within_budget(
        self, work: Callable[[Loop], Awaitable[Result]], title: str | None, turn: Turn
    ) -> Result:
        meter = self.environment.meter
        with meter.running():
            await self._session.claim(title)
            if title is not None:  # There is a new prompt.
                self._session.decline_waiting_calls()
            try:
                async with meter.time_limit():
                    return await work(self._loop(turn))
            except BudgetSpentError as spent:
                turn.emit(spent.event)
                return Result(spent.event.message, Reason.BUDGET)

    def _loop(self, turn: Turn) -> Loop:
        return Loop(
            turn=turn,
            settings=self._settings,
            session=self._session,
            environment=self.environment,
            tools=self._tools,
            model=self._model,
            fitter=self._fitter,
            prompt_cache=self._prompt_cache,
            answer=AnswerEvents(turn.emit),
        )

    def _hooks(self) -> TurnHooks:
        return TurnHooks(
            on_event=self.environment.observe,
            on_usage=self._add_usage,
            pending=self._session.pending,
            settle=self._settle,
        )

    def _add_usage(self, usage: Usage) -> None:
        self.usage += usage
        self._session.add_usage(usage)

    async def _settle(self, result: Result) -> None:
        self._session.end_task(result)
        await self._session.release()
