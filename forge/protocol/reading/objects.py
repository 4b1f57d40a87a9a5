"""Reading calls that are JSON objects, alone or in an array."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve

from forge._support.regexes import regex
from forge.protocol.reading.cursor import SPACE, Cursor, CutOff, Unreadable, Word, WrittenCall
from forge.protocol.reading.literals import has_more, parse_literal, read_literal, read_members
from forge.protocol.reading.tagged import tool_name

_NAME_KEYS = ("tool_name", "name", "tool", "function", "function_name", "action")
_ARGUMENT_KEYS = (
    *("arguments", "parameters", "args", "params"),
    *("input", "tool_input", "action_input"),
)
_OTHER_KEYS = ("server_name", "thought", "type", "id")
_ENVELOPES = ("function", "function_call", "tool_call", "tool")
KEYS = (*_NAME_KEYS, *_ARGUMENT_KEYS, *_OTHER_KEYS, "tool_calls")

_ARRAY_START = regex(r"\[")
_OBJECT_START = regex(r"\{")
_SURPLUS = regex(r"(?:\s*+[}\]])++")


class NotACall(Unreadable):
    """Sound JSON that is only data."""

    def __init__(self) -> None:
        super().__init__('it needs a "tool_name" and "arguments"')


def read_objects(cursor: Cursor, head: re.Match[str]) -> Iterator[WrittenCall]:
    if cursor.take(_ARRAY_START):
        first = True
        while has_more(cursor, "]", first):
            try:
                yield from _read_object(cursor)
            except NotACall:
                while has_more(cursor, "]", first=False):  # The rest is data too.
                    read_literal(cursor, 1, "]")
                raise
            first = False
    else:
        yield from _read_object(cursor)
    if cursor.take(_SURPLUS):
        cursor.repair("surplus closing bracket")


def _read_object(cursor: Cursor) -> Iterator[WrittenCall]:
    cursor.take(SPACE)
    if not cursor.take(_OBJECT_START):
        raise cursor.unexpected("a JSON object")
    try:
        members = read_members(cursor, {}, 0)
    except CutOff as cut:
        with suppress(Unreadable):
            cut.so_far = next(_written_calls(evolve(cursor, repairs=[]), cut.so_far))
        raise
    yield from _written_calls(cursor, members)


def _written_calls(cursor: Cursor, members: Mapping[str, Any]) -> Iterator[WrittenCall]:
    listed = members.get("tool_calls")
    for call in listed if isinstance(listed, list) and listed else [members]:
        yield _written_call(cursor, call)


def _written_call(cursor: Cursor, members: Any) -> WrittenCall:
    if not isinstance(members, dict):
        raise NotACall
    name_key = next((key for key in _NAME_KEYS if _text(members, key)), None)
    if name_key is None:
        inner = (members[key] for key in _ENVELOPES if isinstance(members.get(key), dict))
        return _written_call(cursor, next(inner, None))
    name = tool_name(cursor, members[name_key].strip())
    server_name = _text(members, "server_name")
    declared = cursor.parameters(name, server_name)
    rest = {
        key: value
        for key, value in members.items()
        if key != name_key and (key not in _OTHER_KEYS or key in declared)
    }
    keys = (key for key in _ARGUMENT_KEYS if key in rest)
    key = next((k for k in keys if k not in declared or isinstance(rest[k], dict)), None)
    if name_key == "name" and key != "arguments" and _is_data(rest, key, declared):
        raise NotACall
    if key is None:
        arguments = rest
        if rest:
            cursor.repair('missing "arguments"')
    else:
        arguments = _arguments(cursor, rest[key])
        if isinstance(arguments, dict):  # A brace closed too early leaves arguments outside.
            strays = {k: v for k, v in rest.items() if k in declared and k not in KEYS}
            arguments = {**strays, **arguments} if strays else arguments
    return WrittenCall(name, arguments, server_name or None, thought=_text(members, "thought"))


def _is_data(rest: Mapping[str, Any], key: str | None, declared: Mapping[str, Any]) -> bool:
    """Many records have a "name", and a tool's definition has "parameters" too."""
    return "description" in rest if key else any(name not in declared for name in rest)


def _arguments(cursor: Cursor, value: Any) -> Any:
    if value in ("", []) or (isinstance(value, Word) and value in ("null", "None")):
        return {}
    if isinstance(value, str) and isinstance(inner := parse_literal(value, cursor.max_depth), dict):
        cursor.repair("arguments given as a string")
        return inner
    return value


def _text(members: Mapping[str, Any], key: str) -> str:
    value = members.get(key)
    return value if type(value) is str else ""
