"""Starting a task's stored conversation, or going on with it where an earlier attempt ended."""

from __future__ import annotations

from typing import Any, cast

from forge.batch.tasks import Task
from forge.memory import ConversationInfo, History, HistoryStore
from forge.memory.store import taken_over


def take_up(task: Task, history: History | None) -> tuple[History | None, str | None]:
    """The history to give the task's agent, and the prompt to run, which is None to go on."""
    if history is None:
        return None, task.prompt
    if history.store.find(conversation_id=task.conversation_id):
        return history, None
    store = cast(HistoryStore, _Unbegun(history.store))
    return History(store, take_over=history.take_over), task.prompt


class _Unbegun:
    """A store whose first claim fails if the conversation has begun after all.

    A worker can freeze between finding no conversation and claiming one. Without this it would
    wake and put the prompt a second time, after all that its successor has done.
    """

    def __init__(self, store: HistoryStore) -> None:
        self._store = store
        self._claimed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def claim(self, info: ConversationInfo, writer: str, *, take_over: bool) -> int:
        length = self._store.claim(info, writer, take_over=take_over)
        if length and not self._claimed:
            self._store.release(info.id, writer)
            raise taken_over(info.id)
        self._claimed = True
        return length
