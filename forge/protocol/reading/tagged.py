"""Reading a call whose arguments follow its name, as tags in any notation or as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from forge._support.regexes import regex
from forge.protocol.reading.cursor import NAME, Cursor, CutOff, Unreadable, WrittenCall
from forge.protocol.reading.elements import (
    ARGUMENT_LISTS,
    BOUNDARY,
    GAP,
    NEXT_CALL,
    STUMP,
    OpenCall,
    Opener,
    opener_at,
    read_value,
)
from forge.protocol.reading.literals import read_literal

_FIELD = regex(
    r"<(?P<tag>tool_name|name|server_name)>(?P<cdata>\s*+<!\[CDATA\[)?"
    r"(?P<value>[^<>{\]]{0,300}+)(?(cdata)\]\]>\s*+)"
    rf"(?:</(?:\w+_)?name>|</tool>(?=\s*+<(?:{ARGUMENT_LISTS})>)|(?=[<{{]))"
)
_LIST_START = regex(rf"<(?P<tag>{ARGUMENT_LISTS})\s*(?P<empty>/?)>")
_LIST_END = regex(rf"</(?:{ARGUMENT_LISTS})>")
_JSON_START = regex(r"(?:(?P<fence>```\w*)|(?P<cdata><!\[CDATA\[))?\s*+(?=\{)")
_JSON_END = {"fence": regex(r"\s*```"), "cdata": regex(r"\s*\]\]>")}
_CLOSER_STUMP = regex(r"(?:</[\w:｜]*)?\Z")
_HEAD_STUMP = regex(r"[\w`\[\]]{1,20}\s*\Z")
_LIST_REOPENED = regex(r"<arguments>(?=\s*+</tool)")
_PREFIXED = regex(rf"functions\.({NAME})")


def read_tagged(cursor: Cursor, head: re.Match[str]) -> Iterator[WrittenCall]:
    """The name is in the `head`, or else in a <tool_name> element."""
    call = _TaggedCall(cursor, head.groupdict().get("name") or "")
    call.listed = call.complete = bool(head.groupdict().get("empty"))
    try:
        while cursor.take(GAP) and call.read_part():
            pass
        call.close()
    except CutOff as cut:
        unfinished = cut.so_far if isinstance(cut.so_far, dict) else {}
        cut.so_far = WrittenCall(call.name, call.arguments() | unfinished, call.server_name)
        raise
    if not call.name:
        raise Unreadable("it has no tool_name")
    if call.irregular and not head[0]:  # Any other head is listed as a dialect already.
        cursor.repair("arguments not written as <arguments><name>value</name></arguments>")
    # A head such as <invoke name="f"> is closed by a tag that also serves as a wrapper's.
    closer = cursor.sees(cursor.wrappers.closer) if "=" in head[0] else None
    xml = cursor.text[head.start() : closer.end() if closer else cursor.at] if call.values else ""
    yield WrittenCall(call.name, call.arguments(), call.server_name, xml=xml)


def tool_name(cursor: Cursor, written: str) -> str:
    """Models trained on OpenAI's format put tools in a `functions` namespace."""
    prefixed = _PREFIXED.fullmatch(written)
    return prefixed[1] if prefixed and not cursor.catalog.find(written) else written


class _TaggedCall:
    """`listed` once the argument list has opened, and `complete` once it has closed."""

    def __init__(self, cursor: Cursor, name: str) -> None:
        self.name = tool_name(cursor, name)
        self.server_name: str | None = None
        self.values: dict[str, list[str]] = {}
        self.listed = self.complete = self.irregular = False
        self._named = not name  # By an element, which shows that the name is whole.
        self._cursor = cursor
        self._json: dict[str, Any] | None = None

    def arguments(self) -> dict[str, Any]:
        tagged = {name: one[0] if len(one) == 1 else one for name, one in self.values.items()}
        return {**(self._json or {}), **tagged}

    def read_part(self) -> bool:
        cursor = self._cursor
        declared = cursor.parameters(self.name, self.server_name)
        awaited = {name for name in declared if name not in self.values}
        if (field := cursor.sees(_FIELD)) and not (self.name and field["tag"] in awaited):
            if field["tag"] == "server_name":
                self.server_name = self._take_field(field)
                return True
            if not self.name and (self.complete or not self.listed or field["tag"] != "name"):
                self.name = tool_name(cursor, self._take_field(field))
                return True
            if field["tag"] == "tool_name" and self.complete:
                return False
        start = None if self.listed or self.values else cursor.sees(_LIST_START)
        if start and (start["tag"] == "arguments" or start["tag"] not in declared):
            self.listed = True
            self.complete = bool(start["empty"])
            cursor.at = start.end()
        elif cursor.take(_LIST_END):
            self.complete = True
        elif self.listed and cursor.take(_LIST_REOPENED):
            cursor.repair("missing </arguments>")
            self.complete = True
        elif not (self.values or self.complete) and (json_start := cursor.take(_JSON_START)):
            self._json = read_literal(cursor)
            self.complete = True
            if json_start.lastgroup:
                cursor.take(_JSON_END[json_start.lastgroup])
        elif (opener := opener_at(cursor.text, cursor.at)) and self._is_parameter(opener):
            if self.complete or not self.listed or opener.notation != "element":
                self.irregular = True
            value = read_value(cursor, opener, OpenCall(self.name, awaited))
            self.values.setdefault(opener.name, []).append(value)
        else:
            return False
        return True

    def close(self) -> None:
        """Check that the call ended, rather than stopped."""
        cursor = self._cursor
        own = f"</{self.name}>"
        if cursor.text.startswith(own, cursor.at):
            cursor.at += len(own)
        elif cursor.sees(cursor.wrappers.closer):
            if self.listed and not self.complete:
                cursor.repair("missing </arguments>")
        elif self.complete and (self.name or not cursor.sees(STUMP)):
            pass
        elif self._may_be_whole() and not cursor.truncated and cursor.take(_CLOSER_STUMP):
            cursor.repair("missing closing tags")
        elif cursor.sees(STUMP) or cursor.sees(_HEAD_STUMP):
            raise CutOff
        elif self._is_over():
            cursor.repair("missing closing tags")
        else:
            raise cursor.unexpected("an argument such as <name>value</name>")

    def _take_field(self, field: re.Match[str]) -> str:
        if not field[0].endswith("name>"):
            self._cursor.repair(f"missing </{field['tag']}>")
        self._cursor.at = field.end()
        return field["value"].strip()

    def _may_be_whole(self) -> bool:
        if self.values:
            return True
        cursor = self._cursor
        tool = (self.name, self.server_name)
        return self._named and bool(cursor.catalog.find(*tool)) and not cursor.parameters(*tool)

    def _is_over(self) -> bool:
        return any(map(self._cursor.sees, (BOUNDARY, NEXT_CALL, self._cursor.wrappers.opener)))

    def _is_parameter(self, opener: Opener) -> bool:
        cursor = self._cursor
        if opener.name in cursor.parameters(self.name, self.server_name):
            return True
        return not (self.complete or self._is_over())
