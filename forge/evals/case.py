"""What an evaluation case is, and how a suite is split."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeVar

from attrs import frozen

from forge import Tool, ToolCall

T = TypeVar("T")
Half = Literal["tune", "report", "all"]


@frozen
class Trial:
    """Fresh tools for one attempt, and a judge.

    `judge(answer, calls)` says what is wrong, or gives None. `answer` is None if the model gave
    none, and `calls` are all its calls to these tools.
    """

    tools: Sequence[Tool]
    judge: Callable[[str | None, Sequence[ToolCall]], str | None]


class Case(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def prompt(self) -> str: ...

    @property
    def max_iterations(self) -> int: ...

    def start(self) -> Trial: ...


def select(cases: Sequence[T], half: Half, limit: int | None = None) -> list[T]:
    """Odd positions are for tuning and even ones for reporting; `limit` picks evenly from them."""
    pool = {"tune": cases[::2], "report": cases[1::2], "all": cases}[half]
    count = len(pool) if limit is None else min(limit, len(pool))
    return [pool[index * len(pool) // count] for index in range(count)]
