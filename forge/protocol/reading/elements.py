"""Values between tags. Models do not escape them, so a tag closes one only if structure follows."""

from __future__ import annotations

import re
from collections.abc import Container
from enum import Enum, auto

from attrs import frozen

from forge._support.regexes import regex
from forge.protocol.chat_tokens import MADE_UP
from forge.protocol.reading.cursor import NAME, SPACE, Cursor, CutOff, Markup, Unreadable

CDATA_START = "<![CDATA["
CDATA_END = "]]>"
PREFIX = r"(?:\w{1,20}:|｜DSML｜)?"
ARGUMENT_LISTS = "arguments|parameters|args|params"

GAP = regex(r"(?:[\s,]++|<!--[^<>]{0,500}-->)*+")
STUMP = regex(r"(?:<[^<>\n]{0,200}+)?\Z")
BOUNDARY = regex(rf"{MADE_UP}|```\s*\Z")
NEXT_CALL = regex(rf"<function=|<{PREFIX}invoke\s+name")

_OPENERS = {
    "qwen": regex(rf"""<parameter\s*=\s*["']?(?P<name>{NAME})["']?\s*(?:>|=|(?<=\n))"""),
    "attribute": regex(
        rf"""<{PREFIX}(?:parameter|param|argument|arg)\s+name\s*=\s*["']?(?P<name>[^"'<>]{{1,200}}+)"""
        r"[^<>]{0,200}?(?P<empty>/?)>"
    ),
    "glm": regex(
        rf"(?:<arg_key>\s*+|(?={NAME}</arg_key>))(?P<name>[^<>\s]{{1,200}}+)\s*+"
        r"(?:(?:</arg_key>\s*+)*+(?:<arg_value>)++|(?:</arg_key>)++)"
    ),
    "element": regex(rf"<(?P<name>{NAME})(?:\s[^<>]{{0,200}}?)?(?P<empty>/?)>"),
}
_TAG = regex(rf"<(/?){PREFIX}({NAME})")
_TAG_END = regex(r"(?:=\w{1,128}+)?\s*>")
_LIST_END = regex(rf"</(?:{ARGUMENT_LISTS})>")
_GENERIC_END = regex(r"</(?:parameter|arg_value|arg_key)>\s*+\Z")
_CALL_TAGS = frozenset({"tool", "tool_call", "function", "invoke", "use_mcp_tool"})
_CALL_BODY = regex(r"=|\s+name=|>\s*+(?:[{<]|[\w.-]++\s*+<arg_key>)")
_QUOTED = regex(r"""["'\\]|`(?!``)""")
_TEXT_BETWEEN_SECTIONS = regex(r"(?>.*?\]\]>)[^<]++<!\[CDATA\[", re.DOTALL)
_CDATA = regex(r"\s*+<!\[CDATA\[")
_MARKUP_STUMP = regex(r"(?:<[^<>\s]{0,40}+|&#?\w{0,8}+|\A\s++(?:<!?[\[A-Z]{0,6})?)\Z")
_CDATA_STUMP = regex(r"(?:\]\]>\s*+(?:<[^<>]{0,40}+)?|\]\]?)\Z")


@frozen
class Opener:
    """The opening tag of a parameter, in one of the `_OPENERS` notations."""

    name: str
    notation: str
    tag: str
    end: int
    empty: bool


def opener_at(text: str, at: int) -> Opener | None:
    for notation, pattern in _OPENERS.items():
        if found := pattern.match(text, at):
            written = _TAG.match(text, at)
            tag = "arg_value" if notation == "glm" or not written else written[2]
            empty = bool(found.groupdict().get("empty"))
            return Opener(found["name"], notation, tag, found.end(), empty)
    return None


class _AfterClosingTag(Enum):
    """What comes after a closing tag."""

    CALL_END = auto()
    EDGE = auto()
    SIBLING = auto()
    OTHER_TAG = auto()
    TEXT = auto()


