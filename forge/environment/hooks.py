"""The functions that your program runs around tool calls. Each may be sync or async."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from attrs import evolve, field, frozen

from forge._support.logs import log
from forge.errors import ConfigError, ToolError
from forge.events import Emit, Event
from forge.messages import ToolCall
from forge.tools.signatures import context_names
from forge.tools.tool import ToolContext, ToolResult

T = TypeVar("T")
MaybeAwaitable: TypeAlias = T | Awaitable[T]
OneOrMany: TypeAlias = T | Iterable[T]

_Verdict = MaybeAwaitable[ToolCall | str | bool | None]
_Replacement = MaybeAwaitable[ToolResult | str | None]
_Text = MaybeAwaitable[str | None]

BeforeTool = Callable[[ToolCall], _Verdict] | Callable[[ToolCall, ToolContext], _Verdict]
AfterTool = (
    Callable[[ToolCall, ToolResult], _Replacement]
    | Callable[[ToolCall, ToolResult, ToolContext], _Replacement]
)
IncompleteWork = Callable[[], _Text] | Callable[[ToolContext], _Text]
OnToolError = (
    Callable[[ToolCall, BaseException], _Text]
    | Callable[[ToolCall, BaseException, ToolContext], _Text]
)
OnEvent = Emit | Callable[[Event, ToolContext], None]

_ARGUMENT_COUNTS = {
    "before_tool": 1,
    "after_tool": 2,
    "incomplete_work": 0,
    "on_tool_error": 2,
    "on_event": 1,
}
_WITHHELD = "The tool ran, but its result is withheld: an after_tool hook raised {error}."
CALL_FAILED = "The call failed with an internal error."


def listed(given: Any) -> list[Any]:
    """One, several or None as a list. What is of the wrong kind is left for its user to refuse."""
    if isinstance(given, Iterable) and not (callable(given) or isinstance(given, str | Mapping)):
        return list(given)
    return [] if given is None else [given]


@frozen
class Hook:
    """A host's function, and the parameters in which it gets the context."""

    function: Callable[..., Any]
    _context_names: tuple[str, ...] = ()

    def takes(self, count: int) -> bool:
        """Whether it can be called with this many arguments, besides the context."""
        try:
            signature = inspect.signature(self.function, follow_wrapped=False)
        except (TypeError, ValueError):  # Some built-in functions do not say.
            return True
        try:
            signature.bind(*[None] * count, **dict.fromkeys(self._context_names))
        except TypeError:
            return False
        return True

    def call(self, context: ToolContext, *args: Any) -> Any:
        return self.function(*args, **dict.fromkeys(self._context_names, context))

    async def answer(self, context: ToolContext, *args: Any) -> Any:
        answer = self.call(context, *args)
        return await answer if inspect.isawaitable(answer) else answer


def hooks_from(name: str, given: Any) -> list[Hook]:
    functions = listed(given)
    if not all(map(callable, functions)):
        raise ConfigError(f"{name} takes a function or a list of functions, not {given!r}.")
    hooks = [
        Hook(function, context_names(function) or _extra_name(function, _ARGUMENT_COUNTS[name]))
        for function in functions
    ]
    # What such a hook raises is withheld too, so nobody would learn that it never ran.
    if name == "on_tool_error" and not all(hook.takes(_ARGUMENT_COUNTS[name]) for hook in hooks):
        raise ConfigError(
            "An on_tool_error hook has the wrong parameters. Give it (call, error), or "
            "(call, error, context)."
        )
    return hooks


def _extra_name(function: Callable[..., Any], given: int) -> tuple[str, ...]:
    """The one required parameter after a hook's own, as a lambda cannot annotate its context."""
    try:
        # What a decorator wraps may have parameters that the decorator fills in.
        signature = inspect.signature(function, follow_wrapped=False)
        filled = signature.bind_partial(*[None] * given).arguments
    except (TypeError, ValueError):
        return ()
    extra = tuple(
        p.name
        for p in signature.parameters.values()
        if p.name not in filled
        and p.default is p.empty
        and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    )
    return extra if len(extra) == 1 else ()


@frozen
class Hooks:
    before_tool: list[Hook]
    after_tool: list[Hook]
    incomplete_work: list[Hook]
    on_tool_error: list[Hook]
    before_answer: list[Hook] = field(factory=list)
    """Forge's own. Unlike `incomplete_work`, they are also asked about a reply by `converse`."""

    async def before(self, call: ToolCall, context: ToolContext) -> ToolCall:
        """The call as the hooks leave it. Raises `ToolError` if one refuses it."""
        for hook in self.before_tool:
            answer = await hook.answer(context, call)
            if isinstance(answer, ToolCall):
                log("policy", decision="rewrite", tool=call.name, call_id=call.id)
                call = evolve(answer, id=call.id)
            elif answer is not None and answer is not True:
                log("policy", decision="refuse", tool=call.name, call_id=call.id)
                raise ToolError(f"Refused: {answer or 'this call is not allowed.'}")
        return call

    async def after(self, call: ToolCall, result: ToolResult, context: ToolContext) -> ToolResult:
        for hook in self.after_tool:
            try:
                answer = await hook.answer(context, call, result)
            except Exception as error:  # It may have been there to redact, so nothing is shown.
                await self.failure(call, error, context)  # For the host to log.
                raise ToolError(_WITHHELD.format(error=type(error).__name__)) from error
            if isinstance(answer, ToolResult):
                result = answer
            elif answer is not None:
                result = evolve(result, content=answer, images=())  # It may be there to redact.
        return result

    async def failure(
        self, call: ToolCall, error: BaseException, context: ToolContext
    ) -> ToolResult:
        """The result of a call that raised. A hook keeps an unexpected error's text out."""
        if isinstance(error, ToolError):
            return ToolResult(str(error), is_error=True)
        if not self.on_tool_error:
            return ToolResult(f"{type(error).__name__}: {error}", is_error=True)
        text = CALL_FAILED
        for hook in self.on_tool_error:
            try:
                answer = await hook.answer(context, call, error)
            except Exception as raised:  # Its text may quote the error.
                log("error_hook_failed", error=type(raised).__name__)
                continue
            if isinstance(answer, str):
                text = answer
        return ToolResult(text, is_error=True)

    async def objection(self, context: ToolContext, *, claims_done: bool = True) -> str | None:
        """What is left to do, if a hook holds the work to be incomplete."""
        hooks = [*self.incomplete_work, *self.before_answer] if claims_done else self.before_answer
        for hook in hooks:
            if answer := await hook.answer(context):
                log("policy", decision="incomplete_work")
                return str(answer)
        return None
