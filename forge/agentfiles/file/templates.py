"""Evaluating a file's templates, in Jinja's sandbox. Values are never evaluated again."""

from __future__ import annotations

import contextlib
import re
import traceback
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from attrs import evolve

from forge._support.suggestions import choices
from forge.agentfiles.file.values import Text
from forge.errors import ForgeError

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_SYNTAX = re.compile(r"\{[{%#]")
_LARGEST = 10_000_000


async def render(template: Text, variables: Mapping[str, Any]) -> str:
    if not _SYNTAX.search(template.text):  # Spares a plain run the import of Jinja.
        return template.text
    with _faults(template, variables):
        return await _compiled(template.text).render_async(variables)


async def render_value(value: Any, place: Text, variables: Mapping[str, Any]) -> Any:
    """A tool's arguments, with each string rendered. A lone `{{ expression }}` keeps its type."""
    if isinstance(value, dict):
        return {key: await render_value(item, place, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [await render_value(item, place, variables) for item in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\{\{(?!-)((?!\}\}).)*(?<!-)\}\}", value, re.DOTALL):
        return await evaluate(evolve(place, text=value), variables)
    return await render(evolve(place, text=value), variables)


async def evaluate(expression: Text, variables: Mapping[str, Any]) -> Any:
    """The value of an expression, which may be written with or without its braces."""
    from jinja2 import Undefined

    found: list[Any] = []

    def keep(value: Any) -> None:
        found.append(str(value) if isinstance(value, Undefined) else value)  # `str` raises.

    template = evolve(expression, text=f"{{{{ _keep(({_bare(expression.text)})) }}}}")
    await render(template, {**variables, "_keep": keep})
    return found[-1]


def as_template(expression: Text) -> Text:
    return evolve(expression, text=f"{{{{ {_bare(expression.text)} }}}}")


def names_in(template: Text) -> frozenset[str]:
    """The variables and functions that a template takes from outside. This runs none of it."""
    if not _SYNTAX.search(template.text):
        return frozenset()
    with _faults(template, {}):
        return _names(template.text)


def _bare(expression: str) -> str:
    braced = re.fullmatch(r"\s*\{\{(.*)\}\}\s*", expression, re.DOTALL)
    return braced[1] if braced else expression


@lru_cache(maxsize=256)
def _compiled(text: str) -> Template:
    return _sandbox().from_string(text)


@lru_cache(maxsize=256)
def _names(text: str) -> frozenset[str]:
    from jinja2 import meta

    return frozenset(meta.find_undeclared_variables(_sandbox().parse(text)))


@cache
def _sandbox() -> Environment:
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    class Sandbox(SandboxedEnvironment):
        intercepted_binops = frozenset({"*", "**"})

    sandbox = Sandbox(
        undefined=StrictUndefined, enable_async=True, trim_blocks=True, lstrip_blocks=True
    )
    sandbox.binop_table |= {"*": _times, "**": _power}
    return sandbox


def _times(left: Any, right: Any) -> Any:
    for sized, count in ((left, right), (right, left)):
        if hasattr(sized, "__len__") and isinstance(count, int) and len(sized) * count > _LARGEST:
            raise OverflowError("the result of * is too large")
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and base.bit_length() * exponent > 10_000:
        raise OverflowError("the result of ** is too large")
    return base**exponent


@contextlib.contextmanager
def _faults(template: Text, variables: Mapping[str, Any]) -> Iterator[None]:
    """A template can raise anything. Each failure becomes one line, with its place in the file."""
    from jinja2 import TemplateError, TemplateSyntaxError

    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((f.lineno for f in reversed(frames) if f.filename == "<template>"), 1) or 1
        message = str(error)
        if isinstance(error, TemplateSyntaxError):
            line = error.lineno
            message = f"not a valid template: {error.message}"
        elif undefined := re.fullmatch(r"'(\w+)' is undefined", message):
            known = (name for name in variables if not name.startswith("_"))
            message = f"{message}. {choices(undefined[1], known)}"
        elif message.startswith("no loader"):
            message = "a template cannot include a file. Use {{ read_text(path) }} or extends."
        elif not isinstance(error, ForgeError | TemplateError):
            message = f"{type(error).__name__}: {message}"
        place = evolve(template, line=template.line + line - 1)
        raise place.fault(" ".join(message.split())) from None
