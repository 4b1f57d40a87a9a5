"""One reader for JSON, loose JSON and Python literals. It never completes what was cut off.

Strings are read as models write them: JSON's, Python's and Gemma's, escaped well or badly.
"""

from __future__ import annotations

import json
import re
from typing import Any

from attrs import evolve

from forge._support.regexes import regex
from forge.protocol.reading.cursor import Cursor, CutOff, TooDeep, Unreadable, Word

GAP = regex(r"\s*+(?:(?://[^\n]*+|#[^\n]*+|/\*.*?(?:\*/|\Z))\s*+)*+", re.DOTALL)
_WORD = regex(r"[-+]?(?:\.?\d[\w.+-]*|(?:true|false|null|none|nan|infinity)\b)", re.IGNORECASE)
_BARE_KEY = regex(r"[\w$.-]+")
_COLON = regex(r"[:=]")
_CUT_OFF_NAME = regex(r"[-+\w/<|\"]{0,12}\Z")
_CLOSERS = {"{": "}", "[": "]", "(": ")"}
QUOTE = regex(r"""(?P<raw>r?)(?P<mark>"{3}|'{3}|["'])|(?P<token><\|"\|>|<escape>|“)""")
INNER_QUOTES = "unescaped quotes in a string"

_BODY = {
    '"': regex(r'[^"\\]*+(?:\\.[^"\\]*+)*+', re.DOTALL),
    "'": regex(r"[^'\\]*+(?:\\.[^'\\]*+)*+", re.DOTALL),
}
_WHOLE_ESCAPES = {
    mark: regex(rf"(?:[^{mark}\\]++|\\(?!u\w{{0,3}}\Z).)*+", re.DOTALL) for mark in _BODY
}
_TOKEN_STUMP = regex(r'(?:<(?:\|"?\|?>?|\w{0,6}>?)|”)\s*+\Z')
_NOTHING_MORE = regex(r"\s*+\Z")
_KEY = r"""(?:"(?:[^"\\]|\\.){0,1000}+"|'[^'\n]{0,200}+'|[\w$-]{1,200}+)\s*+"""
_COMMENT = r"(?://|/\*|\#\s)"
# What may follow a string, by the bracket that will close its container.
_FOLLOWS = {
    "}": regex(
        rf"\s*+(?:,\s*+(?:{_KEY}:|\}}|</|{_COMMENT})|\Z|</)|\s++(?:{_COMMENT}|(?=\"){_KEY}:)"
    ),
    "]": regex(r"""\s*+(?:,\s*+(?:[-"'\[\]{(\d/#<]|true|false|null|True|False|None)|\Z)"""),
    ")": regex(r"""\s*+(?:,\s*+(?:\w{1,200}+\s*+=|[-"'\[{()\d#]|True|False|None)|\Z)"""),
}
_CLOSES = regex(r"(?:\s*+[}\])]){1,64}+(?:\s*+(?:[,;<`\[{]|\Z)|[.:!?]?(?:\s|\Z))")
_CALL_ENDS = regex(r"(?:\s*+[}\])]){1,64}+\s*+(?:</(?:tool|function)\w*>|\Z)")
_JOINED = regex(r"""\s*+\+\s*+["']|\s\+\s\w|\.(?:format|join)\(""")
_NEXT = regex(r"""\s++["']\w""")
_STRAY_CLOSER = regex(r"</(?:tool|tool_call)>\s*+\Z")
_ESCAPE = regex(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U000[0-9a-fA-F]{5}|.)", re.DOTALL)
_PATH_OR_ESCAPE = regex(
    rf"(?<![\w.:-])[\w.-]++:?(?:\\[\w.$-]++)++|(?P<escape>{_ESCAPE.pattern})", re.DOTALL
)
_PATH = regex(r"(?:[A-Za-z]:|\.{1,2})\\|.*\.\w{1,5}\Z")
_NO_ESCAPE = regex(r"\\(?![ntr]|u[0-9a-fA-F]{4})")
_MEANING = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'"}
_WINDOWS_PATH = regex(r"(?:[A-Za-z]:|\.{1,2})\\[^\\]")


