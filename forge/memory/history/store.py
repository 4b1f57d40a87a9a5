"""What a database must do to hold conversations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from attrs import field, frozen

from forge.errors import ConversationBusyError, HistoryError
from forge.memory.history.labels import labels_in
from forge.memory.history.searching import EntryPatterns

FORMAT = 1


@frozen
class ConversationInfo:
    """A summary of a stored conversation.

    `title` is the start of the first prompt. Times are in seconds since the epoch.
    `labels` come from your program. The entries hold them, so a store need not save or return them.
    """

    id: str
    agent: str
    machine: str
    title: str
    created: float
    updated: float
    labels: Mapping[str, str] = field(factory=dict, kw_only=True, hash=False)


class HistoryStore(Protocol):
    """The interface for storing history in a database of your own.

    A conversation is a list of lines of ASCII. The list only grows, and has one writer at a time.

    Every method is safe from any thread, and fails with `HistoryError`.
    """

    def claim(self, info: ConversationInfo, writer: str, *, take_over: bool) -> int:
        """Make `writer`, a unique token, the conversation's only writer, and return its length.

        A new conversation stores all of `info`. An existing one updates its machine, and its agent
        if `info` names one. While another writer is alive, this raises `ConversationBusyError`
        unless `take_over` is true.
        """

    def append(self, conversation_id: str, writer: str, entries: Sequence[str]) -> None:
        """Store all entries or none. A replaced writer gets `ConversationBusyError`."""

    def release(self, conversation_id: str, writer: str) -> None:
        """End a claim. This never fails. A claim must also end when its writer's process exits."""

    def read(self, conversation_id: str) -> list[str]: ...

    def find(
        self,
        *,
        conversation_id: str | None = None,
        agent: str | None = None,
        machine: str | None = None,
        limit: int | None = None,
    ) -> list[ConversationInfo]:
        """The matching conversations that have entries, most recently written first."""

    def delete(self, conversation_id: str) -> None: ...

    def close(self) -> None: ...


class SqlStore(ABC):
    """Forge's own stores, which can also look into entries. `History` does that for any other."""

    @abstractmethod
    def find(
        self,
        *,
        conversation_id: str | None = None,
        agent: str | None = None,
        machine: str | None = None,
        limit: int | None = None,
        labels: Mapping[str, str] | None = None,
        patterns: EntryPatterns | None = None,
        only_held: bool = False,
    ) -> list[ConversationInfo]:
        """As a `HistoryStore` does, but only those with these labels and an entry that matches.

        With `only_held`, the model's last reply must also have had a call held for approval.
        """


def info_from(row: Sequence[Any]) -> ConversationInfo:
    """From a conversation's columns, and last its entry of labels, if it has one."""
    return ConversationInfo(*row[:-1], labels=labels_in(row[-1]))


def in_use(conversation_id: str) -> ConversationBusyError:
    return ConversationBusyError(
        f"Conversation {conversation_id!r} is running elsewhere. Wait for that run, or stop it."
    )


def taken_over(conversation_id: str) -> ConversationBusyError:
    return ConversationBusyError(
        f"Conversation {conversation_id!r} was taken over or deleted elsewhere, so this run "
        "has stopped. Run again to continue from what is stored."
    )


def check_format(found: int, where: str) -> None:
    if found > FORMAT:
        raise HistoryError(
            f"The history in {where} has format {found}, and this Forge reads up to {FORMAT}. "
            "Upgrade Forge, or use another history."
        )
