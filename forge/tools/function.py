"""Tools made from functions."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, overload

from attrs import field, frozen

from forge._support.threads import call_off_loop
from forge.errors import ConfigError, ToolError
from forge.tools.effect import Effect, Predict
from forge.tools.hints import NO_DEFAULT, Member, object_shape, resolve_hints
from forge.tools.tool import OutputLimit, Tool, ToolContext, ToolLike

_CONTEXT_AS_TEXT = re.compile(r"""['"]?([\w.]*Optional\[)?(\w+\.)*ToolContext(]| \| None)?['"]?""")


@frozen(eq=False)
class FunctionTool:
    """A tool from a JSON Schema and a sync or async `handler(**arguments)`."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    handler: Callable[..., Any]
    read_only: bool = field(default=False, kw_only=True)
    effect: Predict | None = field(default=None, kw_only=True)
    output_limit: OutputLimit | int | None = field(default=None, kw_only=True)
    _load: Callable[[dict[str, Any]], dict[str, Any]] = field(default=dict, kw_only=True)
    _context_names: tuple[str, ...] = field(init=False)

    @_context_names.default
    def _find_context_names(self) -> tuple[str, ...]:
        if not callable(self.handler):
            raise ConfigError(f"Tool '{self.name}': the handler must be a function.")
        if inspect.isgeneratorfunction(self.handler) or inspect.isasyncgenfunction(self.handler):
            raise ConfigError(
                f"Tool '{self.name}' is a generator. Return the result, and show progress with "
                "ToolContext.output."
            )
        return tuple(p.name for p in _parameters(self.handler) if _is_context(p.annotation))

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> Any:
        try:
            loaded = self._load(arguments)
        except (ValueError, TypeError, ArithmeticError) as error:
            raise ToolError(f"Invalid arguments for {self.name}: {error}") from error
        loaded.update(dict.fromkeys(self._context_names, context))
        return await call_off_loop(self.handler, **loaded)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """A decorated function can still be called as it was written."""
        return self.handler(*args, **kwargs)


@overload
def tool(
    function: Callable[..., Any],
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
    effect: Predict | None = None,
    output_limit: OutputLimit | int | None = None,
) -> FunctionTool: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
    effect: Predict | None = None,
    output_limit: OutputLimit | int | None = None,
) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    read_only: bool = False,
    effect: Predict | None = None,
    output_limit: OutputLimit | int | None = None,
) -> Any:
    """Make a tool of a function. Its type hints and docstring give the schema."""
    traits: dict[str, Any] = {
        "read_only": read_only,
        "effect": effect,
        "output_limit": output_limit,
    }
    if function is None:
        return functools.partial(tool, name=name, description=description, **traits)
    if not callable(function):
        raise ConfigError(f"A tool must be a function or a Tool, not {function!r}.")
    source = _source_of(function)
    name = name or (type(function) if source.__name__ == "__call__" else source).__name__
    summary, described = _read_docstring(inspect.getdoc(source) or "")
    try:
        shape = object_shape(_members(function, described))
    except ConfigError as error:
        raise ConfigError(f"Tool '{name}': {error}") from None
    description = summary if description is None else description
    return FunctionTool(name, description, shape.schema, function, load=shape.load, **traits)


async def no_effect(arguments: dict[str, Any]) -> Effect:
    """The effect of a tool that changes nothing outside the agent, and so needs no approval."""
    return Effect("read")


def as_tool(candidate: ToolLike) -> Tool:
    return candidate if isinstance(candidate, Tool) else tool(candidate)


def _source_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that holds a callable's name, docstring and hints."""
    while isinstance(function, functools.partial):
        function = function.func
    return function if hasattr(function, "__name__") else type(function).__call__


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:  # Some built-in functions have no signature.
        return []


def _is_context(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return _CONTEXT_AS_TEXT.fullmatch(annotation) is not None
    return annotation in (ToolContext, ToolContext | None)


def _members(function: Callable[..., Any], described: Mapping[str, str | None]) -> list[Member]:
    bound = getattr(function, "keywords", {})
    shown = []
    for p in _parameters(function):
        if p.kind is p.POSITIONAL_ONLY:
            raise ConfigError(f"'{p.name}' is positional-only, but tools get arguments by name.")
        if p.name == "self":
            raise ConfigError("it is an unbound method. Register instance.method, without @tool.")
        if type(p.default).__name__ == "FieldInfo":
            raise ConfigError(f"write '{p.name}' as Annotated[type, Field(...)], not = Field(...).")
        variadic = p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        if not (variadic or p.name in bound or _is_context(p.annotation)):
            shown.append(p)
    # Only these hints are resolved: the others may name types that are imported just for checking.
    source = inspect.unwrap(_source_of(function))
    scope = getattr(source.__init__ if inspect.isclass(source) else source, "__globals__", {})
    annotations = {p.name: p.annotation for p in shown}
    hints = resolve_hints(SimpleNamespace(__annotations__=annotations), scope)
    return [
        Member(p.name, hints[p.name], p.default is NO_DEFAULT, p.default, described.get(p.name))
        for p in shown
    ]


def _read_docstring(text: str) -> tuple[str, dict[str, str | None]]:
    """The description, and each parameter's, in the Google, NumPy or reST style."""
    if "\n" not in text:
        return text, {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    return (parsed.description or "").strip(), {p.arg_name: p.description for p in parsed.params}
