"""One reader for JSON, loose JSON and Python literals. It never completes what was cut off."""

from __future__ import annotations

import re
from typing import Any

from forge.protocol.reading.cursor import Cursor, CutOff, TooDeep, Unreadable, Word
from forge.protocol.reading.quoted import QUOTE, read_string
from forge.protocol.regexes import regex

GAP = regex(r"\s*+(?:(?://[^\n]*+|#[^\n]*+|/\*.*?(?:\*/|\Z))\s*+)*+", re.DOTALL)
_WORD = regex(r"[-+]?(?:\.?\d[\w.+-]*|(?:true|false|null|none|nan|infinity)\b)", re.IGNORECASE)
_BARE_KEY = regex(r"[\w$.-]+")
_COLON = regex(r"[:=]")
_STUMP = regex(r"[-+\w/<|\"]{0,12}\Z")
_CLOSERS = {"{": "}", "[": "]", "(": ")"}


def read_literal(cursor: Cursor, depth: int = 0, closer: str = "", python: bool = False) -> Any:
    """The value at the cursor, with numbers and keywords left as `Word`s."""
    if word := cursor.take(_WORD):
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
    while has_more(cursor, closer, first=not items):
        items.append(read_literal(cursor, depth + 1, closer, python))
    return items


def read_members(
    cursor: Cursor, members: dict[str, Any], depth: int, python: bool = False
) -> dict[str, Any]:
    """Fill `members` from just after a brace, so that a caller sees how far a faulty object got."""
    while has_more(cursor, "}", first=not members):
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
        members[key] = read_literal(cursor, depth, "}", python)
    return members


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
    return CutOff() if cursor.sees(_STUMP) else cursor.unexpected(wanted)