def read_literal(cursor: Cursor, depth: int = 0, closer: str = "", python: bool = False) -> Any:
    """The value at the cursor, with numbers and keywords left as `Word`s."""
    if word := cursor.take(_WORD):
        if closer and cursor.at_end():  # A number may have more digits to come.
            raise CutOff
        return Word(word[0])
    if quote := cursor.sees(QUOTE):
        return read_string(cursor, quote, closer, python)
    closer = _CLOSERS.get(cursor.text[cursor.at : cursor.at + 1], "")
    if not closer:
        raise _failure(cursor, "a JSON value")
    if depth >= cursor.max_depth:
        raise TooDeep(cursor.max_depth)
    cursor.at += 1
    if closer == "}":
        return read_members(cursor, {}, depth + 1, python)
    items: list[Any] = []
    try:
        while has_more(cursor, closer, first=not items):
            items.append(read_literal(cursor, depth + 1, closer, python))
    except CutOff as cut:
        cut.so_far = items if cut.so_far is None else [*items, cut.so_far]
        raise
    return items


def read_members(
    cursor: Cursor, members: dict[str, Any], depth: int, python: bool = False
) -> dict[str, Any]:
    """Fill `members` from just after a brace, so that a caller sees how far a faulty object got."""
    key = None
    try:
        while has_more(cursor, "}", first=not members):
            key = _read_key(cursor, python)
            members[key] = read_literal(cursor, depth, "}", python)
            key = None
    except CutOff as cut:
        cut.add_to(members, key)
        raise
    return members


def _read_key(cursor: Cursor, python: bool) -> str:
    if quote := cursor.sees(QUOTE):
        key = read_string(cursor, quote, "", python)
    elif bare := cursor.take(_BARE_KEY):
        key = bare[0]
        cursor.repair("unquoted keys")
    else:
        raise _failure(cursor, "a key")
    _skip_gap(cursor)
    if not cursor.take(_COLON):
        raise _failure(cursor, "a colon")
    _skip_gap(cursor)
    return key


def has_more(cursor: Cursor, closer: str, first: bool) -> bool:
    """Step to a container's next item, or past its end."""
    _skip_gap(cursor)
    comma = not first and cursor.text.startswith(",", cursor.at)
    if comma:
        cursor.at += 1
        _skip_gap(cursor)
    if cursor.text.startswith(closer, cursor.at):
        cursor.at += 1
        if comma:
            cursor.repair("trailing comma")
        return False
    if cursor.sees(cursor.wrappers.closer) or cursor.text.startswith("</arguments>", cursor.at):
        cursor.repair("missing closing bracket")
        return False
    if not first and not comma:
        if closer != "}" or not cursor.sees(QUOTE):
            raise _failure(cursor, f"a comma or {closer}")
        cursor.repair("missing comma")
    return True


def parse_literal(text: str, max_depth: int) -> Any:
    """The value if the whole text is one, otherwise None."""
    cursor = Cursor(text.strip(), max_depth=max_depth)
    try:
        value = read_literal(cursor)
    except TooDeep:
        raise
    except Unreadable:
        return None
    return value if cursor.at_end() else None


def _skip_gap(cursor: Cursor) -> None:
    if (gap := cursor.take(GAP)) and gap[0].strip():
        cursor.repair("comments in JSON")


def _failure(cursor: Cursor, wanted: str) -> Unreadable:
    return CutOff() if cursor.sees(_CUT_OFF_NAME) else cursor.unexpected(wanted)


