"""What an agent remembers of its conversation."""

from forge.memory.conversation import ConversationMemory, Memory

__all__ = ["ConversationMemory", "Memory"]
