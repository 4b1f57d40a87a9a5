"""The host program's callables around tool calls. Each may be sync or async."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from attrs import evolve, frozen

from forge._support.logs import log
from forge.errors import ConfigError, ToolError
from forge.messages import ToolCall
from forge.tools.tool import ToolResult

T = TypeVar("T")
MaybeAwaitable: TypeAlias = T | Awaitable[T]
OneOrMany: TypeAlias = T | Iterable[T]

BeforeTool = Callable[[ToolCall], MaybeAwaitable[ToolCall | str | bool | None]]
AfterTool = Callable[[ToolCall, ToolResult], MaybeAwaitable[ToolResult | str | None]]
IncompleteWork = Callable[[], MaybeAwaitable[str | None]]

_WITHHELD = "The tool ran, but its result is withheld: an after_tool hook raised {error}."


def listed(given: Any) -> list[Any]:
    """One, several or None as a list. What is of the wrong kind is left for its user to refuse."""
    if isinstance(given, Iterable) and not (callable(given) or isinstance(given, str | Mapping)):
        return list(given)
    return [] if given is None else [given]


def callables(name: str, given: Any) -> list[Any]:
    if not all(map(callable, hooks := listed(given))):
        raise ConfigError(f"{name} takes a function or a list of functions, not {given!r}.")
    return hooks


async def call_hook(hook: Callable[..., Any], *args: Any) -> Any:
    answer = hook(*args)
    return await answer if inspect.isawaitable(answer) else answer


@frozen
class Hooks:
    before_tool: list[BeforeTool]
    after_tool: list[AfterTool]
    incomplete_work: list[IncompleteWork]

    async def before(self, call: ToolCall) -> ToolCall:
        """The call as the hooks leave it. Raises `ToolError` if one refuses it."""
        for hook in self.before_tool:
            answer = await call_hook(hook, call)
            if isinstance(answer, ToolCall):
                log("policy", decision="rewrite", tool=call.name, call_id=call.id)
                call = evolve(answer, id=call.id)
            elif answer is not None and answer is not True:
                log("policy", decision="refuse", tool=call.name, call_id=call.id)
                raise ToolError(f"Refused: {answer or 'this call is not allowed.'}")
        return call

    async def after(self, call: ToolCall, result: ToolResult) -> ToolResult:
        for hook in self.after_tool:
            try:
                answer = await call_hook(hook, call, result)
            except Exception as error:  # It may have been there to redact, so nothing is shown.
                raise ToolError(_WITHHELD.format(error=type(error).__name__)) from error
            if isinstance(answer, ToolResult):
                result = answer
            elif answer is not None:
                result = evolve(result, content=answer)
        return result

    async def objection(self) -> str | None:
        """What is left to do, if a hook holds the work to be incomplete."""
        for hook in self.incomplete_work:
            if answer := await call_hook(hook):
                log("policy", decision="incomplete_work")
                return str(answer)
        return None
