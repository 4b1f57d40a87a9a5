"""The suite `tasks`. One half is for tuning. The reporting half has other domains and tools."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from attrs import evolve

from forge.evals.case import Case, Half, select
from forge.evals.matching import Row
from forge.evals.tasks import FIRST_SUITE, EvalTask, load_tasks

C = TypeVar("C", bound=Case)

_FILES = {
    "tune": FIRST_SUITE.with_name("tuning.jsonl"),
    "report": FIRST_SUITE.with_name("reporting.jsonl"),
}


def built_in_tasks(half: Half, limit: int | None = None) -> list[EvalTask]:
    """A limit takes the tasks of the first suite, which has few kinds, only after all others."""
    tasks = [task for name in _FILES if half in (name, "all") for task in load_tasks(_FILES[name])]
    chosen = spread(tasks, limit)
    if half != "report":
        room = None if limit is None else limit - len(chosen)
        chosen += map(_by_todays_rules, select(load_tasks(FIRST_SUITE), "all", room))
    return [evolve(task, marks_reads=False) for task in chosen]


def spread(tasks: Sequence[C], limit: int | None) -> list[C]:
    """One of each kind in turn, each from the next domain, so a limit holds all smaller ones.

    They keep the file's order, in which a domain's tasks share the server's prompt cache.
    """
    by_kind: defaultdict[str, list[C]] = defaultdict(list)
    for task in tasks:
        by_kind[task.kind].append(task)
    turn_of = {}
    for kind_place, of_kind in enumerate(by_kind.values()):
        for domain_place, task in enumerate(of_kind):
            turn_of[task.id] = ((domain_place - kind_place) % len(of_kind), kind_place)
    chosen = sorted(turn_of, key=turn_of.__getitem__)[:limit]
    return [task for task in tasks if task.id in chosen]


def _by_todays_rules(task: EvalTask) -> EvalTask:
    return evolve(task, ending="answer", tools=[_sending_anywhere(tool) for tool in task.tools])


def _sending_anywhere(tool: Row) -> Row:
    """The first suite refused mail to an invented address, which hid that mistake."""
    return {**tool, "returns": [{"result": "Sent."}]} if tool["name"] == "send_email" else tool
