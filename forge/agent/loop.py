"""The agent loop. `Loop._run_task` is all of it, and the methods below it are its steps."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from attrs import evolve, frozen

from forge import events
from forge.agent.prompt_cache import PromptCache
from forge.agent.session import Session
from forge.agent.tool_selection import ToolSelector, with_tools_first
from forge.agent.turn import Turn
from forge.environment import Environment
from forge.environment.dispatch import Recorder
from forge.errors import AgentStateError, ContextOverflowError, NoAnswerError
from forge.memory.compaction import size
from forge.memory.fitting import Fitter
from forge.memory.suspension import Suspension
from forge.messages import (
    Image,
    Message,
    ModelInfo,
    Reason,
    Reply,
    Request,
    Result,
    ToolCall,
    Usage,
)
from forge.model.answer_events import AnswerEvents
from forge.model.model import Model
from forge.prompts import notes
from forge.settings import DEFAULT_MAX_ITERATIONS, Settings

_TEXT_LOOPED = "Stopped, as the model's reply kept repeating itself. Try another temperature."


@frozen(kw_only=True)
class Loop:
    """An agent's parts at work in one turn."""

    turn: Turn
    settings: Settings
    session: Session
    environment: Environment
    tools: ToolSelector
    model: Model
    fitter: Fitter
    prompt_cache: PromptCache
    answer: AnswerEvents

    async def run(self, prompt: str | None, images: Sequence[Image] = ()) -> Result:
        """Do the prompt's task, or with None go on with the last one. Then do any follow-ups."""
        inbox = self.environment.inbox
        if prompt is None:
            past = self.session.resume()
            if (prompt := inbox.next_task(past)) is None:
                self.turn.carry_over(past.iterations, past.usage)
                self.turn.writes += past.writes
                if self.session.finished:
                    return await self.environment.typed(past)
        self.session.set_system_prompt(self.settings.system_prompt)
        while True:
            if prompt is not None:
                await self._take_prompt(prompt, images)
            images = ()
            result = await self._run_task()
            if (prompt := inbox.next_task(result)) is None:
                return result

    async def compact(self) -> Result:
        """Summarise the older part of the conversation, and run nothing."""
        if self.session.waiting_calls():
            raise AgentStateError(
                "Cannot compact while calls wait for approval. "
                "Call decide() for each, then run(), and compact after that."
            )
        if self.session.memory.all():
            self.session.set_system_prompt(self.settings.system_prompt)
        return await self.model.with_fallback(self._compact, self.turn.emit)

    async def _compact(self, info: ModelInfo) -> Result:
        self.fitter.adopt(info)
        self._adopt_tools(info)
        await self.tools.select(self.session.memory.all())
        summariser = partial(self._summarise, self._build_preamble())
        report = await self.fitter.compact(summariser, self.environment.open_work(), self.turn.emit)
        return Result(report, Reason.TEXT)

    async def _run_task(self) -> Result:
        info = await self.model.describe(self.turn.emit)
        self.fitter.adopt(info)
        self._adopt_tools(info)  # A call that waits may be a search for tools.
        self.environment.begin(info.context_window)
        if ending := await self._run_waiting_calls():
            return ending
        limit = self.settings.max_iterations or DEFAULT_MAX_ITERATIONS
        text = ""
        was_reminded = False

        for step in range(limit):
            # 1. Take queued input, and stop if the turn is cancelled or a budget is spent.
            await self._take_input()
            self.turn.raise_if_cancelled()
            self.environment.meter.claim()
            self._start_iteration(step, limit)
            self.answer.takes_any_text = was_reminded

            # 2. Fit the memory to the window, and 3. call the model. If it is down, the next one.
            reply = await self.model.with_fallback(self._fit_and_call, self.turn.emit)
            reply = self.session.add_reply(reply)
            text = reply.text or text

            # 4. Run its calls. Each is stored before it starts, and so is its result after it.
            if reply.attempts:
                ending = await self._run_calls(reply.attempts)
            else:
                ending = await self._take_text(reply, was_reminded)
            was_reminded = not reply.attempts

            # 5. Stop, or go on.
            if ending and (step + 1 == limit or not self.environment.inbox.overtakes(ending)):
                self._require_answer(ending, reply)
                self.answer.settle(ending)
                return ending
            self.answer.settle(None)

        advice = f"Stopped after {limit} iterations. Raise max_iterations to go on."
        self.turn.emit(events.LimitReached("max_iterations", advice))
        return Result(text, Reason.MAX_ITERATIONS)

    async def _take_prompt(self, prompt: str, images: Sequence[Image]) -> None:
        """Its event tells a listener that it is stored, which a cancel does not prevent."""
        self._tell_of_undone_turns()  # First, or a small model answers the note and not the user.
        self.session.add_prompt(prompt, images)
        try:
            await self.session.save()
        except asyncio.CancelledError:
            self.turn.emit(events.UserInput(prompt))
            raise
        self.turn.emit(events.UserInput(prompt))

    async def _take_input(self) -> None:
        await asyncio.sleep(0)  # Steps that never wait would shut out a cancel and a time limit.
        await self.turn.drain()
        await self.environment.inbox.wait_out_pause()
        self.turn.raise_if_cancelled()  # First, so that steering waits for the next turn.
        self._tell_of_undone_turns()
        for steering in self.environment.inbox.take_steering():
            self.session.add(Message("user", steering, is_steering=True))
            self.turn.emit(events.Steering(steering))

    def _tell_of_undone_turns(self) -> None:
        checkpoints = self.environment.checkpoints
        if checkpoints and (undone := checkpoints.take_notes(self.session.id)):
            self.session.add(Message("user", undone, is_note=True))

    def _start_iteration(self, step: int, limit: int) -> None:
        self.turn.iterations += 1
        self.turn.emit(events.IterationStart(self.turn.iterations))
        if warning := notes.limit_warning(step, limit):
            self.turn.emit(events.WarningEvent(warning))
            self.session.add(Message("user", warning, is_note=True))

    async def _fit_and_call(self, info: ModelInfo) -> Reply:
        if info is not self.fitter.window.model:
            self.fitter.adopt(info)
            self.environment.outputs.window = info.context_window
        self._adopt_tools(info)
        return await self._next_reply(await self._fit_memory())

    def _adopt_tools(self, info: ModelInfo) -> None:
        self.tools.adopt(info, self.turn.emit, is_native=self.model.native)

    async def _select_tools(self) -> None:
        if note := await self.tools.select(self.session.memory.all()):
            self.session.add(note)

    async def _fit_memory(self) -> Request:
        """Gives the preamble that the memory now fits behind."""
        await self._select_tools()
        preamble = self._build_preamble()
        summariser = partial(self._summarise, preamble)
        open_work = self.environment.open_work()
        if await self.fitter.shrink_if_due(summariser, open_work, self.turn.emit):
            await self._select_tools()  # Their list may have gone with the older messages.
            return self._force_fit()
        return preamble

    def _force_fit(self) -> Request:
        while True:
            # Built anew, as the first reference to an output brings the tool that reads it.
            preamble = self._build_preamble()
            if self.fitter.fits():
                return preamble
            self.fitter.shrink_newest(self.turn.emit)

    def _build_preamble(self) -> Request:
        """A request with no conversation yet, whose room in the window is set aside."""
        preamble = Request(
            [Message("system", text) for text in self.environment.instructions()],
            tools=self.tools.shown,
            tool_choice="auto" if self._text_is_an_answer else "required",
            temperature=self.settings.temperature,
            reasoning_effort=self.settings.reasoning_effort,
        )
        self.fitter.window.overhead = self.model.overhead(preamble)
        return preamble

    async def _next_reply(self, preamble: Request) -> Reply:
        """If the server finds the prompt too long after all, shrink it and ask once more."""
        try:
            return await self._send_with_room(preamble)
        except ContextOverflowError as error:
            self.turn.emit(events.RetryEvent(1, 0.0, str(error)))
            self.fitter.shrink_after_overflow(self.environment.open_work(), self.turn.emit)
            await self._select_tools()
            return await self._send_memory(self._force_fit())

    async def _send_with_room(self, preamble: Request) -> Reply:
        """A refusal that names the reply's limit may be met by a lower one, with nothing lost."""
        window = self.fitter.window
        limit = window.reply_limit(self.session.memory.tokens)
        try:
            return await self._send_memory(preamble)
        except ContextOverflowError as error:
            if limit <= window.reply_room or not re.search(rf"\b{limit}\b", str(error)):
                raise
            self.turn.emit(events.RetryEvent(1, 0.0, str(error)))
            return await self._send_memory(evolve(preamble, max_tokens=window.reply_room))

    async def _send_memory(self, preamble: Request) -> Reply:
        memory = self.session.memory
        messages = memory.all()
        reply = await self._call_model(preamble, messages, memory.tokens, self.turn.emit)
        self.prompt_cache.remember(preamble, messages)
        self.fitter.shrunk_by = None
        if reply.finish_reason == "length" and not (reply.attempts or reply.has_looped):
            advice = "The reply was cut off. Raise max_tokens or context_window."
            self.turn.emit(events.WarningEvent(advice))
        return reply

    async def _summarise(self, preamble: Request, messages: list[Message]) -> Reply:
        def emit_notices(event: events.Event) -> None:
            if isinstance(event, events.UsageEvent | events.RetryEvent | events.WarningEvent):
                self.turn.emit(event)

        # The tools stay in the prompt, so that the server has its start in the cache.
        without_calls = evolve(preamble, tool_choice="none")
        return await self._call_model(without_calls, messages, size(messages), emit_notices)

    async def _call_model(
        self, preamble: Request, messages: list[Message], tokens: int, emit: events.Emit
    ) -> Reply:
        """Every request goes through here. `tokens` is the size of `messages`."""
        await self.session.save()  # Nothing is sent that is not stored.
        window = self.fitter.window
        miss = self.prompt_cache.miss(
            preamble, self.session.memory.all(), self.fitter.shrunk_by, is_native=self.model.native
        )

        def emit_with_miss(event: events.Event) -> None:
            emit(evolve(event, cache_miss=miss) if isinstance(event, events.UsageEvent) else event)

        request = evolve(
            preamble,
            messages=(*preamble.messages, *with_tools_first(messages)),
            max_tokens=preamble.max_tokens or window.reply_limit(tokens),
        )
        reply = await self.model.reply(
            request, emit_with_miss if miss else emit, self._charge, self.answer, self.tools.unshown
        )
        window.correct(tokens, reply.usage.input_tokens)
        return reply

    def _charge(self, usage: Usage) -> None:
        self.environment.meter.charge(usage)
        self.turn.add_usage(usage)

    async def _run_waiting_calls(self) -> Result | None:
        """Go on with a reply that was suspended for approval, if there is one."""
        if not (waiting := self.session.waiting_calls()):
            return None
        suspension = self.session.suspension
        return await self._run_calls([*waiting, *suspension.unreadable], suspension)

    async def _run_calls(
        self, attempts: Sequence[ToolCall], resumed: Suspension | None = None
    ) -> Result | None:
        recorder = Recorder(
            before_call=self._before_call,
            add=self.session.add,
            after_call=self.session.save_call_end,
        )
        ending = await self.environment.run_calls(attempts, self.turn, recorder, resumed)
        if ending and ending.pending:
            self.session.hold(ending.pending, [call for call in attempts if not call.name])
        return ending

    async def _before_call(self, call: ToolCall) -> None:
        """The write-ahead record: after a crash, it shows which calls had begun."""
        self.turn.raise_if_cancelled()
        await self.session.save_call_start(call)
        self.turn.raise_if_cancelled()

    async def _take_text(self, reply: Reply, was_reminded: bool) -> Result | None:
        """A reply with no call is the answer if text may be one, or after a reminder."""
        await self.session.save()
        text = reply.text
        if not (reply.ending or was_reminded or (text.strip() and self._text_is_an_answer)):
            self.session.add(Message("user", notes.USE_A_TOOL, is_note=True))
            return None
        ending = Result(text, reply.ending or Reason.TEXT)
        if reply.has_looped:
            ending = Result(_TEXT_LOOPED, Reason.LOOP)
        if ending.reason is Reason.LOOP:
            self.turn.emit(events.LoopDetected(ending.text))
        if ending.reason in (Reason.LOOP, Reason.ASK_QUESTION):
            return ending
        return await self.environment.accept_text(ending, self.session.add, self.turn.deps)

    def _require_answer(self, ending: Result, reply: Reply) -> None:
        """To say nothing is a failure, unless the model has made changes and declared them done."""
        if ending.text.strip() or ending.output is not None or ending.reason is Reason.STOPPED:
            return
        failed = {message.call_id for message in self.session.memory.all() if message.is_error}
        has_written = any(call.id not in failed for call in self.turn.writes)
        if ending.reason is Reason.TASK_COMPLETION and has_written:
            return
        if reply.finish_reason == "length":
            fix = "Its reply was cut off. Raise max_tokens or context_window, or lower the effort."
        elif reply.reasoning and not reply.attempts:
            fix = "It only thought. Try another reasoning_effort, or run `forge doctor`."
        else:
            fix = "Its reply was empty. Try again, or run `forge doctor` to check the server."
        raise NoAnswerError(f"The model gave no answer. {fix}")

    @property
    def _text_is_an_answer(self) -> bool:
        allowed = self.settings.allow_text or self.model.native
        return allowed and not self.environment.expects_output
