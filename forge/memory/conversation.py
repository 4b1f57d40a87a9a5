"""The messages that the model sees, pruned by tokens."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import Protocol

from forge.errors import require_positive
from forge.messages import Message, Role
from forge.tokens import message_tokens

# Each pruning costs the server its prompt cache, so it is rare and deep.
PRUNE_TO = 0.6


class Memory(Protocol):
    @property
    def tokens(self) -> int:
        """The size of all messages."""

    def add(self, message: Message) -> None: ...

    def all(self) -> list[Message]: ...

    def prune(self, max_tokens: int) -> object:
        """Drop messages to fit, never parting a call from its result."""

    def clear(self) -> None: ...


class ConversationMemory:
    """A thread-safe `Memory`. Past `max_tokens` it prunes itself to about 60% of that."""

    def __init__(self, max_tokens: int | None = None) -> None:
        require_positive(max_tokens=max_tokens)
        self.max_tokens = max_tokens
        self._lock = threading.RLock()
        self._messages: list[Message] = []
        self._sizes: list[int] = []
        self._tokens = 0

    @property
    def tokens(self) -> int:
        return self._tokens

    def __len__(self) -> int:
        return len(self._messages)

    def add(self, message: Message) -> None:
        self.add_many([message])

    def add_many(self, messages: Iterable[Message]) -> None:
        """Add the messages together, with no other thread's between them."""
        added = list(messages)
        sizes = [message_tokens(message) for message in added]
        with self._lock:
            self._messages += added
            self._sizes += sizes
            self._tokens += sum(sizes)
            if self.max_tokens is not None and self._tokens > self.max_tokens:
                self.prune(int(self.max_tokens * PRUNE_TO))

    def all(self) -> list[Message]:
        with self._lock:
            return list(self._messages)

    def recent(self, n: int) -> list[Message]:
        with self._lock:
            return self._messages[-n:] if n > 0 else []

    def by_role(self, role: Role) -> list[Message]:
        return [message for message in self.all() if message.role == role]

    def prune(self, max_tokens: int) -> int:
        """Drop the oldest exchanges until the rest fits, and return how many messages went.

        System messages, the current request and the newest exchange stay even if they are larger.
        """
        with self._lock:
            dropped: set[int] = set()
            for exchange in _droppable(self._messages):
                if self._tokens <= max_tokens:
                    break
                dropped.update(exchange)
                self._tokens -= sum(self._sizes[index] for index in exchange)
            self._messages = [m for i, m in enumerate(self._messages) if i not in dropped]
            self._sizes = [size for i, size in enumerate(self._sizes) if i not in dropped]
            return len(dropped)

    def clear(self) -> None:
        with self._lock:
            self._messages, self._sizes, self._tokens = [], [], 0


def _droppable(messages: list[Message]) -> list[list[int]]:
    """The indexes of what may go, oldest first, in groups that go together."""
    groups: list[list[int]] = []
    for index, message in enumerate(messages):
        if groups and (message.role == "tool" or (message.is_note and _is_reply(messages, groups))):
            groups[-1].append(index)
        elif message.role != "system":
            groups.append([index])
    requests = [g for g in groups if messages[g[0]].role == "user" and not messages[g[0]].is_note]
    return [group for group in groups[:-1] if not requests or group is not requests[-1]]


def _is_reply(messages: list[Message], groups: list[list[int]]) -> bool:
    return messages[groups[-1][0]].role == "assistant"
