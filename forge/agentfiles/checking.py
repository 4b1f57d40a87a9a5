"""Finding the mistakes in an agent file without running any of it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any

from attrs import evolve

from forge._support.suggestions import choices
from forge.agentfiles.file.body import Step, TemplateCall
from forge.agentfiles.file.definition import AgentFile
from forge.agentfiles.file.faults import Faults
from forge.agentfiles.file.templates import as_template, names_in
from forge.agentfiles.file.toolset import CATEGORIES, Toolset, function_names
from forge.agentfiles.file.values import Text
from forge.agentfiles.run.scope import ALL_COMPLETE, CONDITIONS, NAMES
from forge.agentfiles.run.steps import STEP_NAMES


def check_syntax(file: AgentFile) -> None:
    """Compile every template now, so that a slip in the last step is found before any runs."""
    with Faults() as faults:
        for template in all_templates(file):
            with faults.noted():
                names_in(template)


def all_templates(file: AgentFile) -> Iterator[Text]:
    yield from file.instructions
    for step in (preamble_of(file), *file.body.steps):
        yield from templates_of(step)


def check_names(file: AgentFile, optional_tools: Collection[str]) -> None:
    """Every tool and variable must be known where it is used, whichever branches are taken."""
    with Faults() as faults:
        _check_names(file, optional_tools, faults)


def _check_names(file: AgentFile, optional_tools: Collection[str], faults: Faults) -> None:
    spawning = {t.text for t in file.tools if t.text.startswith("spawn_")} - {"spawn_agent"}
    toolset = Toolset(
        file, [*optional_tools, *spawning], [*CATEGORIES["@fs"], "grep", "glob", "shell"]
    )
    chosen = list(toolset.known)
    with faults.noted():
        chosen = toolset.chosen()
    functions = (name for tool in chosen for name in function_names(tool))
    known = {*NAMES, *CONDITIONS, ALL_COMPLETE, *functions}
    for step in (preamble := preamble_of(file), *file.body.steps):
        for call in step.calls:
            if call.tool.text not in (*toolset.known, "run") and not _has_unseen_tools(file):
                faults.add(toolset.unknown(call.tool.text, call.tool))
            for template in _arguments(call.args, call.tool):
                _require_known(template, known, file, faults)
            known.update(filter(None, [call.assign]))
        if step is preamble:
            for template in file.instructions:
                _require_known(template, known, file, faults)
            known.update(STEP_NAMES if file.body.steps else ())
        else:
            known.update([step.assign] if step.assign and step.condition else ())
        for template in templates_of(evolve(step, calls=())):
            _require_known(template, known, file, faults)
        known.update(filter(None, [step.assign]))


def open_names(file: AgentFile) -> frozenset[str]:
    """The variables that the templates use, and that neither Forge nor the file defines."""
    defined = {*NAMES, *CONDITIONS, ALL_COMPLETE, *(STEP_NAMES if file.body.steps else ())}
    for step in (preamble_of(file), *file.body.steps):
        defined.update(filter(None, [step.assign, *(call.assign for call in step.calls)]))
    return frozenset(
        name
        for template in all_templates(file)
        for name in names_in(template) - defined
        if f"{name}(" not in template.text  # That is a tool.
    )


def preamble_of(file: AgentFile) -> Step:
    """What runs once, as a step with no name. Its text counts only where no step repeats it."""
    body = file.body
    calls: tuple[TemplateCall, ...] = (*file.prefetch, *body.calls)
    return Step(name="", template=Text("") if body.steps else body.template, calls=calls)


def templates_of(step: Step) -> Iterator[Text]:
    for call in step.calls:
        yield from _arguments(call.args, call.tool)
    yield step.template
    if step.condition:
        yield as_template(step.condition)


def _arguments(value: Any, place: Text) -> Iterator[Text]:
    if isinstance(value, str):
        yield evolve(place, text=value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arguments(item, place)


def _require_known(template: Text, known: set[str], file: AgentFile, faults: Faults) -> None:
    used = frozenset[str]()
    with faults.noted():
        used = names_in(template)
    for name in sorted(used - known):
        guarded = rf"\b{name}\s*(is\s+(not\s+)?(un)?defined|\|\s*(default|d)\b)|set\s+{name}\b"
        is_lent = name.startswith("spawn_") or _has_unseen_tools(file)
        if re.search(guarded, template.text) or (is_lent and f"{name}(" in template.text):
            continue
        use = re.search(rf"\{{[{{%]((?![%}}]\}}).)*?\b{name}\b", template.text, re.DOTALL)
        line = template.line + template.text.count("\n", 0, use.end() if use else 0)
        advice = choices(name, sorted(known))
        faults.add(evolve(template, line=line).fault(f"{name!r} is undefined. {advice}"))


def _has_unseen_tools(file: AgentFile) -> bool:
    """Whether the file may have tools of an MCP server, which are known only once that runs."""
    return bool(file.mcp_servers)
