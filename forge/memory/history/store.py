"""What a database must do to hold conversations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from attrs import frozen

from forge.errors import ConversationBusyError, HistoryError

FORMAT = 1


@frozen
class ConversationInfo:
    """`title` is the start of the first prompt. Times are in seconds since the epoch."""

    id: str
    agent: str
    machine: str
    title: str
    created: float
    updated: float


class HistoryStore(Protocol):
    """For each conversation, a list of lines of ASCII that only grows, and one writer at a time.

    Every method is safe from any thread, and fails with `HistoryError`.
    """

    def claim(self, info: ConversationInfo, writer: str, *, take_over: bool) -> int:
        """Make `writer`, a unique token, the conversation's only writer. Returns its length.

        A new conversation gets all of `info`; an old one its machine, and its agent if named.
        While another writer is alive this fails with `ConversationBusyError`, unless `take_over`.
        """

    def append(self, conversation_id: str, writer: str, entries: Sequence[str]) -> None:
        """Store all entries or none. A replaced writer gets `ConversationBusyError`."""

    def release(self, conversation_id: str, writer: str) -> None:
        """End a claim, as the end of the writer's process also must. This never fails."""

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
