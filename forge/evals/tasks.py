"""Multi-step tasks over simulated tools, written as JSON Lines.

`docs/guides/evals.md` has the format.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, get_args

from attrs import field, frozen

from forge import ConfigError, Environment, FunctionTool, ToolCall, ToolError
from forge.evals.case import Trial
from forge.evals.endings import Ending, ending_fault
from forge.evals.jsonl import read_objects
from forge.evals.matching import Phrase, Row, fits, options_of, says
from forge.protocol.schema.validation import mistakes, validator_for

FIRST_SUITE = Path(__file__).with_name("data") / "v1.jsonl"


def _object(*required: str, **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _list(items: Row) -> Row:
    return {"type": "array", "items": items}


_TEXT = {"type": "string"}
_MAPPING = {"type": "object"}
_FLAG = {"type": "boolean"}
_WORDS = {"type": "string", "pattern": r"\S"}
_COUNT = {"type": "integer", "minimum": 1}
_PHRASES = _list({"anyOf": [_WORDS, {**_list(_WORDS), "minItems": 1}]})
_TEST = _object(one_of=_list({}), words=_PHRASES, items=_list({}), date=_TEXT)
_LIKE = {"type": "object", "additionalProperties": _TEST}
_TOOL = _object(
    "name",
    "returns",
    name=_TEXT,
    description=_TEXT,
    parameters=_MAPPING,
    writes=_FLAG,
    returns=_list(_object(when=_MAPPING, like=_LIKE, result={}, error=_TEXT, times=_COUNT)),
)
_TURN = {
    "prompt": _WORDS,
    "answer": _PHRASES,
    "not_in_answer": _PHRASES,
    "ending": {"enum": list(get_args(Ending))},
    "calls": _list(_object("name", name=_TEXT, arguments=_MAPPING, like=_LIKE)),
    "in_order": _FLAG,
}
_LINE = _object(
    id={"type": ["string", "integer"]},
    kind=_TEXT,
    tools=_list(_TOOL),
    max_iterations=_COUNT,
    follow_ups=_list(_object("prompt", **_TURN)),
    **_TURN,
)


@frozen
class EvalTask:
    """A line of the file. `marks_reads` offers the tools that do not write as `read_only`."""

    id: str
    prompt: str
    tools: Sequence[Row]
    kind: str = "task"
    answer: Sequence[Phrase] = ()
    calls: Sequence[Row] = ()
    max_iterations: int = field(default=6, converter=int)  # To JSON Schema, 6.0 is an integer.
    not_in_answer: Sequence[Phrase] = ()
    ending: Ending | None = None
    in_order: bool = False
    follow_ups: Sequence[Row] = ()
    marks_reads: bool = True

    @property
    def turns(self) -> list[EvalTask]:
        """This task, and each follow-up as a task of its own."""
        later = [EvalTask(id=self.id, tools=self.tools, **row) for row in self.follow_ups]
        return [self, *later]

    def start(self) -> Trial:
        world = _World({tool["name"] for tool in self.tools if tool.get("writes")})
        tools = [
            FunctionTool(
                tool["name"],
                tool.get("description", ""),
                tool.get("parameters", _object()),
                partial(world.respond, tool),
                read_only=self.marks_reads and not tool.get("writes"),
            )
            for tool in self.tools
        ]
        follow_ups = [(turn.prompt, partial(world.judge, turn)) for turn in self.turns[1:]]
        return Trial(tools, partial(world.judge, self), follow_ups, lambda: world.unrequested)


class _World:
    """The state of one attempt: which calls succeeded, and which rows are used up."""

    def __init__(self, writers: set[str]) -> None:
        self.unrequested = 0
        self._writers = writers
        self._has_written = False
        self._this_turn: list[ToolCall] = []
        self._results: list[Any] = []
        self._uses: Counter[tuple[str, int]] = Counter()

    def respond(self, tool: Row, /, **arguments: Any) -> Any:
        for index, row in enumerate(tool["returns"]):
            key = (tool["name"], index)
            used_up = self._uses[key] == row.get("times")
            if used_up or not fits(arguments, row.get("when", {}), row.get("like", {})):
                continue
            self._uses[key] += 1
            if "error" in row:
                raise ToolError(row["error"])
            self._this_turn.append(ToolCall(tool["name"], arguments))
            self._has_written |= tool["name"] in self._writers
            self._results.append(row.get("result"))
            return row.get("result")
        raise ToolError("Nothing matches those arguments.")

    def judge(
        self, turn: EvalTask, answer: str | None, calls: Sequence[ToolCall], *, asked: bool = False
    ) -> str | None:
        """Ends the turn. Only the calls that succeeded count, so `calls` is not needed."""
        done = self._this_turn
        self._this_turn = []
        missing, extra = _compare(turn.calls, done)
        unrequested = [call for call in extra if call.name in self._writers]
        self.unrequested += len(unrequested)
        if missing:
            wanted = {**missing[0].get("arguments", {}), **missing[0].get("like", {})}
            return f"never did {missing[0]['name']} {wanted}"
        if unrequested:
            return f"also did {unrequested[0].name} {unrequested[0].arguments}"
        if turn.in_order and not _in_order(turn.calls, done):
            return "made the calls in the wrong order"
        if answer is None or (asked and turn.ending is None):
            return "did not finish"
        return self._answer_fault(turn, answer, asked)

    def _answer_fault(self, turn: EvalTask, answer: str, asked: bool) -> str | None:
        if turn.ending is not None:
            answer = answer.replace("’", "'")
            fault = ending_fault(
                turn.ending,
                answer,
                prompt=turn.prompt,
                asked=asked,
                results=str(self._results),
                has_written=self._has_written,
            )
            if fault:
                return fault
        for phrase in turn.answer:
            if not says(answer, phrase):
                return f"the answer lacks {options_of(phrase)[0]!r}"
        for phrase in turn.not_in_answer:
            if says(answer, phrase):
                return f"the answer holds {options_of(phrase)[0]!r}"
        return None


def _is(call: ToolCall, wanted: Row) -> bool:
    equal = wanted.get("arguments", {})
    return call.name == wanted["name"] and fits(call.arguments, equal, wanted.get("like", {}))


def _compare(wanted: Sequence[Row], done: Sequence[ToolCall]) -> tuple[list[Row], list[ToolCall]]:
    """The wanted calls that were not made, and the calls that were made besides."""
    missing = []
    extra = list(done)
    for row in wanted:
        if found := [call for call in extra if _is(call, row)]:
            extra.remove(found[0])
        else:
            missing.append(row)
    return missing, extra


def _in_order(wanted: Sequence[Row], done: Sequence[ToolCall]) -> bool:
    rest = iter(done)
    return all(any(_is(call, row) for call in rest) for row in wanted)


def load_tasks(path: Path = FIRST_SUITE) -> list[EvalTask]:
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
    names = [tool["name"] for tool in task.tools]
    for turn in (row, *task.follow_ups):
        _check_turn(turn, names)
    if task.kind == "all":
        raise ConfigError(
            'The kind "all" is reserved for the report\'s total. Choose another kind.'
        )
    _check_tools(task.tools)
    return task


def _check_turn(turn: Row, tool_names: Sequence[str]) -> None:
    if not (turn.get("answer") or turn.get("not_in_answer") or "calls" in turn or "ending" in turn):
        raise ConfigError('Nothing would be checked. Add "answer" or "calls".')
    for call in turn.get("calls", ()):
        if call["name"] not in tool_names:
            raise ConfigError(f'"calls" names {call["name"]!r}, which is not one of the tools.')
        _check_like(call)


def _check_like(row: Row) -> None:
    for name, test in row.get("like", {}).items():
        if len(test) != 1:
            raise ConfigError(f'"like" needs one of one_of, words, items or date for {name!r}.')
        try:
            if "date" in test:
                date.fromisoformat(test["date"])
        except ValueError:
            raise ConfigError(f"{test['date']!r} is not a date. Write it as 2027-05-04.") from None


def _check_tools(tools: Sequence[Row]) -> None:
    """A bad tool fails now, not an hour into the run."""
    names = Counter(tool["name"] for tool in tools)
    if twice := [name for name, count in names.items() if count > 1]:
        raise ConfigError(f"Two tools are named {twice[0]!r}. Rename one.")
    for tool in tools:
        for row in tool["returns"]:
            _check_like(row)
    Environment(EvalTask("", "", tools).start().tools)
