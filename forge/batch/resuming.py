"""Starting a task's stored conversation, or going on with it where an earlier attempt ended."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from forge._support.threads import in_thread
from forge.batch.tasks import Task
from forge.memory import ConversationInfo, History, HistoryStore
from forge.memory.history.store import taken_over


async def resume_or_start(task: Task, history: History | None) -> tuple[History | None, str | None]:
    """The history to give the task's agent, and the prompt to run, which is None to go on."""
    if history is None:
        return None, task.prompt
    entries = await in_thread(history.store.read, task.conversation_id)
    store = cast(HistoryStore, _OneAttempt(history.store, entries))
    return History(store, take_over=history.take_over), None if entries else task.prompt


class _OneAttempt:
    """A store whose claims fail once another attempt has written to the conversation.

    A store fences a writer only during a turn. A worker can also freeze before its turn, and
    would wake to send a prompt that has been answered.

    The first `read` gives `entries`, so that creating the agent does not wait for the database.
    """

    def __init__(self, store: HistoryStore, entries: list[str]) -> None:
        self._store = store
        self._length = len(entries)
        self._first_read: list[str] | None = entries

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def read(self, conversation_id: str) -> list[str]:
        entries = self._first_read
        self._first_read = None
        return self._store.read(conversation_id) if entries is None else entries

    def claim(self, info: ConversationInfo, writer: str, *, take_over: bool) -> int:
        if self._store.claim(info, writer, take_over=take_over) != self._length:
            self._store.release(info.id, writer)
            raise taken_over(info.id)
        return self._length

    def append(self, conversation_id: str, writer: str, entries: Sequence[str]) -> None:
        self._store.append(conversation_id, writer, entries)
        self._length += len(entries)