@frozen
class OpenCall:
    """`awaited` holds the declared parameters that have not been read yet."""

    tool: str = ""
    awaited: Container[str] = ()


def read_value(cursor: Cursor, opener: Opener, around: OpenCall) -> str:
    """The value after `opener`: a plain string if it is CDATA, otherwise `Markup`."""
    if opener.empty:
        cursor.at = opener.end
        return Markup()
    try:
        end, cursor.at = _find_end(cursor, opener, around)
    except CutOff as cut:
        cut.so_far = {opener.name: _content_so_far(cursor.text[opener.end :])}
        raise
    return _content(cursor.text[opener.end : end], opener.notation == "qwen")


def children(text: str) -> list[tuple[str, str]] | None:
    """The names and values of the elements, if the text is nothing but elements."""
    cursor = Cursor(text)
    found = []
    while cursor.take(GAP) and not cursor.at_end():
        if not (opener := opener_at(text, cursor.at)):
            return None
        try:
            found.append((opener.name, read_value(cursor, opener, OpenCall())))
        except Unreadable:
            return None
    return found or None


def _content(raw: str, drop_both: bool) -> str:
    stripped = raw.strip()
    if stripped.startswith(CDATA_START) and stripped.endswith(CDATA_END):
        sections = stripped[len(CDATA_START) : -len(CDATA_END)].split(CDATA_END + CDATA_START)
        if not any(map(_TEXT_BETWEEN_SECTIONS.match, sections)):
            return "".join(sections)
    raw = raw[2:] if raw.startswith("\r\n") else raw.removeprefix("\n")
    trimmed = raw[:-2] if raw.endswith("\r\n") else raw.removesuffix("\n")
    return Markup(trimmed if drop_both or "\n" not in trimmed else raw)


def _content_so_far(raw: str) -> str:
    """An unfinished value, without what may be the start of its end, or half of an entity."""
    if not _CDATA.match(raw):
        return _content(_MARKUP_STUMP.sub("", raw), drop_both=True)
    return _content(_CDATA_STUMP.sub("", raw, count=1) + CDATA_END, drop_both=True)


def _find_end(cursor: Cursor, opener: Opener, around: OpenCall) -> tuple[int, int]:
    """Where the value ends, and where its closing tag does.

    `depth` counts open tags like the value's own, and `quoted` the calls that it is quoting. A
    doubtful end is kept as the `fallback`, for when the call ends without a better one.
    """
    text = cursor.text
    own = (opener.tag, opener.name)
    start = _after_cdata(cursor, opener.end)
    depth = quoted = namesakes = 0
    fallback: tuple[int, int] | None = None
    sibling: int | None = None
    for tag in _TAG.finditer(text, start):
        closing, name = tag.groups()
        at = tag.start()
        if name == opener.name != opener.tag and (namesakes or not closing):
            namesakes += -1 if closing else 1  # In <parameter=a>, <a>x</a> is content.
        elif closing and name in own and (closer := _TAG_END.match(text, tag.end())):
            span = (at, closer.end())
            after = _next(cursor, closer.end(), opener, around)
            if after is _AfterClosingTag.CALL_END and not (depth and quoted):
                return span
            if not depth and after is not _AfterClosingTag.TEXT:
                if after is not _AfterClosingTag.OTHER_TAG or opener.name not in around.awaited:
                    return span
                fallback = fallback or span
            elif after is _AfterClosingTag.SIBLING and not quoted:
                fallback = fallback or span
            elif not depth and start > opener.end and not text[start:at][:80].strip():
                return span
            depth -= bool(depth and name == opener.tag)
        elif not closing and (name == opener.tag or name in around.awaited or name == "arg_key"):
            inner = opener_at(text, at)
            if inner and inner.name != opener.name and inner.name in around.awaited and not quoted:
                if inner.notation == opener.notation != "element" and text[at - 1] not in "\"'` ":
                    cursor.repair("missing closing tag of a value")
                    return at, at
                sibling = sibling or at
            depth += name == opener.tag and not (inner and inner.empty)
        elif name in _CALL_TAGS or name == around.tool:
            if not closing:
                if _CALL_BODY.match(text, tag.end()):
                    if fallback:
                        return fallback
                    quoted += 1
            elif quoted:
                quoted -= 1
            elif end := _call_end(cursor, at, around):
                if fallback:
                    return fallback
                if _is_boundary(cursor, end):
                    return _unclosed(cursor, opener, sibling, at)
    if fallback and not cursor.truncated:
        return fallback
    cursor.at = len(text)
    raise CutOff


