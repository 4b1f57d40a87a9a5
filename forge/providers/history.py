"""Any conversation in the shape that every server accepts, whichever model or protocol made it."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from attrs import evolve

from forge.messages import Message, ToolCall
from forge.providers.wire import Json, dig, encode

_GO_ON = Message("user", "Continue.")
_MISSING = Message("tool", "No result was recorded for this call.", is_error=True)
_CUT_OFF = "The reply was cut off inside this call, so it did not run. Send a shorter call."

# A message and, for an assistant's, the result of each of its calls in order.
Exchange = tuple[Message, Sequence[Message]]


def arrange(messages: Iterable[Message]) -> tuple[str, list[Exchange]]:
    """The system prompt and the rest.

    The rest starts with the user and does not end with the assistant, nothing in it is empty, no
    role speaks twice running, call ids are unique, and each call has exactly one result. Messages
    that need no mending are kept as the same objects, so their encoding is reused.
    """
    system: list[str] = []
    spoken: list[Exchange] = []
    ids: set[str] = set()
    results: list[Message] = []
    waiting: list[str] = []
    for message in messages:
        role = message.role
        if role == "system":
            system.append(message.content)
        elif role == "tool" and message.call_id and message.call_id in waiting:
            index = waiting.index(message.call_id)
            waiting[index], results[index] = "", message
        elif role == "assistant" and (message.calls or not _blank(message)):
            if not _awaits_reply(spoken):
                spoken.append((_GO_ON, ()))
            waiting, results = [], []
            for index, call in enumerate(message.calls):
                waiting.append(call.id)
                results.append(_MISSING)
                if call.id in ids:
                    message = _renamed(message, index, f"{call.id}_{len(ids)}")
                ids.add(message.calls[index].id)
            spoken.append((message, results))
        elif not _blank(message):
            if spoken and spoken[-1][0].role == "user":
                message = Message("user", f"{spoken.pop()[0].content}\n\n{message.content}")
            elif role == "tool":  # Its call has gone.
                message = Message("user", message.content)
            spoken.append((message, ()))
    if not _awaits_reply(spoken):
        spoken.append((_GO_ON, ()))
    return "\n\n".join(filter(None, system)), spoken


def _blank(message: Message) -> bool:
    return not message.content or message.content.isspace()


def _awaits_reply(spoken: list[Exchange]) -> bool:
    return bool(spoken) and (spoken[-1][0].role == "user" or bool(spoken[-1][1]))


def _renamed(message: Message, index: int, new_id: str) -> Message:
    calls = list(message.calls)
    calls[index] = evolve(calls[index], id=new_id)
    return evolve(message, calls=calls)


def safe_name(name: str) -> str:
    """A model may have called a tool by any name, and vendors check the history's too."""
    name = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    return (name if re.match(r"[A-Za-z_]", name) else f"_{name}")[:64]


def safe_id(call_id: str) -> str:
    if re.fullmatch(r"[\w-]{1,40}", call_id, re.ASCII):
        return call_id
    return f"call_{zlib.crc32(encode(call_id)):08x}"


def native_call(name: Any, arguments: Any, call_id: Any, *, cut: bool = False) -> ToolCall:
    """A call as a server gave it, with `arguments` as an object or as JSON text."""
    error = None
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}", strict=False, parse_constant=_refuse)
        except (ValueError, RecursionError) as problem:
            error = f"The arguments are not valid JSON ({problem}). Send the call again."
    if error is None and not isinstance(arguments, dict | None):
        error = "The arguments must be one JSON object. Send the call again."
    if not name:
        error = "The call names no tool. Send it again with the tool's name."
    if cut:
        error = _CUT_OFF
    call = ToolCall(str(name or ""), {} if error else arguments or {}, error=error)
    return evolve(call, id=str(call_id)) if call_id else call


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


def keepsake(model: str, text: str, calls: Sequence[ToolCall], parts: list[Json]) -> Json | None:
    """A reply in the vendor's own form, signatures included, as a message's `provider_data`."""
    # A mended id or name would no longer match its result.
    if any(c.error or c.id != safe_id(c.id) or c.name != safe_name(c.name) for c in calls):
        return None
    return {"model": model, "seal": _seal(text, calls), "parts": parts}


def kept_parts(model: str, message: Message) -> list[Json] | None:
    """The vendor's own form of a message, unless another model wrote it or it has been edited."""
    data = message.provider_data
    if dig(data, "model") == model and dig(data, "seal") == _seal(message.content, message.calls):
        return list(dig(data, "parts") or ()) or None
    return None


def _seal(text: str, calls: Sequence[ToolCall]) -> int:
    return zlib.crc32(encode(text, [(call.id, call.name) for call in calls]))
