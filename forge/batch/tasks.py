"""Reading tasks from JSON Lines or CSV, a row at a time."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from attrs import frozen

from forge._support.user_files import open_lines
from forge.errors import ConfigError

WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")

_COLUMNS = ("id", "prompt")
_DELIMITERS = ",;\t|"
# A table of one column has no delimiter, so its commas need no quotes.
_NO_DELIMITER = "\x1f"
_LINES_ABOVE_HEADER = 30
_LONGEST_CELL = 2**31 - 1

# A line's number, with the (name, value) pairs of its row, or with what is wrong with it.
_Records = Iterator[tuple[int, list[tuple[str, Any]] | str]]


@frozen
class Task:
    """`conversation_id` stays the same from run to run, until the task has a result."""

    id: str | int
    prompt: str
    conversation_id: str = ""


def read_rows(path: Path) -> Iterator[tuple[int, Task | str]]:
    """The line on which each row starts, with its task or with what is wrong with it."""
    if path.suffix.lower() in WORKBOOKS:
        raise ConfigError(f"{path} is a workbook. Save its sheet as CSV, and give that.")
    with open_lines(path) as lines:
        for number, (line, record) in enumerate(_records(path, lines), 1):
            yield line, record if isinstance(record, str) else _task(record, number)


def _records(path: Path, lines: Iterator[str]) -> _Records:
    head = list(islice(lines, _LINES_ABOVE_HEADER))
    first = next((line.strip() for line in head if line.strip()), "")
    if re.match(r"\[\s*(\{|$)", first):
        raise ConfigError(
            f"{path} is a JSON array. Write one object a line, as `jq -c '.[]'` does."
        )
    if not first or first[0] == "{" or path.suffix.lower() in (".jsonl", ".ndjson"):
        return _json_records(chain(head, lines))
    for above, line in enumerate(head):
        if header := _header(line):
            return _csv_records(chain(head[above + 1 :], lines), above + 1, *header)
    raise ConfigError(
        f"{path} has no column named 'prompt': it starts with {first[:60]!r}. "
        "Put a header such as 'id,prompt' above the rows, or write one JSON object a line."
    )


def _json_records(lines: Iterator[str]) -> _Records:
    for number, line in enumerate(lines, 1):
        # Files that were joined end to end keep a byte-order mark each.
        if not (text := line.strip().lstrip("\ufeff")):
            continue
        try:
            row = json.loads(text, strict=False, object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is too long or too deep").removesuffix(" at")
            yield number, f"not valid JSON ({cause}). Write one whole object a line."
            continue
        is_object = isinstance(row, tuple)
        yield number, list(row) if is_object else 'not an object. Write {"prompt": "..."}.'


def _header(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the names, if this line is the header."""
    for delimiter in _NO_DELIMITER + _DELIMITERS:
        try:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        except csv.Error:
            continue
        if "prompt" in map(_plain_name, names):
            return delimiter, names
    return None


def _csv_records(lines: Iterator[str], above: int, delimiter: str, names: list[str]) -> _Records:
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    width = max(column for column, name in enumerate(names, 1) if name.strip())
    while True:
        line = above + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            end = above + reader.line_num
            extent = f", so lines {line} to {end} were not read" if end > line else ""
            yield line, f'a quote is out of place{extent}. Inside a quoted cell, write " as "".'
            continue
        if any(cell.strip() for cell in cells[width:]):
            yield (
                line,
                f"more cells than columns. Put quotes round a cell with {delimiter!r} in it.",
            )
        elif any(cell.strip() for cell in cells) and cells != names:
            yield line, list(zip_longest(names, cells[:width], fillvalue=""))


def _task(record: list[tuple[str, Any]], number: int) -> Task | str:
    fields: dict[str, Any] = {}
    for name, value in record:
        if (name := _plain_name(name)) in fields and name in _COLUMNS:
            return f"{name!r} is given twice. Rename one."
        fields[name] = value
    task_id = fields.get("id")
    prompt = fields.get("prompt")
    if "prompt" not in fields:
        return f"there is no 'prompt', only {', '.join(map(repr, fields))[:80] or 'nothing'}."
    if prompt is not None and not isinstance(prompt, str):
        return "the prompt is not text. Write it as one string."
    if not (prompt and prompt.strip()):
        return "the prompt is empty. Write one, or delete the row."
    if isinstance(task_id, float) and task_id.is_integer():  # From a data frame with gaps.
        task_id = int(task_id)
    if isinstance(task_id, str):
        task_id = task_id.strip()
    if task_id is None or task_id == "":
        return Task(f"row-{number}", prompt)
    if type(task_id) not in (str, int):
        return "the id must be text or a whole number."
    return Task(task_id, prompt)


def _plain_name(name: str) -> str:
    return name.strip().casefold()
