"""How a file's bytes stand for text. Decoding and then encoding gives the same bytes."""

from __future__ import annotations

import codecs
import re
from typing import IO

from attrs import frozen

SNIFFED = 1 << 16
"""A NUL within this many bytes makes a file binary, as in ripgrep."""

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",  # Before UTF-16's, which it begins with.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODED_NON_ASCII = re.compile("[^\0-\x7f\udc80-\udcff]")
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")


@frozen
class Encoding:
    name: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def of(cls, data: bytes) -> Encoding | None:
        """The encoding of a file that is or begins with `data`, or None if it is binary."""
        for bom, name in _BOMS.items():
            if data.startswith(bom):
                return cls(name, bom)
        if b"\0" in (head := data[:SNIFFED]):
            return cls._wide(head)
        text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(
            data, final=len(data) < SNIFFED
        )
        # UTF-8 with a damaged byte is still UTF-8. Windows-1252 has all of Latin-1's letters.
        is_legacy = _SURROGATE.search(text) and not _DECODED_NON_ASCII.search(text)
        return cls("cp1252" if is_legacy else "utf-8")

    @classmethod
    def of_whole_file(cls, raw: IO[bytes]) -> Encoding | None:
        """As `of`, for a file that will be decoded strictly, so that every byte of it counts."""
        head = raw.read(SNIFFED)
        sniffed = cls.of(head)
        if sniffed and (sniffed.bom or sniffed.name.startswith("utf-16")):
            return sniffed
        raw.seek(0)
        if _is_utf8(raw):  # Even with NULs, which a power cut leaves at the end of a text file.
            return cls("utf-8")
        return cls("cp1252") if sniffed else None

    @classmethod
    def _wide(cls, head: bytes) -> Encoding | None:
        """UTF-16 without a BOM shows as mostly ASCII with every other byte zero."""
        for name, high in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
            mostly_ascii = len(head) % 2 == 0 and high.count(0) > len(high) / 2 >= 1
            if mostly_ascii and not _CONTROL.search(head.decode(name, "replace")):
                return cls(name)
        return None

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.name, self._errors)

    def encode(self, text: str) -> bytes:
        return self.bom + text.encode(self.name, self._errors)

    def decoder(self) -> codecs.IncrementalDecoder:
        """For showing a file piece by piece, after its BOM. It never fails."""
        return codecs.getincrementaldecoder(self.name)("replace")

    @property
    def _errors(self) -> str:
        return "surrogateescape" if self.name in ("utf-8", "cp1252") else "surrogatepass"


def _is_utf8(raw: IO[bytes]) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block := raw.read(SNIFFED):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def printable(text: str) -> str:
    """Without the stand-ins for undecodable bytes, which cannot be sent to a model."""
    return _SURROGATE.sub("\ufffd", text)
