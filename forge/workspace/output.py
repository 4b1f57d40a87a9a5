"""What a command leaves behind."""

from __future__ import annotations

from attrs import frozen

# Leaves room within a megabyte for the marker, and for what a tool adds.
_HALF = 499_000


@frozen
class Completed:
    """`output` is stdout and stderr together. `exit_code` is None after a timeout."""

    output: str
    exit_code: int | None
    seconds: float


class HeadAndTail:
    """Both ends of output of any length, in bounded memory."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - 2 * _HALF) > 0:
            del self._kept[_HALF : _HALF + excess]
            self._dropped += excess

    def text(self) -> str:
        marker = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[:_HALF] + marker + self._kept[_HALF:]).decode("utf-8", "replace")
