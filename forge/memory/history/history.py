"""Stored conversations: finding, reading, exporting and deleting them."""

from __future__ import annotations

import json
import os
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, TypeAlias

from attrs import evolve, field, frozen

from forge._support.extras import require_extra
from forge._support.logs import log
from forge.errors import ConfigError, HistoryError, require_count, require_text
from forge.memory.history.dialogue import dialogue_of
from forge.memory.history.entries import Replay
from forge.memory.history.labels import checked_labels, labels_in
from forge.memory.history.searching import EntryPatterns, is_searched
from forge.memory.history.store import ConversationInfo, HistoryStore, SqlStore
from forge.messages import Message, Result, ToolCall, new_id, to_plain

_UNREADABLE_CALL = '<tool>{"tool_name": "'


@frozen
class StoredConversation:
    """A conversation as history holds it, including messages that were pruned from memory.

    `result` is None if the last turn has not ended.

    `script` has the model's replies, for `ScriptedProvider` to play again. `dialogue` has only
    what the user wrote and the answers, for showing to that user.
    """

    info: ConversationInfo
    messages: list[Message]
    result: Result | None
    script: list[str]
    dialogue: list[Message] = field(factory=list, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        return {
            **to_plain(self.info),
            **to_plain({"messages": self.messages, "result": self.result}),
        }


@frozen
class SearchHit:
    """A conversation, and the first place in it that matches."""

    info: ConversationInfo
    excerpt: str


class History:
    """The conversations in a SQLite file, at a `postgresql://` URL, or in a `HistoryStore`.

    With `take_over`, an agent continues a conversation even while another is running it, and the
    other stops at its next step. Use it for a worker that replaces one which may still be alive.
    """

    def __init__(
        self, location: str | os.PathLike[str] | HistoryStore, *, take_over: bool = False
    ) -> None:
        self.take_over = take_over
        self.store = _open(location)
        self._owns_store = self.store is not location

    def conversations(
        self,
        *,
        agent: str | None = None,
        machine: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> list[ConversationInfo]:
        """List the conversations, most recently written first.

        With `labels`, list only those that have all of these labels.
        """
        return self._find(agent, machine, checked_labels(labels), limit=_checked(limit))

    def latest(
        self,
        *,
        agent: str | None = None,
        machine: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> ConversationInfo | None:
        found = self.conversations(agent=agent, machine=machine, labels=labels, limit=1)
        return next(iter(found), None)

    def get(self, conversation_id: str) -> StoredConversation:
        info = self._info(conversation_id)
        replay = Replay.of(info.id, self.store.read(info.id))
        script = [_as_reply(replay.messages, *span) for span in _spans(replay)]
        info = evolve(info, labels=replay.labels)
        return StoredConversation(
            info, replay.messages, replay.result, script, dialogue=dialogue_of(replay)
        )

    def pending(
        self,
        *,
        agent: str | None = None,
        machine: str | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> list[tuple[ConversationInfo, ToolCall]]:
        """Every call that waits for a decision, with its conversation. The newest come first."""
        found = self._find(agent, machine, checked_labels(labels), only_held=True)
        return [
            (info, call)
            for info, replay in self._replays(found)
            for call in replay.suspension.pending(replay.context)
        ]

    def search(
        self,
        text: str,
        *,
        agent: str | None = None,
        machine: str | None = None,
        labels: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> list[SearchHit]:
        """Find the conversations that have this text in a message or in a call's arguments.

        Upper and lower case are treated alike.
        """
        require_text("What to search for", text)
        limit = _checked(limit)
        pattern = re.compile(re.escape(text), re.IGNORECASE)
        hits = list[SearchHit]()
        candidates = self._find(agent, machine, checked_labels(labels), text=text)
        for info, replay in self._replays(candidates):
            texts = (text for m in replay.messages if is_searched(m) for text in _texts(m))
            if found := next(filter(None, map(pattern.search, texts)), None):
                around = found.string[max(found.start() - 40, 0) : found.end() + 40]
                hits.append(SearchHit(info, " ".join(around.split())))
                if len(hits) == limit:
                    break
        return hits

    def delete(self, conversation_id: str) -> None:
        """Delete a conversation. This fails while an agent is running it."""
        info = self._info(conversation_id)
        writer = new_id()
        self.store.claim(info, writer, take_over=self.take_over)
        try:
            self.store.delete(info.id)
        finally:
            self.store.release(info.id, writer)

    def close(self) -> None:
        if self._owns_store:
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _find(
        self,
        agent: str | None,
        machine: str | None,
        labels: dict[str, str],
        *,
        limit: int | None = None,
        text: str | None = None,
        only_held: bool = False,
    ) -> list[ConversationInfo]:
        """`text` and `only_held` let a database leave out misses. The caller checks the rest."""
        if not all(name.isprintable() for name in (agent, machine) if name):
            return []
        if isinstance(self.store, SqlStore):
            patterns = None if text is None else EntryPatterns.of(text)
            return self.store.find(
                agent=agent,
                machine=machine,
                limit=limit,
                labels=labels,
                patterns=patterns,
                only_held=only_held,
            )
        if not labels:
            return self.store.find(agent=agent, machine=machine, limit=limit)
        found = []
        for info in self.store.find(agent=agent, machine=machine):
            stored = labels_in(next(iter(self.store.read(info.id)), None))
            if labels.items() <= stored.items():
                found.append(evolve(info, labels=stored))
            if len(found) == limit:
                break
        return found

    def _replays(self, found: list[ConversationInfo]) -> Iterator[tuple[ConversationInfo, Replay]]:
        for info in found:
            entries = self.store.read(info.id)
            try:
                replay = Replay.of(info.id, entries)
            except HistoryError:  # One damaged conversation must not hide the others.
                log("damaged_conversation", conversation_id=info.id)
            else:
                yield info, replay

    def _info(self, conversation_id: str) -> ConversationInfo:
        valid = isinstance(conversation_id, str) and conversation_id.isprintable()
        if valid and (found := self.store.find(conversation_id=conversation_id)):
            return found[0]
        raise HistoryError(
            f"No conversation has the id {conversation_id!r}. List the history to see the ids."
        )


HistoryLike: TypeAlias = str | os.PathLike[str] | History | HistoryStore


def describe(conversation_id: str, agent: str, prompt: str) -> ConversationInfo:
    """A conversation that starts here and now."""
    import socket

    title = "".join(filter(str.isprintable, " ".join(prompt[:1000].split())))[:200]
    now = time.time()
    return ConversationInfo(conversation_id, agent, socket.gethostname(), title, now, now)


def _checked(limit: int | None) -> int | None:
    if limit is None:
        return None
    require_count(limit=limit)
    return min(limit, sys.maxsize)  # A database takes no larger number.


def _open(location: str | os.PathLike[str] | HistoryStore) -> HistoryStore:
    if hasattr(location, "claim") and not isinstance(location, str | os.PathLike):
        return location
    if not isinstance(location, str | os.PathLike) or not location or "\0" in str(location):
        raise ConfigError(
            f"history must be a file's path, a postgresql:// URL or a store, not {location!r}."
        )
    if location == ":memory:":  # It would be taken for a file's name.
        raise ConfigError("history cannot be ':memory:'. To store nothing, leave history out.")
    if scheme := re.match(r"([\w+]{2,})://", str(location)):
        if scheme[1] not in ("postgresql", "postgres"):
            raise ConfigError(
                f"history takes a file's path or a postgresql:// URL, not {scheme[0]}."
            )
        require_extra("batch", "psycopg")
        from forge.memory.history.postgres import PostgresStore

        return PostgresStore(str(location))
    from forge.memory.history.sqlite import SQLiteStore

    return SQLiteStore(location)


def _texts(value: Any) -> list[str]:
    if isinstance(value, Message):
        return [value.content, *_texts([[call.name, call.arguments] for call in value.calls])]
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return [value if isinstance(value, str) else json.dumps(value)]


def _spans(replay: Replay) -> list[tuple[int, int]]:
    return list(zip(replay.replies, [*replay.replies[1:], len(replay.messages)], strict=False))


def _as_reply(messages: Sequence[Message], start: int, end: int) -> str:
    """Text that reads as this reply did. Of a call that could not be read, only that is known."""
    parts = []
    for message in messages[start:end]:
        if message.role == "assistant":
            parts.append(message.content)
            for call in message.calls:
                written = json.dumps({"tool_name": call.name, "arguments": call.arguments})
                parts.append("<tool>" + written.replace("<", "\\u003c") + "</tool>")
    if any(message.is_note and message.is_error for message in messages[start:end]):
        parts.append(_UNREADABLE_CALL)
    return "\n".join(filter(None, parts))
