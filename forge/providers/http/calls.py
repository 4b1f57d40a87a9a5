"""Native tool calls as servers give them, and the signed form in which they want them back."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Sequence
from typing import Any, NoReturn

from attrs import evolve

from forge.messages import Message, ToolCall
from forge.providers.http.wire import Json, dig, encode

_CUT_OFF = "The reply was cut off inside this call, so it did not run. Send a shorter call."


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


def provider_data_for(
    model: str, text: str, calls: Sequence[ToolCall], parts: list[Json]
) -> Json | None:
    """A reply in the vendor's own form, signatures included, as a message's `provider_data`."""
    # A mended id or name would no longer match its result.
    if any(c.error or c.id != safe_id(c.id) or c.name != safe_name(c.name) for c in calls):
        return None
    return {"model": model, "seal": _reply_checksum(text, calls), "parts": parts}


def kept_parts(model: str, message: Message) -> list[Json] | None:
    """The vendor's own form of a message, unless another model wrote it or it has been edited."""
    data = message.provider_data
    if dig(data, "model") == model and dig(data, "seal") == _reply_checksum(
        message.content, message.calls
    ):
        return list(dig(data, "parts") or ()) or None
    return None


def _reply_checksum(text: str, calls: Sequence[ToolCall]) -> int:
    """The keys are sorted, as a database that stores the message may reorder them."""
    said = [text, [(call.id, call.name, call.arguments) for call in calls]]
    return zlib.crc32(json.dumps(said, sort_keys=True, default=str).encode())
