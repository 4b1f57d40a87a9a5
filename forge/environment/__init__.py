"""What an agent acts in: tools, instructions, hooks and policies."""

from forge.environment.environment import Environment

__all__ = ["Environment"]
