"""JSON on its way to a server, and streams of JSON on their way back."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from forge.messages import Image, to_plain

Json = dict[str, Any]

_LONGEST_EVENT = 64 * 1024 * 1024
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def json_text(value: Any) -> str:
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError):
        return json_text(to_plain(value))


def encode(*values: Any) -> bytes:
    """The values as JSON, with commas between them."""
    text = ",".join(map(json_text, values))
    try:
        return text.encode()
    except UnicodeEncodeError:
        # A lone surrogate, as from an undecodable file name. Even escaped, it would make strict
        # servers refuse this request and every later one, so it goes as U+FFFD.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"


def with_array(fields: Json, name: str, items: Iterable[bytes]) -> bytes:
    """An object of `fields` and one more, an array whose items are already encoded."""
    head = encode({**present(**{**fields, name: None}), name: []})
    parts = list(items) or [b""]
    parts[0] = head[:-2] + parts[0]
    parts[-1] += b"]}"
    return b",".join(parts)  # A long history is copied only this once.


def merged(fields: Mapping[str, Any], overrides: Mapping[str, Any]) -> Json:
    """Nested objects merge key by key. None removes a key."""
    result = dict(fields)
    for key, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return present(**result)


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def dig(value: Any, *path: str) -> Any:
    """What lies at the path, or None where anything on the way is missing or not an object."""
    for key in path:
        if not isinstance(value, (dict, Mapping)):  # The first is the far quicker test.
            return None
        value = value.get(key)
    return value


def count(value: Any, *path: str) -> int:
    """The positive integer at the path, or 0."""
    found = dig(value, *path)
    return found if isinstance(found, int) and found > 0 else 0


class JsonLines:
    """Newline-delimited JSON. Split as bytes, since text also splits at U+2028."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False

    def feed(self, data: bytes) -> list[bytes]:
        """The payloads that `data` completes. No data means that the stream has ended."""
        return [line for line in self._lines(data) if line.strip()]

    def _lines(self, data: bytes) -> list[bytes]:
        if not data:
            return [bytes(self._partial), b""]
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        lines = data.splitlines()
        rest = lines.pop() if lines and not data.endswith((b"\n", b"\r")) else b""
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += rest
        if len(self._partial) > _LONGEST_EVENT:
            raise ValueError("a line without end")
        return lines


class ServerSentEvents(JsonLines):
    def __init__(self) -> None:
        super().__init__()
        self._data = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        payloads = []
        for line in self._lines(data):
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif line.startswith(b"error:"):  # Older llama-server builds.
                self._data += b'{"error":%b}\n' % line[6:]
            elif not line and self._data:
                payloads.append(bytes(self._data).strip())
                self._data.clear()
        if len(self._data) > _LONGEST_EVENT:
            raise ValueError("an event without end")
        return [payload for payload in payloads if payload]


def objects_in(answer: Any, *path: str) -> list[Json]:
    items = dig(answer, *path)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
