"""Reading a result as rows, and finding the rows that a task speaks of."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import frozen

from forge.messages import Message
from forge.model.coaching.values.dates import ISO_DATE
from forge.model.coaching.values.numbers import is_id_label
from forge.model.coaching.words import stems_and_digits

_LONGEST_RESULT = 20_000
_MOST_CONTAINERS = 200
_BETWEEN_CELLS = re.compile(r" ?\| ?|\t|; | - ")
_KEY = re.compile(r"#?[A-Za-z_-]{0,12}\d[\w-]{0,12}")

Row = dict[str, Any]


@frozen
class Selection:
    """The rows that have `text` in common, as a value or as the name of a true flag."""

    text: str
    rows: list[Row]


def parsed(result: Message) -> Any:
    """The result's JSON value, or its lines as rows if it is a table.

    None for other text, and for more than a small model can follow.
    """
    text = result.content
    if len(text) > _LONGEST_RESULT or text.count("{") + text.count("[") > _MOST_CONTAINERS:
        return None
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return _table(text)


def _table(text: str) -> list[Row] | None:
    """Lines that each open with an id, and have the same number of cells."""
    lines = [_BETWEEN_CELLS.split(line.strip(" -*|")) for line in text.strip().splitlines()]
    if not 1 < len(lines) <= _MOST_CONTAINERS or len(set(map(len, lines))) > 1:
        return None
    if not all(cells[1:] and _KEY.fullmatch(cells[0]) for cells in lines):
        return None
    return [
        {"id": key.removeprefix("#"), **{f"cell {n}": cell for n, cell in enumerate(cells)}}
        for key, *cells in lines
    ]


def list_in(result: Any) -> list[Any] | None:
    """The result if it is a list, or else the only list among its fields."""
    values = result.values() if isinstance(result, dict) else [result]
    lists = [value for value in values if isinstance(value, list)]
    return lists[0] if len(lists) == 1 else None


def listed_rows(result: Any) -> list[Row]:
    return [item for item in list_in(result) or () if isinstance(item, dict)]


def id_label(rows: Sequence[Row]) -> str:
    """The field that is named as an id, or else the first, if its values look like ids."""
    labels = [key for row in rows[:1] for key in row if is_label(key)]
    if named := next(filter(is_id_label, labels), None):
        return named
    for first in labels[:1]:
        values = [str(row.get(first)) for row in rows]
        is_a_day = ISO_DATE.match(values[0])
        if len(set(values)) == len(rows) > 1 and all(map(_KEY.fullmatch, values)) and not is_a_day:
            return first
    return ""


def selected_by(task: str, rows: Sequence[Row]) -> Selection | None:
    """Some but not all rows, if the task names just one thing that sets them apart."""
    groups: defaultdict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            text = key if value is True else value
            if isinstance(text, str) and text.strip() and has_phrase(task, text):
                groups[key, text].append(row)
    selections = (Selection(text, group) for (_, text), group in groups.items())
    found = [each for each in selections if len(each.rows) < len(rows)]
    return found[0] if found and all(each == found[0] for each in found) else None


def is_label(text: Any) -> bool:
    """Whether a note may quote it. A note is outside the result's frame, so only a short name."""
    return isinstance(text, str) and bool(re.fullmatch(r"[\w-]{1,24}(?: \w{1,12})?", text))


def has_phrase(text: str, phrase: str) -> bool:
    return re.search(rf"(?i)\b{re.escape(phrase)}\b", text) is not None


def is_hinted_at(row: Row, rows: Sequence[Row], task: str) -> bool:
    """Whether the task has a word of this row's that not every row has."""
    own = words_in(texts_of([row])) | words_in(key for key, value in row.items() if value is True)
    return bool((own - words_in_every_row(rows)) & words_in([task]))


def words_in_every_row(rows: Sequence[Row]) -> set[str]:
    return set.intersection(*(words_in(texts_of([row])) for row in rows)) if rows[1:] else set()


def texts_of(rows: Iterable[Row]) -> set[str]:
    return {str(value) for row in rows for value in row.values()}


def words_in(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in stems_and_digits(text)}
