"""Deciding whether calls begin at a place, and reading them with the dialect that fits."""

from __future__ import annotations

import re

from attrs import evolve

from forge._support.regexes import regex
from forge.protocol.chat_tokens import REASONING_END
from forge.protocol.reading.cursor import NAME, Cursor, CutOff, TooDeep, Unreadable, WrittenCall
from forge.protocol.reading.dialects import (
    DIALECTS,
    JSON,
    MISTRAL,
    NAME_AS_TAG,
    PYTHONIC,
    WRAPPERS,
    XML,
    Dialect,
)
from forge.protocol.reading.elements import BOUNDARY, STUMP
from forge.protocol.reading.literals import INNER_QUOTES
from forge.protocol.reading.objects import NotACall
from forge.protocol.reading.pythonic import CALL

_BEFORE = regex(r"(?:\s++|<!--[^<>]{0,500}-->)*+")
_BETWEEN = regex(r"[\s;,]*+")
_FENCE_START = regex(r"```\w*\s*+")
_FENCE_END = regex(r"\s*+(?:```|``?\Z)")
_CLOSERS = regex(rf"(?:\s*+(?:{WRAPPERS.closer.pattern}|</arguments>))++")
_CLOSER_STUMP = regex(r"\s*+(?:<(?:/[\w:｜]*|[|｜][\w▁]*[|｜]?)?)\Z")
_HEAD_STUMP = regex(r"(?:[^\s<]{0,200}+\s*+)(?:<[^<>\n]{0,200}+)?\Z")
_CALL_LIKE = regex(r"[<{]|\[\s*\{")
_STRUCTURE = regex(r"[<{\[(]")
_SENTENCE = regex(r" [a-z]{1,20} [a-z]{1,20}[ .,:]")
_LAST_OPENER = regex(rf"\s*+(?:{WRAPPERS.opener.pattern})\s*+\Z")
_RECOVERY = regex(
    rf"(?P<opens>{WRAPPERS.opener.pattern})|{WRAPPERS.closer.pattern}"
    rf"|(?P<reasoning>\n(?:{REASONING_END}))"
)
_NAMED = regex(rf"""(?:name|tool|function|action)["']?\s*[:>]\s*["']?({NAME})""")
_KEYWORD_CALL = regex(rf"\s*{NAME}\s*=")
_WHOLE = regex(rf"\s*+(?:\Z|{BOUNDARY.pattern})")


