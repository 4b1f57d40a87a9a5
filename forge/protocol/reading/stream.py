"""Following a reply as it arrives: what to show, and when the outcome is settled."""

from __future__ import annotations

from forge._support.regexes import regex
from forge.messages import Chunk
from forge.protocol.chat_tokens import MADE_UP
from forge.protocol.reading.dialects import WRAPPERS
from forge.protocol.reading.json_text import JsonTextReader
from forge.protocol.reading.repetition import WINDOWS, loop_period
from forge.protocol.reading.scanner import Scanner
from forge.protocol.schema.coercion import encodable

_MAY_END_CALL = regex(f"{MADE_UP}|(?P<closer>{WRAPPERS.closer.pattern})")
_LONGEST_TOKEN = 32
_ALWAYS_RESCANNED = 200
_LOOP_CHECK_EVERY = 100
_LONG_CALL = 4096
_STRIDE = 64


class StreamScanner:
    """Undecided text is scanned again only as often as keeps the total work linear."""

    def __init__(self, scanner: Scanner, json_only: bool) -> None:
        self.looping = self.settled = False
        self._scanner = scanner
        self._json_text = JsonTextReader() if json_only else None
        self._json_reply: list[str] = []
        self._pending: list[str] = []
        self._size = self._due = 0
        self._looked = self._next_look = 0
        self._tail = ""
        self._call_ending = False
        self._credit = 16_384
        self._recent = ""
        self._unchecked = 0

    @property
    def prose(self) -> str:
        return "".join(self._json_reply) or self._scanner.parsed.prose

    @property
    def undecided(self) -> str:
        """The end of the reply, which the scanner has yet to sort."""
        return "".join(self._pending)

    def feed(self, text: str) -> list[Chunk]:
        self._pending.append(text)
        self._size += len(text)
        if self._size < self._next_look:
            return []
        text = "".join(self._pending[self._looked :])
        self._credit += len(text)
        shown = []
        if self._json_text and not self._json_text.done and (said := self._json_text.feed(text)):
            shown.append(Chunk(said))
        if self._json_text and self._json_text.key == "text":
            self._json_reply += (chunk.text for chunk in shown)
            self._pending.clear()
        elif self._size >= self._due or (self._scanner.in_call and self._call_may_be_over(text)):
            shown += self._scan()
        shown = [self._watch(chunk) for chunk in shown]
        self.settled = self.looping or self._scanner.parsed.over
        # In a long call there is nothing to show, so most chunks need only be kept.
        is_long = self._scanner.in_call and self._size > _LONG_CALL
        self._looked = len(self._pending)
        self._next_look = self._size + _STRIDE if is_long else 0
        return shown

    def _call_may_be_over(self, text: str) -> bool:
        recent = self._tail + text
        self._tail = recent[-_LONGEST_TOKEN:]
        if not self._call_ending and (">" in text or ":" in text or "]" in text):
            self._call_ending = bool(ending := _MAY_END_CALL.search(recent))
            if ending and ending["closer"] and not recent[ending.end() :].strip():
                return False  # Most replies end here, and only what follows could be shown.
        if not self._call_ending or self._credit < self._size:
            return False
        self._credit -= self._size
        return True

    def _scan(self) -> list[Chunk]:
        scanner = self._scanner
        text = "".join(self._pending)
        rest = text[scanner.scan(text) :]
        self._pending = [rest]
        self._size = len(rest)
        self._tail = rest[-_LONGEST_TOKEN:]
        self._call_ending = scanner.in_call and bool(_MAY_END_CALL.search(self._tail))
        if scanner.in_call:
            self._due = 2 * len(rest) + _ALWAYS_RESCANNED
        else:
            self._due = len(rest) * 3 // 2 if len(rest) > _ALWAYS_RESCANNED else 0
        shown = scanner.shown
        scanner.shown = []
        return shown

    def _watch(self, chunk: Chunk) -> Chunk:
        """Look for a loop. Code may repeat itself honestly, so fences and calls are exempt."""
        said = chunk.text or chunk.reasoning
        self._recent = "" if self._scanner.parsed.fence else self._recent + said
        self._unchecked += len(said)
        if self._unchecked >= _LOOP_CHECK_EVERY:
            self._recent = self._recent[-WINDOWS[-1] :]
            self._unchecked = 0
            self.looping = self.looping or bool(loop_period(self._recent))
        if said.isascii():
            return chunk
        return Chunk(encodable(chunk.text), reasoning=encodable(chunk.reasoning))
