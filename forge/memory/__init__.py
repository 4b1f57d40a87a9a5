"""What an agent remembers of its conversation: in its window, and in stored history."""

from typing import TYPE_CHECKING

from forge.exports import lazy
from forge.memory.compaction import Compaction
from forge.memory.conversation import ConversationMemory, Memory

if TYPE_CHECKING:
    from forge.memory.history import History, SearchHit, StoredConversation
    from forge.memory.store import ConversationInfo, HistoryStore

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
    ConversationInfo="store",
    History="history",
    HistoryStore="store",
    SearchHit="history",
    StoredConversation="history",
)
