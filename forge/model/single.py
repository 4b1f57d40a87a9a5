"""A provider with a protocol, coaching and retries: structured requests in, whole replies out."""

from __future__ import annotations

from functools import partial

from attrs import evolve

from forge.errors import ConstraintError, ContextOverflowError, ProviderError
from forge.events import Emit, Event, UsageEvent, WarningEvent
from forge.messages import ModelInfo, Reply, Request, ToolSpec
from forge.model.answer_events import AnswerEvents
from forge.model.coaching.coach import Coach
from forge.model.coaching.reply_watch import ReplyWatch
from forge.model.coaching.step import coached_reply
from forge.model.direct import DirectProtocol, lone_completion
from forge.model.families import can_choose, is_coached, style_for
from forge.model.native import NativeProtocol
from forge.model.sampler import Charge, Sampler
from forge.model.text import TextProtocol
from forge.model.vision import ImageGate
from forge.prompts.prompt import Preamble, Prompt
from forge.protocol.limits import DEFAULT_LIMITS
from forge.protocol.style import Style
from forge.providers.provider import Provider, info_of
from forge.providers.retry import Retry
from forge.providers.thinking import constraint_for, will_think
from forge.settings import Settings
from forge.tools.json_answers import as_completion

_ASSUMED_WINDOW = (
    "The server does not report this model's window, so {size:,} tokens are assumed. "
    "Set context_window (--context-window) to the real size."
)
_NO_CONSTRAINT = "This back end cannot constrain this protocol, so no constraint is used."
_NO_NATIVE_CALLS = (
    "This model's chat template does not support tool calls, so the server will treat them as "
    'text. Use protocol="auto", or start the server with a --chat-template-file that does.'
)
_TOKENS_TO_CHOOSE = 3


