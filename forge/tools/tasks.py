"""A task list that the host can fill and the model keeps up to date."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, get_args

from attrs import asdict, evolve, field, frozen

from forge.errors import ConfigError, ToolError
from forge.tools.function import no_effect, tool
from forge.tools.tool import Tool

Status = Literal["pending", "in_progress", "completed", "blocked", "cancelled"]

_TO_DO = ("pending", "in_progress")
_CLOSED = ("completed", "cancelled")
_GIVEN = "Your task list starts with these tasks. Call update_task as you finish each one."
_OPEN = "Open tasks on your task list:"
_NOT_FINISHED = (
    "Not finished: these tasks are still open. Do them, or mark them with update_task "
    "(completed, blocked or cancelled), then finish."
)


@frozen
class TodoItem:
    """The timestamps are in seconds since the epoch."""

    id: int
    title: str
    status: Status = "pending"
    optional: bool = False
    parent_id: int | None = None
    created_at: float = field(factory=time.time)
    updated_at: float = field(factory=time.time)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.title, str) or not self.title.strip():
            raise ConfigError(f"A task's title must be text that is not empty, not {self.title!r}.")
        if self.status not in get_args(Status):
            known = ", ".join(get_args(Status))
            raise ConfigError(f"A task's status must be one of {known}, not {self.status!r}.")
        if not isinstance(self.optional, bool):
            raise ConfigError(f"A task's optional must be True or False, not {self.optional!r}.")

    def __str__(self) -> str:
        optional = " (optional)" if self.optional else ""
        parent = "" if self.parent_id is None else f" (part of {self.parent_id})"
        return f"{self.id}. [{self.status}] {self.title}{optional}{parent}"


class TaskList:
    """A list of tasks for the model to work through.

    Give each task as a title, or as a mapping of the arguments of `add`.

    While a required task is pending or in progress, the model's attempts to finish are turned
    back, up to `reminders` times for each prompt.
    """

    def __init__(
        self, tasks: Iterable[str | Mapping[str, Any]] = (), *, reminders: int = 2
    ) -> None:
        if not isinstance(reminders, int) or reminders < 0:
            raise ConfigError(f"reminders must be a whole number from 0 up, not {reminders!r}.")
        self._tasks: dict[int, TodoItem] = {}
        self._given: list[str] = []
        self._from_host: list[TodoItem] = []
        self._reminders = self._reminders_left = reminders
        several = isinstance(tasks, Iterable) and not isinstance(tasks, str | Mapping)
        given: Iterable[Any] = tasks if several else [tasks]
        for task in given:
            try:
                self.add(**task) if isinstance(task, Mapping) else self.add(task)
            except TypeError:
                raise ConfigError(
                    f"{task!r} is not a task. Give a title, or a mapping with the key title and "
                    "any of status, optional and parent_id."
                ) from None

    def add(
        self,
        title: str,
        *,
        status: Status = "pending",
        optional: bool = False,
        parent_id: int | None = None,
    ) -> TodoItem:
        """Add a task, and tell the model of it in its instructions."""
        task = self._add(title, status, optional, parent_id)
        self._given.append(str(task))
        self._from_host.append(task)
        return task

    def update(
        self, id: int, *, status: Status | None = None, title: str | None = None
    ) -> TodoItem:
        old = self._find(id)
        changes: dict[str, Any] = {"status": status or old.status, "title": title or old.title}
        self._tasks[id] = evolve(old, updated_at=time.time(), **changes)
        return self._tasks[id]

    def __iter__(self) -> Iterator[TodoItem]:
        return iter(list(self._tasks.values()))

    def __len__(self) -> int:
        return len(self._tasks)

    def __str__(self) -> str:
        return _lines(self)

    # What follows is the environment's side.

    def tools(self) -> list[Tool]:
        async def add_task(title: str, optional: bool = False, parent_id: int | None = None) -> str:
            """Add a task to your task list."""
            try:
                return str(self._add(title, "pending", optional, parent_id))
            except ConfigError as error:
                raise ToolError(str(error)) from None

        async def update_task(id: int, status: Status, title: str | None = None) -> str:
            """Set the status of a task."""
            try:
                return str(self.update(id, status=status, title=title))
            except ConfigError as error:
                raise ToolError(str(error)) from None

        async def list_tasks() -> str:
            """Show your task list."""
            return str(self) or "The task list is empty."

        return [tool(each, effect=no_effect) for each in (add_task, update_task, list_tasks)]

    def instructions(self) -> str:
        """Your program's tasks as first given, so that progress does not change the prompt."""
        return "\n".join([_GIVEN, *self._given]) if self._given else ""

    def open_work(self) -> str:
        left = _lines(task for task in self if task.status not in _CLOSED)
        return f"{_OPEN}\n{left}" if left else ""

    def begin(self) -> None:
        self._reminders_left = self._reminders

    def objection(self) -> str | None:
        left = _lines(task for task in self if task.status in _TO_DO and not task.optional)
        if not left or not self._reminders_left:
            return None
        self._reminders_left -= 1
        return f"{_NOT_FINISHED}\n{left}"

    def snapshot(self) -> dict[str, Any]:
        return {"tasks": [asdict(task) for task in self], "given_tasks": list(self._given)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take the stored list, and add to it those of the host's tasks that it lacks."""
        unmatched = [TodoItem(**task) for task in state["tasks"]]
        self._tasks = {task.id: task for task in unmatched}
        self._given = list(state.get("given_tasks", ()))
        wanted = self._from_host
        self._from_host = []
        new_ids: dict[int | None, int] = {}
        for task in wanted:
            parent_id = new_ids.get(task.parent_id)
            if stored := next((each for each in unmatched if self._is_same(task, each)), None):
                unmatched.remove(stored)
                self._from_host.append(evolve(task, id=stored.id, parent_id=parent_id))
            else:
                self.add(
                    task.title, status=task.status, optional=task.optional, parent_id=parent_id
                )
            new_ids[task.id] = self._from_host[-1].id

    def _is_same(self, task: TodoItem, stored: TodoItem) -> bool:
        """A task that has been renamed since is known by its line in the instructions."""
        as_given = evolve(task, id=stored.id, parent_id=stored.parent_id)
        return task.title == stored.title or str(as_given) in self._given

    def _add(self, title: str, status: Status, optional: bool, parent_id: int | None) -> TodoItem:
        if parent_id is not None:
            self._find(parent_id)
        task = TodoItem(len(self._tasks) + 1, title, status, optional, parent_id)
        self._tasks[task.id] = task
        return task

    def _find(self, id: int) -> TodoItem:
        if id not in self._tasks:
            known = f"The ids are 1 to {len(self)}." if self._tasks else "The list is empty."
            raise ConfigError(f"There is no task {id!r}. {known}")
        return self._tasks[id]


def _lines(tasks: Iterable[TodoItem]) -> str:
    return "\n".join(map(str, tasks))
