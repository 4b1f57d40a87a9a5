"""Reading calls written as Python. Arguments are literals; nothing is evaluated."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from forge._support.regexes import regex
from forge.protocol.reading.cursor import NAME, Cursor, CutOff, Unreadable, WrittenCall
from forge.protocol.reading.literals import GAP, has_more, read_literal

CALL = regex(rf"(?P<print>print\(\s*)?(?:default_api\.|functions\.)?(?P<name>{NAME})\(")
_LIST_START = regex(r"\[")
_PRINT_END = regex(r"\s*\)")
_KEYWORD = regex(rf"({NAME})\s*[=:]\s*")
_CUT_OFF_NAME = regex(r"[\w.-]*\s*\Z")


def read_pythonic(cursor: Cursor, head: re.Match[str]) -> Iterator[WrittenCall]:
    if not cursor.take(_LIST_START):
        yield _read_call(cursor)
        return
    first = True
    while has_more(cursor, "]", first):
        yield _read_call(cursor)
        first = False


def _read_call(cursor: Cursor) -> WrittenCall:
    cursor.take(GAP)
    if not (call := cursor.take(CALL)):
        raise CutOff if cursor.sees(_CUT_OFF_NAME) else cursor.unexpected("a call")
    positions = iter(cursor.parameters(call["name"]))
    arguments: dict[str, Any] = {}
    name = None
    try:
        while has_more(cursor, ")", first=not arguments):
            if cursor.sees(_CUT_OFF_NAME):
                raise CutOff
            keyword = cursor.take(_KEYWORD)
            name = keyword[1] if keyword else next(positions, None)
            if name is None or name in arguments:
                raise Unreadable("give each argument once, as name=value")
            arguments[name] = read_literal(cursor, 1, ")", python=True)
    except CutOff as cut:
        cut.add_to(arguments, name)
        cut.so_far = WrittenCall(call["name"], cut.so_far)
        raise
    if call["print"]:
        cursor.take(_PRINT_END)
    return WrittenCall(call["name"], arguments)