class SingleModel:
    """Serves one conversation at a time, as it caches what it has rendered."""

    def __init__(self, provider: Provider, settings: Settings) -> None:
        self.provider = provider
        self._settings = settings
        self._retry = self._settings.retry or Retry()
        self._limits = self._settings.reply_limits or DEFAULT_LIMITS
        self._images = ImageGate(is_strict=bool(settings.needs_vision))
        # These are chosen once the model has been described.
        self._info: ModelInfo | None = None
        self._style: Style | None = None
        self._protocol: NativeProtocol | TextProtocol = NativeProtocol()
        self._coach = Coach()
        self._allow_text = True

    @property
    def native(self) -> bool:
        """Whether the provider's own API carries the calls. Known after `describe`."""
        return self._style is None

    @property
    def is_coached(self) -> bool:
        """Known after `describe`."""
        return bool(self._coach)

    async def describe(self, emit: Emit) -> ModelInfo:
        """Ask the provider about its model, once, and choose the protocol and the coaching."""
        if self._info is None:
            info = await self._retry.run(partial(info_of, self.provider), emit)
            self._choose_protocol(info, self._settings.reasoning_effort)
            self._coach = _coach_for(info, self._settings)
            if self._settings.constrain and not self._is_constrained:
                emit(WarningEvent(_NO_CONSTRAINT))
            if self.native and info.template_lacks_calls:
                emit(WarningEvent(_NO_NATIVE_CALLS))
            if info.window_is_assumed:
                emit(WarningEvent(_ASSUMED_WINDOW.format(size=info.context_window)))
            self._info = info
        return self._info

    def overhead(self, request: Request) -> int:
        """The tokens of a request that has no conversation yet."""
        prompt = self._prompt(request)
        if direct := self._direct_protocol(request):
            return direct.overhead(prompt.preamble)
        return self._protocol.overhead(self._coach.prepare(prompt).preamble)

    async def reply(
        self,
        request: Request,
        emit: Emit,
        charge: Charge | None,
        answer: AnswerEvents | None,
        unshown: tuple[ToolSpec, ...],
    ) -> Reply:
        info = await self.describe(emit)
        request = self._images.admit(request, info, emit)
        try:
            return await self._coached_reply(request, info, emit, charge, answer, unshown)
        except ConstraintError as error:
            if not self._is_constrained:
                raise
            emit(WarningEvent(f"Going on without the decoding constraint. {error}"))
            self._settings = evolve(self._settings, constrain=False)
        except ProviderError as error:
            if not self._images.learn(error, request):
                raise
        return await self.reply(request, emit, charge, answer, unshown)

    @property
    def _is_constrained(self) -> bool:
        return self._style is not None and self._style.constraint is not None

    def _grammar_stops_thinking(self, info: ModelInfo) -> bool:
        thinking = info.thinking
        if self._style is None or thinking is None or thinking.mode != "by_default":
            return False
        return self._style.constraint == "gbnf" and thinking.constraint is not None

    def _choose_protocol(self, info: ModelInfo, effort: str | None) -> None:
        """The effort counts, as a model that is to think may need another kind of constraint."""
        constraint = constraint_for(info, effort)
        if constraint != info.constraint:
            info = evolve(info, constraint=constraint)
        style = style_for(info, self._settings)
        if style != self._style:
            self._style = style
            self._protocol = TextProtocol(style, self._limits) if style else NativeProtocol()

    def _direct_protocol(self, request: Request) -> DirectProtocol | None:
        if not self._settings.direct or request.tool_choice == "none":
            return None
        completion = lone_completion(request.tools)
        return DirectProtocol(completion, self._style, self._limits) if completion else None

    def _prompt(self, request: Request, unshown: tuple[ToolSpec, ...] = ()) -> Prompt:
        if self._info is not None:
            effort = request.reasoning_effort or self._settings.reasoning_effort
            self._choose_protocol(self._info, effort)
        # A request for no calls keeps the prompt as it was, so that it is a cache hit.
        if request.tool_choice != "none":
            self._allow_text = request.tool_choice == "auto"
        instructions = [m.content for m in request.messages if m.role == "system"]
        conversation = [m for m in request.messages if m.role != "system"]
        preamble = Preamble(
            instructions=tuple(instructions),
            tools=request.tools,
            allow_text=self._allow_text,
            style=self._style,
        )
        return Prompt(preamble, tuple(conversation), unshown=unshown)

    async def _coached_reply(
        self,
        request: Request,
        info: ModelInfo,
        emit: Emit,
        charge: Charge | None,
        answer: AnswerEvents | None,
        unshown: tuple[ToolSpec, ...],
    ) -> Reply:
        prompt = self._prompt(request, unshown)
        sampler = Sampler(
            provider=self.provider,
            info=info,
            protocol=self._protocol,
            retry=self._retry,
            limits=self._limits,
            thinking_budget=self._settings.thinking_budget,
            emit=emit,
            charge=charge,
            answer=None if request.tool_choice == "none" else answer,
        )

        if direct := self._direct_protocol(request):
            sampler = evolve(sampler, protocol=direct)
            return direct.as_call(await sampler.reply(direct.encode(request, prompt)))

        async def ask(request: Request, shown: Prompt, watch: ReplyWatch | None) -> Reply:
            sent = self._protocol.encode(request, shown)
            if sent.constraint is None and self._grammar_stops_thinking(info):
                # As in the other requests, since a template may say so at the prompt's start.
                sent = evolve(sent, reasoning_effort="none")
            watched = evolve(sampler, interrupts=watch.interrupts) if watch else sampler
            reply = await watched.reply(sent, takes_text=shown.preamble.allow_text)
            return reply if self._settings.output_type is None else as_completion(reply, request)

        return await coached_reply(
            self._coach, request, prompt, ask, partial(self._consult, sampler), emit
        )

    async def _consult(self, sampler: Sampler, request: Request, shown: Prompt) -> str:
        """Only its cost is shown. A model that would think first is not asked, to save time."""
        brief = evolve(request, tool_choice="none", max_tokens=_TOKENS_TO_CHOOSE, temperature=0)
        sent = self._protocol.encode(brief, shown)
        if self._grammar_stops_thinking(sampler.info):
            sent = evolve(sent, reasoning_effort="none")
        if self.native or will_think(sampler.info, sent):
            return ""

        def emit(event: Event) -> None:
            if isinstance(event, UsageEvent):
                sampler.emit(event)

        try:
            return (await evolve(sampler, emit=emit, answer=None).reply(sent)).text
        except ContextOverflowError:  # The question did not fit, though the step did.
            return ""


def _coach_for(info: ModelInfo, settings: Settings) -> Coach:
    if settings.techniques is None and not is_coached(info, settings):
        return Coach()
    from forge.model.coaching.techniques import TECHNIQUES, techniques_named

    usual = [name for name in TECHNIQUES if name != "intent" or can_choose(info)]
    return Coach(techniques_named(usual if settings.techniques is None else settings.techniques))
