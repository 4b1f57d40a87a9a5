"""What an agent remembers of its conversation: in its window, and in stored history."""

from typing import TYPE_CHECKING

from forge._support.exports import lazy
from forge.memory.compaction import Compaction
from forge.memory.conversation import ConversationMemory, Memory

if TYPE_CHECKING:
    from forge.memory.history.history import History, SearchHit, StoredConversation
    from forge.memory.history.store import ConversationInfo, HistoryStore

__all__ = [
    "Compaction",
    "ConversationInfo",
    "ConversationMemory",
    "History",
    "HistoryStore",
    "Memory",
    "SearchHit",
    "StoredConversation",
]

__getattr__ = lazy(
    __name__,
    ConversationInfo="history.store",
    History="history.history",
    HistoryStore="history.store",
    SearchHit="history.history",
    StoredConversation="history.history",
)
