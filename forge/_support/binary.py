"""Keeps binary data out of a model's text, where it costs a token a byte and tells it nothing."""

import codecs
import re

# Not those that text has: bell, backspace, tab, the line and page breaks, and escape.
_CONTROLS = "\0-\x06\x0e-\x1a\x1c-\x1f"
_CONTROL = re.compile(f"[{_CONTROLS}]")
_UNDECODED = "\ufffd\xff"  # The second is how Windows-1252 reads a byte that binary files pad with.
_ODD = _CONTROLS + _UNDECODED
_STRETCH = re.compile(f"[{_ODD}]++(?:[^{_ODD}]{{1,64}}+[{_ODD}]++)*+")
_FILLING = re.compile(f"\0{{16}}|[{_UNDECODED}]{{64}}")
_SHORTEST = 16
# Text may use a few control characters as separators, as `find -print0` does, but not this many.
_KINDS_IN_BINARY = 8
_CONTROL_BYTES = bytes(code for code in range(0x20) if _CONTROL.match(chr(code)))
_LONGEST_IN_HEX = 32  # Bytes. Enough for an id or a digest.


def without_binary(text: str) -> str:
    """Decoded text, with a short notice in place of each stretch of binary data."""
    return _STRETCH.sub(_shown, text)


def bytes_as_text(data: bytes) -> str:
    """The text that the bytes are, as from a subprocess, or else a notice in place of them all."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        wide = data.decode("utf-16", "replace")
        if "\ufffd" not in wide and "\0" not in wide:
            return wide
    controls = len(data) - len(data.translate(None, _CONTROL_BYTES))
    undecodable = len(data) - len(data.decode("utf-8", "ignore").encode("utf-8"))
    if controls + undecodable <= len(data) / 8 or (not controls and undecodable <= 2):
        return without_binary(data.decode("utf-8", "backslashreplace"))
    if len(data) <= _LONGEST_IN_HEX:
        return f"[binary data, in hex: {data.hex()}]"
    return f"[binary data not shown: {len(data):,} bytes]"


def _shown(match: re.Match[str]) -> str:
    stretch = match[0]
    if len(stretch) < _SHORTEST:
        return stretch
    controls = _CONTROL.findall(stretch)
    is_varied = len(set(controls)) >= _KINDS_IN_BINARY
    is_dense = len(controls) > 0.6 * len(stretch)  # UTF-16 reaches a half.
    if is_varied or is_dense or _FILLING.search(stretch):
        return f"[about {len(stretch):,} bytes of binary data left out]"
    return stretch
