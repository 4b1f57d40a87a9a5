"""Evaluating a file's templates, within limits. Values are never evaluated again.

Jinja is imported only for a text that has its syntax, which spares a plain run the wait.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from forge._support.suggestions import choices
from forge.agentfiles.file.values import Text
from forge.errors import ConfigError

_SYNTAX = re.compile(r"\{[{%#]")


async def render(template: Text, variables: Mapping[str, Any]) -> str:
    if not _SYNTAX.search(template.text):
        return template.text
    return str(await _run(template, variables, is_expression=False))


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
    return await _run(expression, variables, is_expression=True)


def as_template(expression: Text) -> Text:
    return evolve(expression, text=f"{{{{ {_bare(expression.text)} }}}}")


def names_in(template: Text) -> frozenset[str]:
    """The variables and functions that a template takes from outside. This runs none of it."""
    if not _SYNTAX.search(template.text):
        return frozenset()
    from forge.agentfiles.file import sandbox

    try:
        return sandbox.names_in(template.text)
    except Exception as error:
        raise _explained(sandbox.fault(error), template, {}) from None


async def _run(source: Text, variables: Mapping[str, Any], *, is_expression: bool) -> Any:
    from forge.agentfiles.file import sandbox
    from forge.agentfiles.file.sandbox_process import outcome_in_process

    template = as_template(source) if is_expression else source
    names_in(template)  # Raises for bad syntax.
    text = _bare(source.text) if is_expression else source.text
    if sandbox.is_simple(template.text):
        outcome = sandbox.outcome(text, variables, is_expression)
    else:
        outcome = await outcome_in_process(text, variables, is_expression)
    if "fault" in outcome:
        raise _explained(outcome, source, variables)
    return outcome["value"]


def _bare(expression: str) -> str:
    braced = re.fullmatch(r"\s*\{\{(.*)\}\}\s*", expression, re.DOTALL)
    return braced[1] if braced else expression


def _explained(
    outcome: Mapping[str, Any], template: Text, variables: Mapping[str, Any]
) -> ConfigError:
    """A fault as one line, with its place in the file."""
    message = outcome["fault"]
    if undefined := re.fullmatch(r"'(\w+)' is undefined", message):
        message = f"{message}. {choices(undefined[1], [*variables, 'slugify'])}"
    elif (name := _missing_key(message)) and f"env.{name}" in template.text:
        message = (
            f"the environment variable {name} is not set, or looks like a secret. Set it, or give "
            f'it a default with env.get("{name}", "").'
        )
    elif message.startswith("TypeError: no loader"):
        message = "a template cannot include a file. Use {{ read_text(path) }} or extends."
    place = evolve(template, line=template.line + outcome["line"] - 1)
    return place.fault(" ".join(message.split()))


def _missing_key(message: str) -> str | None:
    found = re.fullmatch(r"'dict object' has no attribute '(\w+)'", message)
    return found[1] if found else None
