"""The agent: the loop and the conversation."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

from forge import events
from forge.agent.controls import Controls
from forge.agent.session import HistoryLike, Session
from forge.agent.slot import State, TurnSlot
from forge.agent.subagent import agent_as_tool
from forge.agent.turn import Turn
from forge.environment import Environment
from forge.environment.hooks import listed
from forge.errors import require_count, require_instance, require_text
from forge.memory import Compaction, ConversationMemory, Memory
from forge.memory.fitting import Context
from forge.memory.preamble import Preamble
from forge.messages import Message, Reason, Request, Result, Usage
from forge.model.model import Model, ProtocolName
from forge.prompts import notes
from forge.protocol.limits import ReplyLimits
from forge.providers.options import check_settings
from forge.providers.provider import Provider
from forge.providers.retry import Retry
from forge.tools.tool import Tool, ToolLike


class DefaultAgent(Controls):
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
        chain_of_thought: bool = False,
        coach: bool | None = None,
        output_type: Any = None,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
        retry: Retry | None = None,
        reply_limits: ReplyLimits | None = None,
        compaction: Compaction | None = None,
        context_budget: int | None = None,
        history: HistoryLike | None = None,
        conversation_id: str | None = None,
        name: str = "",
    ) -> None:
        require_count(max_iterations=max_iterations)
        check_settings(temperature=temperature, reasoning_effort=reasoning_effort)
        require_instance("environment", environment, Environment)
        require_instance("retry", retry, Retry)
        require_instance("reply_limits", reply_limits, ReplyLimits)
        self.name = name
        self.system_prompt = system_prompt
        self.max_iterations = max_iterations
        self.usage = Usage()
        self.memory = ConversationMemory() if memory is None else memory
        self.environment = env = Environment() if environment is None else environment
        if output_type is not None:
            env.expect_output(output_type)
        for tool in listed(tools):
            env.register_tool(tool)
        for_model: dict[str, Any] = {
            "protocol": protocol,
            "constrain": constrain,
            "chain_of_thought": chain_of_thought,
            "coach": coach,
            "retry": retry,
            "reply_limits": reply_limits,
        }
        self._model = Model(provider, **for_model)
        self._fork = partial(
            DefaultAgent,
            self._model.provider,
            allow_text=allow_text,
            temperature=temperature,
            reasoning_effort=reasoning_effort,
            compaction=compaction,
            context_budget=context_budget,
            **for_model,
        )
        sampling = Request((), temperature=temperature, reasoning_effort=reasoning_effort)
        self._session = Session(self.memory, env, history, conversation_id, name)
        self._preamble = Preamble(env, self._model, allow_text, sampling)
        self._context = Context(self._session, self._preamble, compaction, context_budget)
        self._slot = TurnSlot(self.conversation_id)
        if history is not None:
            env.outputs.fallback = self._session.stored_output

    @property
    def conversation_id(self) -> str:
        return self._session.id

    @property
    def state(self) -> State:
        return self._slot.state(awaits_answer=self._session.awaits_answer)

    def as_tool(self, name: str, description: str) -> Tool:
        """This agent as another's tool. Each call runs on a fresh memory."""
        return agent_as_tool(self, name, description)

    def fork(self, environment: Environment) -> DefaultAgent:
        """An agent with this one's provider and settings, a fresh memory and no history."""
        prompt, limit = self.system_prompt, self.max_iterations
        return self._fork(environment=environment, system_prompt=prompt, max_iterations=limit)

    async def compact(self) -> Result:
        """Have the model summarise the older part of the conversation now, between turns."""
        end = self._session.end
        turn = await self._slot.start(self._compact, lambda _: end(None), self._observe)
        return await turn.result()

    def compact_sync(self) -> Result:
        return self._slot.block_on(self.compact)

    def follow_up(self, text: str) -> None:
        """Queue a task for when the current one is done. Safe from any thread."""
        self.environment.inbox.follow_up(text)

    async def _start(self, prompt: str | None, *, queued: bool = False) -> Turn:
        if prompt is not None:
            require_text("The prompt", prompt)
        work = partial(self._work, prompt)
        return await self._slot.start(work, self._session.end, self._observe, queued=queued)

    async def _release(self) -> None:
        self._session.close()
        await self._model.aclose()

    def _observe(self, event: events.Event) -> None:
        if isinstance(event, events.UsageEvent):
            self.usage += event.usage
        self._session.observe(event)
        self.environment.observe(event)

    async def _compact(self, turn: Turn) -> Result:
        self._session.open(self.system_prompt, None)
        return Result(await self._context.compact(turn.emit), Reason.TEXT)

    async def _work(self, prompt: str | None, turn: Turn) -> Result:
        """Do the prompt's task, then any that were queued behind it."""
        self._session.open(self.system_prompt, prompt)
        if prompt is None:
            past = self._session.resume()
            if (prompt := self.environment.inbox.next_task(past)) is None:
                turn.iterations, turn.usage = past.iterations, past.usage
                if self._session.finished:
                    return await self.environment.typed(past)
        while True:
            if prompt is not None:
                self._session.ask(prompt)
                turn.emit(events.UserInput(prompt))
            result = await self.environment.in_time(self._do_task(turn), turn)
            if (prompt := self.environment.inbox.next_task(result)) is None:
                return result

    async def _do_task(self, turn: Turn) -> Result:
        environment, add, reminded, text = self.environment, self._session.add, False, ""
        environment.begin((await self._context.describe(turn.emit)).context_window)
        for step in range(self.max_iterations):
            await turn.drain()
            for steering in await environment.inbox.poll():
                add(Message("user", steering, is_steering=True))
                turn.emit(events.Steering(steering))
            if spent := environment.exhausted(turn):
                return spent
            turn.emit(events.IterationStart(turn.iterations + 1))
            turn.iterations += 1
            if warning := notes.limit_warning(step, self.max_iterations):
                turn.emit(events.WarningEvent(warning))
                add(Message("user", warning, is_note=True))

            reply = await self._context.ask(turn.emit)
            text = reply.text or text
            self._session.add_reply(reply.to_message())

            if reply.attempts:
                ending = await environment.run_calls(reply.attempts, turn, add)
            elif reminded or (reply.text and self._preamble.text_is_an_answer):
                ending = await environment.accept_text(text, add)
            else:
                ending = None
                add(Message("user", notes.USE_A_TOOL, is_note=True))
            reminded = not reply.attempts
            is_last = step + 1 == self.max_iterations
            if ending and (is_last or not environment.inbox.overtakes(ending)):
                return ending
        advice = f"Stopped after {self.max_iterations} iterations. Raise max_iterations to go on."
        turn.emit(events.LimitReached("max_iterations", advice))
        return Result(text, Reason.MAX_ITERATIONS)
