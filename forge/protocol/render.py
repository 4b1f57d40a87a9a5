"""Writing calls in the form that is taught, as models copy what they see."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from forge.messages import ToolCall
from forge.protocol.defusing import defuse
from forge.protocol.reading.attempts import ENTITY
from forge.protocol.reading.cursor import NAME, TooDeep
from forge.protocol.reading.elements import ARGUMENT_LISTS, CDATA_END, CDATA_START
from forge.protocol.schema.coercion import evident_value
from forge.protocol.style import Style

_TAG_NAME = re.compile(rf"(?!(?:{ARGUMENT_LISTS}|tool_name|server_name|arg_key)\Z){NAME}")
# Tags, and the line breaks that a reader takes for layout.
_NOT_RAW = re.compile(r"<[^\s\d=<-]|\A\r?\n|\A[^\n]*\n\Z")


def render_reply(text: str, calls: Iterable[ToolCall], style: Style) -> str:
    """An assistant turn. The text and the values are defused here, so pass them as they are."""
    text = defuse(text)
    calls = list(calls)
    if style.json_only:
        objects = [_object(call) for call in calls]
        if objects and style.thought:  # Otherwise the constraint has no room for the text.
            objects[0] = {"thought": text, **objects[0]}
        return _json({"text": text} if not objects else objects if objects[1:] else objects[0])
    bodies = (_xml(call) if style.form == "xml" else _json(_object(call)) for call in calls)
    return "\n".join(filter(None, (text, *(f"<tool>{body}</tool>" for body in bodies))))


def _object(call: ToolCall) -> dict[str, Any]:
    return {"tool_name": defuse(call.name), "arguments": _defused(call.arguments)}


def _defused(value: Any) -> Any:
    if isinstance(value, dict):
        return {_defused(key): _defused(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_defused(item) for item in value]
    return defuse(value) if isinstance(value, str) else value


def _json(value: Any) -> str:
    """Without spaces, which cost tokens, and which some converted tokenizers split wrongly."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _xml(call: ToolCall) -> str:
    arguments = _defused(call.arguments)
    if all(map(_can_be_tag, arguments)):
        body = "".join(f"<{name}>{_value(value)}</{name}>" for name, value in arguments.items())
    else:
        body = _json(arguments)
    return f"<tool_name>{defuse(call.name)}</tool_name><arguments>{body}</arguments>"


def _can_be_tag(name: str) -> bool:
    return bool(_TAG_NAME.fullmatch(name)) and defuse(f"<{name}>") == f"<{name}>"


def _value(value: Any) -> str:
    if not isinstance(value, str):
        text = ENTITY.sub(lambda entity: rf"\u0026{entity[0][1:]}", _json(value))
        return text.replace("<", r"\u003c") if _NOT_RAW.search(text) else text
    if _reads_back(value):
        return value
    # A section cannot hold its own end, so that is split over two.
    return CDATA_START + value.replace(CDATA_END, f"]]{CDATA_END}{CDATA_START}>") + CDATA_END


def _reads_back(text: str) -> bool:
    """Under any schema that allows a string: 12 is text only where it cannot be a number."""
    try:
        return not (_NOT_RAW.search(text) or ENTITY.search(text)) and evident_value(text) is text
    except TooDeep:
        return False