class CallReader:
    """One try at reading calls. With no `written_calls` afterwards, the text was prose.

    `open_ended` means that it ran into the end of the text, so more text could change it.
    `is_data` means that it found sound JSON, in which nothing is a call.
    `unfinished` is as much as there is of a call that was cut off.
    """

    def __init__(self, cursor: Cursor) -> None:
        self.written_calls: list[WrittenCall] = []
        self.open_ended = self.too_deep = self.is_data = False
        self.unfinished: WrittenCall | None = None
        self._cursor = cursor
        self._fault: Unreadable | None = None

    def wrapped(self, starts_line: bool) -> None:
        """Read from a wrapper's opening token. In mid-sentence it may be only a mention."""
        cursor = self._cursor
        opener = cursor.sees(WRAPPERS.opener)
        while cursor.take(WRAPPERS.opener):
            cursor.take(_BEFORE)
        fenced = cursor.take(_FENCE_START)
        body = cursor.at
        wrapper = opener[0] if opener else ""
        if self._read_any():
            while not self._fault and self._read_another():
                pass
        else:
            stump = cursor.sees(_HEAD_STUMP)
            self._fail(CutOff() if stump else cursor.unexpected("a tool's name and arguments"))
        meant = starts_line or _CALL_LIKE.match(cursor.text, body) or not wrapper[1:-1].isalpha()
        if wrapper == "<tools>" or not meant or cursor.text.startswith("`", body):
            self._keep_if_known(body, cut_counts=cursor.truncated and wrapper != "<tools>")
        elif not starts_line and not self.written_calls and not self._is_under_way(body):
            self._fault = None
        if opener:
            self._drop_if_mentioned(opener.end())
        if fenced and not self._fault:
            cursor.take(_FENCE_END)
        closed = self._end()
        if self.written_calls and wrapper == "<tool>" and "</tool>" not in closed:
            cursor.repair("missing </tool>")
            self.written_calls[-1] = evolve(
                self.written_calls[-1], xml=""
            )  # So it is not well-formed.
        if wrapper != "<tool>":
            cursor.repair(f"{wrapper} as the wrapper")

    def alone(self, dialect: Dialect, starts_line: bool, trusted: bool = False) -> None:
        """Read a call with no wrapper. A `trusted` one may name an unknown tool."""
        cursor = self._cursor
        start = self._cursor.at
        head = cursor.sees(dialect.head)
        if head is None:
            if cursor.sees(STUMP) or cursor.sees(_HEAD_STUMP):
                self.open_ended = True
                if dialect.unmistakable and (starts_line or cursor.truncated):
                    self._fail(CutOff())
                    self._end()
            return
        if dialect is NAME_AS_TAG and not cursor.catalog.find(head["name"]):
            return
        self._read(dialect, head)
        while (
            dialect is JSON and self.written_calls and not self._fault and self._read_another(JSON)
        ):
            pass
        if isinstance(self._fault, NotACall) and not self.written_calls:
            # A string whose end was guessed may have run on into a real call.
            self.is_data = INNER_QUOTES not in cursor.repairs
            self._fault = None
        elif not (trusted or (dialect.unmistakable and starts_line)):
            named = head.groupdict().get("name", "").removeprefix("functions.")
            self._keep_if_known(start, named)
            if not (starts_line or self.written_calls or self._is_under_way(head.end())):
                self._fault = None
        self._drop_if_mentioned(head.end())
        if not trusted:
            cursor.repair("no <tool> wrapper")
        self._end()

    def pythonic(self, fenced: bool) -> None:
        """Read calls that are the whole reply, or the whole of a tool_code fence."""
        cursor = self._cursor
        first = cursor.sees(PYTHONIC.head) and CALL.search(cursor.text, cursor.at, cursor.at + 300)
        if not first:
            return
        listed = cursor.text.startswith("[", cursor.at)
        if not (fenced or listed or cursor.catalog.find(first["name"])):
            return
        while not self._fault and self._read_another(PYTHONIC):
            pass
        names = [first["name"], *(written.name for written in self.written_calls)]
        if self._fault:
            meant = self.open_ended or _KEYWORD_CALL.match(cursor.text, first.end())
            whole = meant and (self.open_ended or cursor.text.rstrip("`\n ").endswith((")", "]")))
        else:
            whole = bool((fenced and cursor.sees(_FENCE_END)) or cursor.sees(_WHOLE))
        if not whole or not (
            any(map(cursor.catalog.find, names)) or (fenced and self.written_calls)
        ):
            self.written_calls = []
            self._fault = None
        self._end()

    def _read_any(self, only: Dialect | None = None) -> re.Match[str] | None:
        for dialect in (only,) if only else DIALECTS:
            if head := self._cursor.sees(dialect.head):
                self._read(dialect, head)
                return head
        return None

    def _read_another(self, only: Dialect | None = None) -> bool:
        """Read a further call in the same wrapper, if there is one."""
        cursor = self._cursor
        before = self._cursor.at
        count = len(self.written_calls)
        cursor.take(_BETWEEN)
        tag = cursor.sees(NAME_AS_TAG.head) or cursor.sees(MISTRAL.head)  # Prose can match these.
        foreign = tag and not cursor.sees(XML.head) and not cursor.catalog.find(tag["name"])
        if not foreign and not cursor.sees(BOUNDARY) and (head := self._read_any(only)):
            is_prose = isinstance(self._fault, NotACall) or _SENTENCE.match(cursor.text, head.end())
            if len(self.written_calls) > count or not is_prose:
                return True
            self._fault = None
        cursor.at = before
        return False

    def _read(self, dialect: Dialect, head: re.Match[str]) -> None:
        cursor = self._cursor
        cursor.at = head.end()
        if dialect not in (XML, JSON):
            cursor.repair(f"{dialect.name} dialect")
        try:
            for written in dialect.read(cursor, head):
                self.written_calls.append(written)
        except Unreadable as fault:
            self._fail(fault)
        except RecursionError:
            self._fail(TooDeep(cursor.max_depth))

    def _fail(self, fault: Unreadable) -> None:
        self._fault = fault
        self.too_deep = isinstance(fault, TooDeep)
        if isinstance(fault, CutOff):
            self.open_ended = True
            self.unfinished = fault.so_far if isinstance(fault.so_far, WrittenCall) else None
            self._cursor.at = len(self._cursor.text)

    def _keep_if_known(self, start: int, named: str = "", cut_counts: bool = False) -> None:
        cursor = self._cursor
        names = [named, *(written.name for written in self.written_calls)]
        if self._fault:
            end = min(cursor.at, start + 500)
            other = WRAPPERS.opener.search(cursor.text, start + 1, end)
            names += _NAMED.findall(cursor.text, start, other.start() if other else end)
        if not any(map(cursor.catalog.find, names)) and not (cut_counts and self.open_ended):
            self.written_calls = []
            self._fault = None

    def _drop_if_mentioned(self, tag_end: int) -> None:
        """A sentence may begin with a tag too."""
        if not self.written_calls and _SENTENCE.match(self._cursor.text, tag_end):
            self._fault = None

    def _is_under_way(self, body: int) -> bool:
        """Whether a faulty call in mid-sentence got far enough to be more than a mention."""
        cursor = self._cursor
        if self.open_ended:
            return cursor.truncated or bool(_STRUCTURE.search(cursor.text, body, body + 80))
        return cursor.at > body + 1 and not WRAPPERS.closer.match(cursor.text, body)

    def _end(self) -> str:
        """Step past the closing tokens, and give them."""
        cursor = self._cursor
        if self._fault:
            self.written_calls.append(WrittenCall(fault=str(self._fault)))
            self._skip_faulty()
        if not self.written_calls:
            return ""
        closed = cursor.take(_CLOSERS)
        if not closed and not cursor.truncated:
            cursor.take(_LAST_OPENER)  # A closing tag without its slash.
        if cursor.take(_CLOSER_STUMP):
            self.open_ended = True
        return closed[0] if closed else ""

    def _skip_faulty(self) -> None:
        """Skip to the wrapper's end, so that a call quoted in a faulty one does not run."""
        cursor = self._cursor
        depth = 1
        for token in _RECOVERY.finditer(cursor.text, cursor.at):
            depth += 1 if token["opens"] else -1
            if token["reasoning"] or not depth:
                cursor.at = token.start()
                return
        self.open_ended = True
        cursor.at = len(cursor.text)
