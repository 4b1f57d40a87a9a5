"""Starting a task's stored conversation, or going on with it where an earlier attempt ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from forge.batch.tasks import Task
from forge.memory import ConversationInfo, History, HistoryStore
from forge.memory.history.store import taken_over


def take_up(task: Task, history: History | None) -> tuple[History | None, str | None]:
    """The history to give the task's agent, and the prompt to run, which is None to go on."""
    if history is None:
        return None, task.prompt
    length = len(history.store.read(task.conversation_id))
    store = cast(HistoryStore, _OneAttempt(history.store, length))
    return History(store, take_over=history.take_over), None if length else task.prompt


class _OneAttempt:
    """A store whose claims fail once another attempt has written to the conversation.

    A store fences a writer only during a turn. A worker can also freeze before its first turn, or
    between the steps of an agent file, and would wake to put a prompt that has been answered.
    """

    def __init__(self, store: HistoryStore, length: int) -> None:
        self._store = store
        self._length = length

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def claim(self, info: ConversationInfo, writer: str, *, take_over: bool) -> int:
        if self._store.claim(info, writer, take_over=take_over) != self._length:
            self._store.release(info.id, writer)
            raise taken_over(info.id)
        return self._length

    def append(self, conversation_id: str, writer: str, entries: Sequence[str]) -> None:
        self._store.append(conversation_id, writer, entries)
        self._length += len(entries)
