"""Quoted strings as models write them: JSON's, Python's and Gemma's, escaped well or badly."""

from __future__ import annotations

import json
import re

from forge.protocol.reading.cursor import Cursor, CutOff, Unreadable
from forge.protocol.regexes import regex

QUOTE = regex(r"""(?P<raw>r?)(?P<mark>"{3}|'{3}|["'])|(?P<token><\|"\|>|<escape>|“)""")
INNER_QUOTES = "unescaped quotes in a string"

_BODY = {
    '"': regex(r'[^"\\]*+(?:\\.[^"\\]*+)*+', re.DOTALL),
    "'": regex(r"[^'\\]*+(?:\\.[^'\\]*+)*+", re.DOTALL),
}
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


def read_string(cursor: Cursor, quote: re.Match[str], closer: str, python: bool) -> str:
    """Read on from an opening quote. With no `closer`, the first quote ends the string."""
    text, start = cursor.text, quote.end()
    mark = quote["token"] or quote["mark"]
    if quote["token"]:
        end = text.find(mark.replace("“", "”"), start)
    else:
        end = _closing_quote(cursor, start, mark, closer)
    if end < 0:
        cursor.at = len(text)
        if not cursor.truncated and _STRAY_CLOSER.search(text, start):
            raise Unreadable("a string has no closing quote")
        raise CutOff
    cursor.at = end + len(mark)
    body = text[start:end]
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
    text, inner = cursor.text, 0
    while body := _BODY[mark[0]].match(text, at):
        end, at = body.end(), body.end() + 1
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
