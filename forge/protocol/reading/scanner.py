"""Sorting a reply into prose, reasoning and calls. What is only quoted stays prose."""

from __future__ import annotations

import re
from collections.abc import Callable

from forge._support.regexes import regex
from forge.messages import Chunk
from forge.protocol import chat_tokens
from forge.protocol.catalog import Catalog
from forge.protocol.limits import ReplyLimits
from forge.protocol.reading.calls import CallReader
from forge.protocol.reading.cursor import SPACE, Cursor, CutOff, WrittenCall
from forge.protocol.reading.dialects import DIALECTS, JSON, WRAPPERS
from forge.protocol.reading.parsed_reply import ParsedReply

_ALONE = {f"alone{index}": dialect for index, dialect in enumerate(DIALECTS) if dialect.alone}
_MARKERS = {
    "ticks": r"`++|~{3,}+",
    "reasoning_start": chat_tokens.REASONING_START,
    "reasoning_end": chat_tokens.REASONING_END,
    "message": f"{chat_tokens.NEXT_MESSAGE}|{chat_tokens.TEXT_MESSAGE}",
    "wrapper": WRAPPERS.opener.pattern,
    "closer": WRAPPERS.closer.pattern,
    "made_up": chat_tokens.MADE_UP,
    **{kind: dialect.alone for kind, dialect in _ALONE.items()},
}
_MARKER = regex("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _MARKERS.items()))
_REASONING_END = regex(rf"{chat_tokens.REASONING_END}|<\|end\|>|(?=<\|start\|>assistant)")
_TURN_END = regex(rf"(?:(?:{chat_tokens.TURN_END})\s*+)++\Z")
_FENCE_INFO = regex(r"[ \t]*+([\w+#.-]*+)(?:[^`\n<{\[]*+(?:\n|\Z)|(?=[<{\[][^`\n]*+(?:\n|\Z)))")
_FENCE_END = regex(r"\n[ \t]*+(`{3,}+|~{3,}+)[ \t\r]*+(?=\n)")
_INLINE_END = {False: regex(r"`++|\n"), True: regex(r"`++|\n[ \t]*\n")}
_AFTER_MENTION = regex(r""" [a-z(]|[.,;:!?)'"]""")
_OPENER_STUMP = regex(r"<(?:t(?:o(?:o(?:l\w*)?)?)?)?\Z")
# The end of a stream so far, where it could still grow into a marker.
_UNDECIDED = regex(
    r"(?:<\|(?:end|start|channel)\|>(?:(?!<\|message\|>).){0,90}|<\|channel>\w*|<[^\s<>]*+\s?\w*+"
    r"""|[\[\]][\w/~]*|(?:\[\s*)?(?:\{\s*["']?\w*["']?\s*)?|`+|~+|\bto(?:=[\w.]*)?"""
    r"|\b(?:c(?:a(?:ll?)?)?|f(?:u(?:n(?:c\w{0,5})?)?)?))\Z",
    re.DOTALL,
)
_LINE_STARTS = (
    chat_tokens.OBSERVATION,
    "commentary to=",
    "analysis to=",
    "assistantcommentary to=",
)
_LOOKBACK = 120


class _Undecided(Exception):
    """More of the stream is needed."""


class Scanner:
    """Fills a `ParsedReply`. A `live` one stops before whatever more text could change."""

    def __init__(
        self, catalog: Catalog, limits: ReplyLimits, *, json_only: bool, live: bool
    ) -> None:
        self.parsed = ParsedReply()
        self.shown: list[Chunk] = []
        self.in_call = False
        self.open_calls: list[WrittenCall] = []
        """What a live scan has read of the calls before which it stopped."""
        self._cursor = Cursor("", 0, limits.max_depth, True, catalog, WRAPPERS)
        self._json_only = json_only
        self._live = live
        self._reasoning = False
        self._tried: dict[str, int] = {}

    def scan(self, text: str, truncated: bool = True) -> int:
        """Read on in `text`, which starts where the last scan stopped. Gives the length used."""
        cursor = self._cursor
        cursor.text = text
        cursor.at = 0
        cursor.truncated = truncated
        self._tried.clear()
        self.in_call = False
        end = self._decided(text) if self._live else len(text)
        while cursor.at < end and not self.parsed.over:
            before = cursor.at
            try:
                self._step(end)
            except _Undecided:
                return before
        return cursor.at

    def _decided(self, text: str) -> int:
        undecided = _UNDECIDED.search(text, max(0, len(text) - _LOOKBACK))
        line = text[-_LOOKBACK:].rpartition("\n")[2].lstrip()
        if any(start.startswith(line) for start in _LINE_STARTS):
            return min(len(text) - len(line), undecided.start() if undecided else len(text))
        return undecided.start() if undecided else len(text)

    def _step(self, end: int) -> None:
        cursor = self._cursor
        if self._reasoning:
            return self._read_reasoning(end)
        if self.parsed.awaits_python and not cursor.text[cursor.at].isspace():
            if self._read_python():
                return None
        elif self.parsed.awaits_python and (space := SPACE.match(cursor.text, cursor.at, end)):
            return self._prose(space.end())
        marker = _MARKER.search(cursor.text, cursor.at)
        if marker is None or marker.start() >= end:
            return self._prose_to_end(end)
        if marker.start() > cursor.at:
            return self._prose(marker.start())
        if not self._handle(marker):
            self._prose(marker.end())
        return None

    def _handle(self, marker: re.Match[str]) -> bool:
        """Act on a marker, unless it is ordinary text where it stands."""
        cursor = self._cursor
        parsed = self.parsed
        kind = marker.lastgroup or ""
        starts_line = parsed.starts_line
        if kind == "ticks":
            return self._read_ticks(marker)
        if kind == "made_up":
            return self._read_made_up(marker)
        if parsed.fence and not starts_line and (kind == "wrapper" or kind in _ALONE):
            return False  # Part of a line of code.
        if kind == "wrapper":
            return self._read_calls(kind, lambda reader: reader.wrapped(starts_line))
        if dialect := _ALONE.get(kind):
            trusted = self._json_only and dialect is JSON and parsed.is_blank
            return self._read_calls(kind, lambda it: it.alone(dialect, starts_line, trusted))
        if kind == "closer" and not parsed.has_calls:
            return False
        if kind == "reasoning_start":
            if parsed.fence or not (starts_line or self._opens_in_mid_line(marker)):
                return False
            self._reasoning = True
        elif kind == "reasoning_end":
            if parsed.fence and not starts_line:
                return False
            parsed.was_reasoning()
        cursor.at = marker.end()
        return True

    def _opens_in_mid_line(self, marker: re.Match[str]) -> bool:
        """A tag that is only mentioned has a blank or punctuation after it."""
        after = self._cursor.text[marker.end() : marker.end() + 1]
        if self._live and not after:
            raise _Undecided
        return marker[0].startswith("<|") or after.isalnum() or after in ("\r", "\n", "<")

    def _read_reasoning(self, end: int) -> None:
        cursor = self._cursor
        closer = _REASONING_END.search(cursor.text, cursor.at)
        if closer and closer.start() >= end:
            closer = None
        thought = cursor.text[cursor.at : closer.start() if closer else end]
        self.parsed.add_reasoning(thought, ended=bool(closer))
        if self._live and thought:
            self.shown.append(Chunk(reasoning=thought))
        self._reasoning = not closer
        cursor.at = closer.end() if closer else end

    def _read_python(self) -> bool:
        cursor = self._cursor
        fenced = bool(self.parsed.fence)
        if self._live and len(cursor.text) - cursor.at < _LOOKBACK:
            start = cursor.text[cursor.at :].lstrip("[ \n")
            if any(name.startswith(start) for name in (*cursor.catalog.specs, "print(")):
                raise _Undecided
        return self._read_calls("python", lambda reader: reader.pythonic(fenced))

    def _read_calls(self, kind: str, read: Callable[[CallReader], None]) -> bool:
        cursor = self._cursor
        start = self._cursor.at
        if start < self._tried.get(kind, 0):  # Reading the same text again would be quadratic.
            return False
        cursor.repairs = []
        reader = CallReader(cursor)
        read(reader)
        if self._live and reader.too_deep and reader.written_calls:
            self.parsed.over = True
        elif self._live and (reader.open_ended or self._may_go_on(reader)):
            self.parsed.check_for_loop(reader.written_calls)
            self.in_call = bool(reader.written_calls)
            self.open_calls = [*reader.written_calls, *filter(None, [reader.unfinished])]
            raise _Undecided
        end = cursor.at
        cursor.at = start
        if reader.is_data:
            self._prose(end)
        elif not reader.written_calls or self._is_example(reader):
            self._tried[kind] = end
            return False
        elif self.parsed.may_be_made_up:
            self.parsed.made_up()
        else:
            self.parsed.add_calls(reader.written_calls, cursor.text[start:end], cursor.repairs)
            self.parsed.over |= reader.too_deep
            cursor.at = end
        return True

    def _may_go_on(self, reader: CallReader) -> bool:
        rest = SPACE.match(self._cursor.text, self._cursor.at)
        at_end = rest is not None and rest.end() == len(self._cursor.text)
        return at_end and bool(reader.written_calls or reader.is_data)

    def _is_example(self, reader: CallReader) -> bool:
        """Whether an unfinished call is an example: its fence closes, and only prose follows."""
        cursor = self._cursor
        if not (self.parsed.fence and reader.open_ended and reader.written_calls[-1].fault):
            return False
        after = self._after_fence()
        if cursor.truncated or after is None or WRAPPERS.opener.search(cursor.text, after):
            return False
        return bool(cursor.text[after:].strip())

    def _after_fence(self) -> int | None:
        closers = _FENCE_END.finditer(self._cursor.text, self._cursor.at)
        return next((it.end() for it in closers if it[1].startswith(self.parsed.fence)), None)

    def _read_ticks(self, marker: re.Match[str]) -> bool:
        cursor = self._cursor
        parsed = self.parsed
        ticks = marker[0]
        text = cursor.text
        fence = parsed.fence
        if fence:
            cut = parsed.fence_has_calls and marker.end() == len(text)
            if not (parsed.starts_line and (ticks.startswith(fence) or cut)):
                return False
            self._show(parsed.close_fence(ticks))
            cursor.at = marker.end()
            return True
        may_open = len(ticks) >= 3 and (ticks[0] == "`" or parsed.starts_line)
        if may_open and (info := _FENCE_INFO.match(text, marker.end())):
            if self._live and info.end() == len(text) and not text.endswith("\n"):
                raise _Undecided
            if parsed.starts_line or info[0].rstrip("\r\n") == info[1]:
                parsed.open_fence(ticks, info[1], text[cursor.at : info.end()])
                cursor.at = info.end()
                return True
        if ticks[0] != "`" or len(ticks) > 3:
            return False
        # Only code that starts like a call may span lines: a stray tick must not hide a real one.
        for closer in _INLINE_END[text.startswith(("<", "{", "["), marker.end())].finditer(
            text, marker.end()
        ):
            if closer[0][0] == "\n":
                return False
            if closer[0] == ticks and not (self._live and closer.end() == len(text)):
                self._prose(closer.end())
                return True
        if self._live:
            raise _Undecided
        return False

    def _read_made_up(self, marker: re.Match[str]) -> bool:
        cursor = self._cursor
        parsed = self.parsed
        if marker[0] == chat_tokens.OBSERVATION and not parsed.starts_line:
            return False
        if parsed.fence and not parsed.has_firm_calls:
            if not parsed.fence_has_calls:
                return False
            if self._live:
                raise _Undecided
            if (after := self._after_fence()) and cursor.text[after:].strip():
                return False
        if not parsed.has_calls and cursor.sees(_TURN_END):  # A leaked end token is no result.
            if self._live:
                raise _Undecided
            parsed.over = True
        elif not parsed.has_calls and self._may_be_prose(marker):
            parsed.may_be_made_up = True
            return False
        else:
            parsed.made_up()
        return True

    def _may_be_prose(self, marker: re.Match[str]) -> bool:
        """A report may have an observation, and a sentence may go on after a token it mentions."""
        if marker[0] == chat_tokens.OBSERVATION:
            return True
        after = self._cursor.text[marker.end() : marker.end() + 3].removeprefix(">")
        if self._live and len(after) < 2:
            raise _Undecided
        return not self.parsed.starts_line and bool(_AFTER_MENTION.match(after))

    def _prose_to_end(self, end: int) -> None:
        cursor = self._cursor
        if cursor.truncated and not self._live:
            stump = _OPENER_STUMP.search(cursor.text, max(cursor.at, end - _LOOKBACK))
            if stump and (len(stump[0]) > 1 or self.parsed.has_calls):
                self._prose(stump.start())
                self.parsed.add_calls([WrittenCall(fault=str(CutOff()))], stump[0], [])
                cursor.at = end
        self._prose(end)

    def _prose(self, end: int) -> None:
        cursor = self._cursor
        self._show(self.parsed.add_prose(cursor.text[cursor.at : end]))
        cursor.at = end

    def _show(self, text: str) -> None:
        if self._live and text:
            self.shown.append(Chunk(text))
