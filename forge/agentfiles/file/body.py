"""The body of an agent file: a template that its directives split into steps."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from attrs import evolve, field, frozen

from forge._support.suggestions import choices
from forge._support.user_files import Entry, parse_yaml
from forge.agentfiles.file import values
from forge.agentfiles.file.values import Text
from forge.errors import ConfigError
from forge.messages import to_plain

MOST_FILE_CHARACTERS = 1_000_000
_MOST_DIRECTIVES = 1000

_OPENING = re.compile(r"<!--\s*(/?)(?:forge|tsu):\s*([\w-]*)", re.IGNORECASE)
_IGNORE_END = re.compile(r"<!--\s*/(?:forge|tsu):\s*ignore\s*-->", re.IGNORECASE)
_END = re.compile(r"\s*/?-->")
_KEY = re.compile(r"[\s,]*(\w+)\s*=\s*")
_VALUE = re.compile(r""""([^"]*)"|'([^']*)'|[“”]([^“”]*)[“”]|((?:(?!-->)[^\s"'])+)""")
_IN_BRACES = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[{}]""")

_STEP_OPTIONS: dict[str, Callable[[Entry], Any]] = {
    "name": values.word,
    "assign": values.variable,
    "temperature": partial(Entry.number, zero=True),
    "reasoning_effort": values.word,
    "timeout": Entry.number,
    "continue_on_error": Entry.truth,
    "max_retries": partial(values.count, least=0),
    "repeat_while": Text.of,
    "repeat_until": Text.of,
    "max_iterations": values.count,
}


@frozen
class TemplateCall:
    """A tool that runs before rendering. The strings in `args` are templates.

    One that `is_withheld` does not run, and assigns None as a refused one does.
    """

    tool: Text
    args: Mapping[str, Any]
    assign: str | None
    is_withheld: bool = False

    @property
    def tool_name(self) -> str:
        return "shell" if self.tool.text == "run" else self.tool.text

    @classmethod
    def of(cls, entry: Entry, tool_key: str) -> TemplateCall:
        found = values.given(entry, (tool_key, "args", "assign"), tool_key)
        args = to_plain(found["args"].expect(dict)) if "args" in found else {}
        assign = values.variable(found["assign"]) if "assign" in found else None
        return cls(Text.of(found[tool_key]), args, assign)


@frozen(kw_only=True)
class Step:
    """One step of a file. Its `template` begins with the text that all steps share."""

    name: str
    template: Text = field(default=Text(""))
    calls: tuple[TemplateCall, ...] = ()
    assign: str | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    timeout: float | None = None
    continue_on_error: bool = False
    max_retries: int = 0
    repeat_while: Text | None = None
    repeat_until: Text | None = None
    max_iterations: int = 10

    @property
    def condition(self) -> Text | None:
        return self.repeat_while or self.repeat_until


@frozen
class Body:
    """`template` and `calls` are what comes before the first step, which may be everything."""

    written: str = ""
    template: Text = field(default=Text(""))
    calls: tuple[TemplateCall, ...] = ()
    steps: tuple[Step, ...] = ()


def read_body(body: Text) -> Body:
    sections = [Step(name="", template=evolve(body, text=""))]
    position = 0

    def extend(text: str, *calls: TemplateCall) -> None:
        last = sections[-1]
        template = evolve(last.template, text=last.template.text + text)
        sections[-1] = evolve(last, template=template, calls=(*last.calls, *calls))

    size = len(body.text)
    for number, (kind, entry, start, end) in enumerate(_directives(body), 1):
        if number > _MOST_DIRECTIVES:
            raise entry.fault(
                f"a file may have at most {_MOST_DIRECTIVES:,} directives. Split this file."
            )
        extend(body.text[position:start])
        position = end
        if kind == "step":
            shared = sections[0].template
            skipped = body.text.count("\n", 0, end) - shared.text.count("\n")
            template = evolve(shared, text=shared.text + _blank(skipped))
            size += len(shared.text)
            if size > MOST_FILE_CHARACTERS:
                raise entry.fault(
                    f"the steps have over {MOST_FILE_CHARACTERS:,} characters in all, because "
                    "each repeats the text before the first step. Move that text to an attachment."
                )
            sections.append(_step(entry, template, sections))
        else:
            alone = not body.text[body.text.rfind("\n", 0, start) + 1 : start].strip()
            blank = _blank(body.text.count("\n", start, end), keep_newline=not alone)
            extend(blank, *([TemplateCall.of(entry, "name")] if kind == "tool" else []))
    extend(body.text[position:])
    return Body(body.text, sections[0].template, sections[0].calls, tuple(sections[1:]))


def _blank(lines: int, *, keep_newline: bool = False) -> str:
    """A template comment in place of what is removed, so that errors keep their line numbers."""
    return "{# " + "\n" * lines + (" +#}" if keep_newline else " #}")


def _step(entry: Entry, template: Text, earlier: list[Step]) -> Step:
    found = values.given(entry, tuple(_STEP_OPTIONS), "name")
    step = Step(template=template, **{key: _STEP_OPTIONS[key](e) for key, e in found.items()})
    if any(step.name == other.name for other in earlier):
        raise entry.fault(f"two steps are named {step.name!r}. Rename one.")
    if step.repeat_while and step.repeat_until:
        raise entry.fault("a step takes repeat_while or repeat_until, not both.")
    return step


def _directives(body: Text) -> Iterator[tuple[str, Entry, int, int]]:
    """Each directive's kind, attributes, start and end."""
    end = 0
    while found := _OPENING.search(body.text, end):
        kind = found[2].lower()
        line = body.line + body.text.count("\n", 0, found.start())
        place = Entry({}, body.source, line, kind)
        if kind not in (kinds := ("step", "tool", "ignore")):
            raise place.fault(f"unknown directive {kind!r}. {choices(kind, kinds)}")
        if found[1]:
            raise place.fault(f"/forge:{kind} closes nothing. Remove it.")
        if kind == "ignore":
            if (closing := _IGNORE_END.search(body.text, found.end())) is None:
                raise place.fault("this block never ends. Add <!-- /forge:ignore -->.")
            end = closing.end()
        else:
            place, end = _attributes(body.text, found.end(), place)
        yield kind, place, found.start(), end


def _attributes(text: str, position: int, place: Entry) -> tuple[Entry, int]:
    found: dict[str, Any] = {}
    advice = 'cannot read this directive. Write each part as name="value", and end with -->.'
    while not (end := _END.match(text, position)):
        if (key := _KEY.match(text, position)) is None:
            raise place.fault(advice)
        if key[1] in found:
            raise place.fault(f"{key[1]!r} is given twice.")
        if text.startswith("{", key.end()):
            position = _closing_brace(text, key.end(), place)
            found[key[1]] = text[key.end() : position]
        elif value := _VALUE.match(text, key.end()):
            found[key[1]] = value[value.lastindex or 0]
            position = value.end()
        else:
            raise place.fault(advice)
    if "args" in found:
        found["args"] = _mapping(found["args"], place)
    return evolve(place, value=found), end.end()


def _closing_brace(text: str, start: int, place: Entry) -> int:
    depth = 0
    for token in _IN_BRACES.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    raise place.fault("a { is never closed. Add the }.")


def _mapping(text: str, place: Entry) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        try:
            return parse_yaml(text, place.source).value
        except ConfigError:
            raise place.fault('args must be a JSON object, such as {"path": "a.txt"}.') from None
