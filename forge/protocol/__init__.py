"""Tool calls as text: reading, writing and constraining them. Pure, with no I/O."""

from forge.protocol.limits import ReplyLimits
from forge.protocol.parser import parse_reply

__all__ = ["ReplyLimits", "parse_reply"]
