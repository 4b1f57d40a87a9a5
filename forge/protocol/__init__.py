"""Tool calls as text: reading, writing and constraining them. Pure, with no I/O."""

from forge.protocol.parser import parse_reply

__all__ = ["parse_reply"]
