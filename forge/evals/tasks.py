"""Multi-step tasks over simulated tools, written as JSON Lines. `docs/evals.md` has the format."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attrs import field, frozen

from forge import ConfigError, Environment, FunctionTool, ToolCall, ToolError
from forge.evals.case import Trial
from forge.evals.jsonl import read_objects
from forge.protocol.schema.validation import mistakes, validator_for

BUILT_IN = Path(__file__).with_name("tasks.jsonl")
# Thai, Japanese, Chinese and Korean put no space round a word, or none before its ending.
_IN_WORD = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"

Row = Mapping[str, Any]


def _object(*required: str, **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _list(items: Row) -> Row:
    return {"type": "array", "items": items}


_TEXT, _MAPPING = {"type": "string"}, {"type": "object"}
_WORDS = {"type": "string", "pattern": r"\S"}
_COUNT = {"type": "integer", "minimum": 1}
_TOOL = _object(
    "name",
    "returns",
    name=_TEXT,
    description=_TEXT,
    parameters=_MAPPING,
    writes={"type": "boolean"},
    returns=_list(_object(when=_MAPPING, result={}, error=_TEXT, times=_COUNT)),
)
_LINE = _object(
    id={"type": ["string", "integer"]},
    kind=_TEXT,
    prompt=_WORDS,
    tools=_list(_TOOL),
    answer=_list({"anyOf": [_WORDS, {**_list(_WORDS), "minItems": 1}]}),
    calls=_list(_object("name", name=_TEXT, arguments=_MAPPING)),
    max_iterations=_COUNT,
)


@frozen
class EvalTask:
    id: str
    prompt: str
    tools: Sequence[Row]
    kind: str = "task"
    answer: Sequence[str | Sequence[str]] = ()
    calls: Sequence[Row] = ()
    max_iterations: int = field(default=6, converter=int)  # To JSON Schema, 6.0 is an integer.

    def start(self) -> Trial:
        world = _World()
        tools = [
            FunctionTool(
                tool["name"],
                tool.get("description", ""),
                tool.get("parameters", _object()),
                partial(world.respond, tool),
                read_only=not tool.get("writes"),
            )
            for tool in self.tools
        ]
        return Trial(tools, lambda answer, _: self._fault(answer, world.done))

    def _fault(self, answer: str | None, done: Sequence[ToolCall]) -> str | None:
        extra = list(done)
        for wanted in self.calls:
            arguments = wanted.get("arguments", {})
            found = [c for c in extra if c.name == wanted["name"] and _has(c.arguments, arguments)]
            if not found:
                return f"never did {wanted['name']} {arguments}"
            extra.remove(found[0])
        writers = {tool["name"] for tool in self.tools if tool.get("writes")}
        for call in extra:
            if call.name in writers:
                return f"also did {call.name} {call.arguments}"
        if answer is None:
            return "did not finish"
        for phrase in self.answer:
            options = [phrase] if isinstance(phrase, str) else phrase
            if not any(_says(answer, option) for option in options):
                return f"the answer lacks {options[0]!r}"
        return None


class _World:
    """The state of one attempt: which calls succeeded, and which passing faults are used up."""

    def __init__(self) -> None:
        self.done: list[ToolCall] = []
        self._uses: Counter[tuple[str, int]] = Counter()

    def respond(self, tool: Row, /, **arguments: Any) -> Any:
        for index, row in enumerate(tool["returns"]):
            key = (tool["name"], index)
            if _has(arguments, row.get("when", {})) and self._uses[key] != row.get("times"):
                self._uses[key] += 1
                if "error" in row:
                    raise ToolError(row["error"])
                self.done.append(ToolCall(tool["name"], arguments))
                return row.get("result")
        raise ToolError("Nothing matches those arguments.")


def _has(arguments: Row, wanted: Row) -> bool:
    def loose(value: Any) -> Any:
        return value.strip().casefold() if isinstance(value, str) else value

    return all(key in arguments and loose(arguments[key]) == loose(wanted[key]) for key in wanted)


def _says(answer: str, phrase: str) -> bool:
    """As whole words and whole numbers: "14" is not found in "140" or "3.14"."""
    pattern = rf"(?<!{_IN_WORD})(?<!\d\.){re.escape(phrase)}(?!{_IN_WORD}|\.\d*[1-9])"
    return re.search(pattern, answer, re.IGNORECASE) is not None


def load_tasks(path: Path = BUILT_IN) -> list[EvalTask]:
    """A line without a prompt sets the tools for the tasks after it."""
    tasks: dict[str, EvalTask] = {}
    shared: Sequence[Row] = ()
    for line, row in read_objects(path):
        try:
            if found := mistakes(validator_for(_LINE), row):
                raise ConfigError(" ".join(found).replace(" argument: ", " field: "))
            if list(row) == ["tools"]:
                shared = row["tools"]
                _check_tools(shared)
                continue
            task = _task({"tools": shared, **row, "id": str(row.get("id", f"line-{line}"))})
            if tasks.setdefault(task.id, task) is not task:
                raise ConfigError(f"The id {task.id!r} is used twice. Give each task its own.")
        except ConfigError as error:
            raise ConfigError(f"{path}, line {line}: {error}") from None
    if not tasks:
        raise ConfigError(f'{path} has no tasks. Add a line with a "prompt".')
    return list(tasks.values())


def _task(row: Row) -> EvalTask:
    if "prompt" not in row:
        raise ConfigError('The task has no "prompt".')
    task = EvalTask(**row)
    if not task.answer and "calls" not in row:
        raise ConfigError('Nothing would be checked. Add "answer" or "calls".')
    names = [tool["name"] for tool in task.tools]
    for call in task.calls:
        if call["name"] not in names:
            raise ConfigError(f'"calls" names {call["name"]!r}, which is not one of the tools.')
    if task.kind == "all":
        raise ConfigError('The kind "all" is the report\'s total. Choose another.')
    _check_tools(task.tools)
    return task


def _check_tools(tools: Sequence[Row]) -> None:
    """A bad tool fails now, not an hour into the run."""
    names = Counter(tool["name"] for tool in tools)
    if twice := [name for name, count in names.items() if count > 1]:
        raise ConfigError(f"Two tools are named {twice[0]!r}. Rename one.")
    Environment(EvalTask("", "", tools).start().tools)