def read_string(cursor: Cursor, quote: re.Match[str], closer: str, python: bool) -> str:
    """Read on from an opening quote. With no `closer`, the first quote ends the string."""
    text = cursor.text
    start = quote.end()
    mark = quote["token"] or quote["mark"]
    if quote["token"]:
        end = text.find(mark.replace("“", "”"), start)
    else:
        end = _closing_quote(cursor, start, mark, closer)
    if end < 0:
        cursor.at = len(text)
        if not cursor.truncated and _STRAY_CLOSER.search(text, start):
            raise Unreadable("a string has no closing quote")
        raise CutOff(_string_so_far(cursor, quote, python))
    cursor.at = end + len(mark)
    decoded = _decoded(cursor, quote, text[start:end], python)
    if closer and cursor.sees(_NOTHING_MORE):  # Only what follows can show which quote ends it.
        cursor.at = len(text)
        raise CutOff(_string_so_far(cursor, quote, python))
    return decoded


def _string_so_far(cursor: Cursor, quote: re.Match[str], python: bool) -> str:
    """An unfinished string, up to whatever may be its end or half of an escape."""
    if quote["token"]:
        body = _TOKEN_STUMP.sub("", cursor.text[quote.end() :])
    else:
        whole = _WHOLE_ESCAPES[quote["mark"][0]].match(cursor.text, quote.end())
        body = whole[0] if whole else ""
    return _decoded(evolve(cursor, repairs=[]), quote, body, python)


def _decoded(cursor: Cursor, quote: re.Match[str], body: str, python: bool) -> str:
    mark = quote["token"] or quote["mark"]
    is_token = mark.startswith("<")
    if mark != '"' and not python and not is_token:
        cursor.repair(f"{mark} as a quote in JSON")
    if is_token or quote["raw"] or "\\" not in body:
        return body
    try:
        decoded: str = json.loads(f'"{body}"', strict=False)
    except ValueError:
        if not python:
            cursor.repair("invalid escapes in a string")
        return _unescape(body, python or mark != '"')
    return decoded


def _closing_quote(cursor: Cursor, at: int, mark: str, closer: str) -> int:
    """A quote ends its string only if structure follows. Unescaped inner ones come in pairs."""
    text = cursor.text
    inner = 0
    while body := _BODY[mark[0]].match(text, at):
        end = body.end()
        at = body.end() + 1
        if not text.startswith(mark[0], end):
            break
        if len(mark) > 1 or not closer:
            if text.startswith(mark, end):
                return end
        elif _CALL_ENDS.match(text, at) if inner % 2 else _ends_value(text, at, closer):
            if inner % 2 and mark == '"' and not _is_closed(cursor, at):
                break  # The cut fell inside the string, just after something like {"a": "b"}.
            if inner:
                cursor.repair(INNER_QUOTES)
            return end
        elif not inner and (_JOINED.match(text, at) or (closer != "}" and _NEXT.match(text, at))):
            return end  # An expression or a missing comma, which the caller will refuse.
        else:
            inner += 1
    return -1


def _ends_value(text: str, at: int, closer: str) -> bool:
    return bool(_FOLLOWS[closer].match(text, at) or _CLOSES.match(text, at))


def _is_closed(cursor: Cursor, at: int) -> bool:
    ending = _CALL_ENDS.match(cursor.text, at)
    return ending is not None and ending[0].endswith(">")


def _unescape(body: str, python: bool) -> str:
    """Decode the escapes that are plainly meant. Any other backslash is content, as in \\d+."""
    if _WINDOWS_PATH.match(body):
        return body

    def decode(escape: re.Match[str]) -> str:
        code = escape[1]
        if len(code) > 1 and (python or code[0] == "u"):
            return chr(int(code[1:], 16))
        return _MEANING.get(code, escape[0])

    def decode_unless_path(found: re.Match[str]) -> str:
        """One backslash that escapes nothing shows that the others in its path do not either."""
        is_path = not found["escape"] and _NO_ESCAPE.search(found[0]) and _PATH.match(found[0])
        return found[0] if is_path else _ESCAPE.sub(decode, found[0])

    return _PATH_OR_ESCAPE.sub(decode_unless_path, body)
