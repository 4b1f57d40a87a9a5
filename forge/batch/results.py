"""The format of the results file, which every later version must be able to read.

`docs/internals/formats.md` describes it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from attrs import frozen

from forge._support.user_files import open_lines
from forge.agentfiles.run.check import is_failed_check
from forge.batch.tasks import Task
from forge.errors import ConfigError, ForgeError
from forge.messages import Reason, Result, to_plain

FORMAT = 1
GO_ON = "Fix that, and run again to continue."

_LINE_START = '{"id": '
_FAILURES = {
    Reason.ASK_QUESTION: "The agent asked a question, and a batch has nobody to answer it.",
    Reason.APPROVAL: "A call waits for approval, and a batch has nobody to give it.",
    Reason.MAX_ITERATIONS: "The agent reached its limit of iterations.",
    Reason.BUDGET: "The agent spent its budget.",
    Reason.LOOP: "The agent was repeating itself.",
    Reason.CANCELLED: "The task was cancelled.",
}


@frozen
class ResultRow:
    """A result's `line`, and what a later run needs to know of it."""

    line: str
    id: str | int
    error: str | None
    prompt_hash: str | None
    conversation_id: str

    @classmethod
    def of(cls, task: Task, result: Result) -> ResultRow:
        broke = result.reason is Reason.ERROR
        error = (result.text or "The task failed.") if broke else _FAILURES.get(result.reason)
        if is_failed_check(result):
            error = result.text
        fields = {
            "id": task.id,
            "text": "" if broke else result.text,
            "output": result.output,
            "reason": result.reason,
            "error": error,
            "iterations": result.iterations,
            "usage": result.usage,
            "conversation_id": task.conversation_id,
            "prompt_hash": (prompt_hash := task_hash(task)),
            "format": FORMAT,
        }
        # ASCII, so that a line which is cut anywhere leaves the file readable.
        line = json.dumps(to_plain(fields))
        return cls(line, task.id, error, prompt_hash, task.conversation_id)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:16]


def task_hash(task: Task) -> str:
    """Changes when what the agent is asked does."""
    return digest(json.dumps([task.prompt, task.variables]) if task.variables else task.prompt)


def failure(error: BaseException) -> Result:
    """The result of a task that raised."""
    if not isinstance(error, ForgeError):
        return Result(f"{type(error).__name__}: {error}".removesuffix(": "), Reason.ERROR)
    spent = error.result or Result("", Reason.ERROR)
    return Result(str(error), Reason.ERROR, spent.iterations, spent.usage, writes=spent.writes)


def read_records(path: Path) -> Iterator[ResultRow]:
    """Read the results file, leaving out a last line that a crash cut short."""
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            # A power cut can leave zeros where the last writes were to go.
            if not (text := line.strip().strip("\0")):
                continue
            try:
                fields = json.loads(text)
            except (ValueError, RecursionError):
                if not line.endswith("\n") and _LINE_START.startswith(text[: len(_LINE_START)]):
                    return
                fields = None
            yield _record(text, fields, f"{path}:{number}")


def append_records(path: Path, *records: ResultRow) -> None:
    """Add results to the file, which is made if there is none."""
    try:
        with path.open("a", encoding="utf-8") as file:
            file.writelines(f"{record.line}\n" for record in records)
    except OSError as error:
        raise ForgeError(f"Cannot write {path}: {error.strerror}. {GO_ON}") from None


def _record(line: str, fields: Any, place: str) -> ResultRow:
    match fields:
        case {"format": int(found)} if found > FORMAT:
            raise ConfigError(
                f"{place}: this result has format {found}, and this Forge reads up to {FORMAT}. "
                "Upgrade Forge, or choose another output file."
            )
        case {"id": str() | int() as task_id, "reason": str(), "error": str() | None as error}:
            prompt_hash = fields.get("prompt_hash")
            prompt_hash = prompt_hash if isinstance(prompt_hash, str) else None
            return ResultRow(line, task_id, error, prompt_hash, str(fields.get("conversation_id")))
    raise ConfigError(
        f"{place}: this line is not a batch's result. Delete it, or choose another output file."
    )
