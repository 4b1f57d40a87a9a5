"""Keeps the full text of tool outputs that the conversation has cut or replaced by a reference."""

from __future__ import annotations

from collections.abc import Callable

_PREFIX = "call_"
_CHARACTERS_IN_ALL = 16_000_000
_CHARACTERS_EACH = 4_000_000
_OUTPUTS_IN_ALL = 10_000


class OutputStore:
    """A bounded store, in which the oldest go first. `on_keep` hears of each new one."""

    def __init__(self, on_keep: Callable[[], None]) -> None:
        self._on_keep = on_keep
        self._texts: dict[str, str] = {}
        self._size = 0

    def keep(self, call_id: str, text: str) -> str:
        """Store a call's output, unless its whole one is here already. Returns its reference."""
        reference = call_id.removeprefix(_PREFIX)
        if reference not in self._texts:
            if (lost := len(text) - _CHARACTERS_EACH) > 0:
                text = f"{text[:_CHARACTERS_EACH]}\n[{lost:,} more characters were not kept.]"
            self._texts[reference] = text
            self._size += len(text)
            while self._size > _CHARACTERS_IN_ALL or len(self._texts) > _OUTPUTS_IN_ALL:
                self._size -= len(self._texts.pop(next(iter(self._texts))))
        self._on_keep()
        return reference

    def get(self, reference: str) -> str | None:
        return self._texts.get(reference.removeprefix(_PREFIX))


def call_ids(reference: str) -> tuple[str, str]:
    """The ids that a reference may stand for: Forge's own have a prefix, and a server's may not."""
    reference = reference.removeprefix(_PREFIX)
    return _PREFIX + reference, reference