def _after_cdata(cursor: Cursor, at: int) -> int:
    while section := _CDATA.match(cursor.text, at):
        at = cursor.text.find(CDATA_END, section.end())
        if at < 0:
            cursor.at = len(cursor.text)
            raise CutOff
        at += len(CDATA_END)
    return at


def _next(cursor: Cursor, at: int, opener: Opener, around: OpenCall) -> _AfterClosingTag:
    text = cursor.text
    at = _skip(GAP, text, at)
    if list_end := _LIST_END.match(text, at):
        at = _skip(SPACE, text, list_end.end())
        if _call_end(cursor, at, around):
            return _AfterClosingTag.CALL_END
        quoted = _QUOTED.match(text, list_end.end()) or cursor.wrappers.closer.match(text, at)
        return _AfterClosingTag.TEXT if quoted else _AfterClosingTag.EDGE
    if _call_end(cursor, at, around):
        return _AfterClosingTag.CALL_END
    if opener.notation != "element" and NEXT_CALL.match(text, at):
        return _AfterClosingTag.EDGE
    following = opener_at(text, at)
    if following and following.name == opener.name:
        return _AfterClosingTag.EDGE
    if following and (
        following.name in around.awaited or following.notation == opener.notation != "element"
    ):
        return _AfterClosingTag.SIBLING
    if STUMP.match(text, at) or BOUNDARY.match(text, at) or cursor.wrappers.opener.match(text, at):
        return _AfterClosingTag.EDGE
    return _AfterClosingTag.OTHER_TAG if following else _AfterClosingTag.TEXT


def _call_end(cursor: Cursor, at: int, around: OpenCall) -> int | None:
    """The end of the call's closing tags, if they are here and are not a quotation."""
    text = cursor.text
    own = f"</{around.tool}>"
    end = None
    for _ in range(4):
        if closer := cursor.wrappers.closer.match(text, at):
            end = closer.end()
        elif around.tool and text.startswith(own, at):
            end = at + len(own)
        else:
            break
        at = _skip(SPACE, text, end)
    return None if end is None or _QUOTED.match(text, end) else end


def _is_boundary(cursor: Cursor, at: int) -> bool:
    text = cursor.text
    at = _skip(SPACE, text, at)
    if at == len(text):
        return not cursor.truncated
    return bool(BOUNDARY.match(text, at) or cursor.wrappers.opener.match(text, at))


def _unclosed(cursor: Cursor, opener: Opener, sibling: int | None, end: int) -> tuple[int, int]:
    """The call has ended with the value still open. Close it only where no content is in doubt."""
    value = cursor.text[opener.end : sibling or end]
    listed = value.rstrip().endswith("</arguments>")
    if listed:
        value = value[: value.rindex("</arguments>")]
    if generic := _GENERIC_END.search(value):
        value = value[: generic.start()]
        listed = True
    if "</" in value or not (listed or sibling or opener.notation != "element"):
        cursor.at = end
        raise Unreadable(f"{opener.name} is not closed by </{opener.tag}>")
    cursor.repair("missing closing tag of a value")
    end = opener.end + len(value)
    return end, opener.end + generic.end() if generic else end


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at
