"""The agent: the loop and the conversation."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from enum import StrEnum
from functools import partial
from typing import Any, Self

from forge.blocking import BUSY, BlockingRunner
from forge.environment import Environment
from forge.errors import AgentStateError, ConfigError, require_positive
from forge.events import IterationStart, LimitReached, Steering, UserInput, WarningEvent
from forge.memory import ConversationMemory, Memory
from forge.memory.window import ContextWindow
from forge.messages import Message, Reason, Reply, Request, Result, Usage, new_id
from forge.prompts import notes
from forge.providers.model import Model, ProtocolName
from forge.providers.provider import Provider
from forge.providers.retry import Retry
from forge.tools.tool import Tool, ToolLike
from forge.turn import EventStream, Turn


class State(StrEnum):
    IDLE = "idle"
    PROCESSING = "processing"
    AWAITING_INPUT = "awaiting_input"
    CLOSED = "closed"


class DefaultAgent:
    """Gives a model tools, and runs it until it finishes, asks or replies.

    `provider` is a `Provider` or a model string such as "ollama:qwen3:4b". `docs/api.md`
    describes the other arguments.
    """

    def __init__(
        self,
        provider: Provider | str,
        *,
        tools: Iterable[ToolLike] = (),
        system_prompt: str = "",
        max_iterations: int = 10,
        memory: Memory | None = None,
        environment: Environment | None = None,
        protocol: ProtocolName = "auto",
        constrain: bool | str = "auto",
        allow_text: bool = False,
        chain_of_thought: bool | None = None,
        output_type: Any = None,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
        retry: Retry | None = None,
    ) -> None:
        require_positive(max_iterations=max_iterations)
        self.system_prompt = system_prompt
        self.max_iterations = max_iterations
        self.memory = ConversationMemory() if memory is None else memory
        self.environment = Environment() if environment is None else environment
        self.conversation_id = new_id()
        self.usage = Usage()
        self._model = Model(
            provider,
            protocol=protocol,
            constrain=constrain,
            chain_of_thought=chain_of_thought,
            retry=retry,
        )
        self._request = partial(Request, temperature=temperature, reasoning_effort=reasoning_effort)
        self._allow_text = allow_text
        self._window = ContextWindow(self.memory)
        self._state = State.IDLE
        self._lock = threading.Lock()
        self._turn: Turn | None = None
        self._runner = BlockingRunner()
        self._fork = partial(
            DefaultAgent,
            self._model.provider,
            protocol=protocol,
            constrain=constrain,
            allow_text=allow_text,
            chain_of_thought=chain_of_thought,
            temperature=temperature,
            reasoning_effort=reasoning_effort,
            retry=retry,
        )
        if output_type is not None:
            self.environment.expect_output(output_type)
        for tool in tools:
            self.register_tool(tool)

    @property
    def state(self) -> State:
        return self._state

    def register_tool(self, tool: ToolLike, *, replace: bool = False) -> Tool:
        """Add a `Tool`, or any typed function, sync or async."""
        return self.environment.register_tool(tool, replace=replace)

    def unregister_tool(self, name: str) -> None:
        self.environment.unregister_tool(name)

    def get_tools(self) -> list[Tool]:
        return self.environment.get_tools()

    def fork(self, environment: Environment) -> DefaultAgent:
        """An agent with this one's provider and settings, a fresh memory and no history."""
        prompt, limit = self.system_prompt, self.max_iterations
        return self._fork(environment=environment, system_prompt=prompt, max_iterations=limit)

    async def run(self, prompt: str) -> Result:
        """Run one turn. A failure is raised as a `ForgeError` that carries the `result`."""
        turn = await self._start(prompt, queued=False)
        return await turn.result()

    def run_sync(self, prompt: str) -> Result:
        """`run` for synchronous code. It also works where an event loop is already running."""
        return self._runner.run(partial(self.run, prompt))

    def stream(self, prompt: str) -> EventStream:
        """Run one turn and yield its events, `TurnEnd` last. Abandoning it cancels the turn."""
        return EventStream(partial(self._start, prompt, queued=True))

    def steer(self, text: str) -> None:
        """Give the model a message after the current tool round. Safe from any thread."""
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
        """End the running turn, if any. Safe from any thread."""
        if turn := self._turn:
            turn.cancel()

    async def aclose(self) -> None:
        """Cancel the running turn and release what the agent created."""
        with self._lock:
            self._state = State.CLOSED
        if turn := self._turn:
            await turn.stop()
        await self._model.aclose()

    def close(self) -> None:
        self.cancel()
        self._runner.close()
        self._runner.run(self.aclose)
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def _start(self, prompt: str, *, queued: bool) -> Turn:
        if not isinstance(prompt, str) or not prompt.strip():
            raise ConfigError(f"The prompt must be text that is not empty, not {prompt!r}.")
        if (previous := self._turn) and previous.cancelled:
            await previous.stop()
        with self._lock:
            if self._state is State.CLOSED:
                raise AgentStateError("This agent is closed. Create a new one.")
            if self._state is State.PROCESSING:
                raise AgentStateError(BUSY)
            self._state = State.PROCESSING
            work, listener = partial(self._work, prompt), self.environment.observe
            self._turn = Turn(work, self._settle, self.conversation_id, listener, queued=queued)
            return self._turn

    def _settle(self, result: Result) -> None:
        with self._lock:
            self.usage += result.usage
            self._turn = None
            if self._state is State.PROCESSING:
                asked = result.reason is Reason.ASK_QUESTION
                self._state = State.AWAITING_INPUT if asked else State.IDLE

    async def _work(self, prompt: str, turn: Turn) -> Result:
        """Do the prompt's task, then any that were queued behind it."""
        system = Message("system", self.system_prompt)
        if self.system_prompt and system not in self.memory.all():
            self.memory.add(system)
        while True:
            turn.emit(UserInput(prompt))
            self.memory.add(Message("user", prompt))
            result = await self._do_task(turn)
            if (following := self.environment.inbox.next_task(result)) is None:
                return result
            prompt = following

    async def _do_task(self, turn: Turn) -> Result:
        environment, reminded, text = self.environment, False, ""
        for step in range(self.max_iterations):
            for steering in await environment.inbox.poll():
                turn.emit(Steering(steering))
                self.memory.add(Message("user", steering))
            turn.iterations += 1
            turn.emit(IterationStart(turn.iterations))
            if warning := notes.limit_warning(step, self.max_iterations):
                turn.emit(WarningEvent(warning))
                self._note(warning)

            reply = await self._ask(turn)
            text = reply.text
            if (message := reply.to_message()).content or message.calls:
                self.memory.add(message)

            if reply.attempts:
                ending = await environment.run_calls(reply.attempts, turn, self.memory.add)
            elif reminded or (text and self._text_is_an_answer):
                ending = await environment.accept_text(text, self.memory.add)
            else:
                ending = None
                self._note(notes.USE_A_TOOL)
            reminded = not reply.attempts
            if ending and not environment.inbox.overtakes(ending):
                return ending
        advice = f"Stopped after {self.max_iterations} iterations. Raise max_iterations to go on."
        turn.emit(LimitReached("max_iterations", advice))
        return Result(text, Reason.MAX_ITERATIONS)

    async def _ask(self, turn: Turn) -> Reply:
        """Fit the conversation to the window and get the model's reply."""
        info = await self._model.describe(turn.emit)
        preamble = self._request(
            [Message("system", text) for text in self.environment.instructions()],
            tools=self.environment.specs,
            tool_choice="auto" if self._text_is_an_answer else "required",
        )
        request = self._window.fit(preamble, self._model.overhead(preamble), info)
        reply = await self._model.reply(request, turn.emit)
        self._window.correct(reply.usage)
        return reply

    @property
    def _text_is_an_answer(self) -> bool:
        return (self._allow_text or self._model.native) and not self.environment.expects_output

    def _note(self, text: str) -> None:
        self.memory.add(Message("user", text, is_note=True))
