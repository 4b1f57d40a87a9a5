"""Turning a call as written into a call that can run, or into the reason why it cannot."""

from __future__ import annotations

import re
from typing import Any

from forge._support.regexes import regex
from forge.messages import ToolCall
from forge.protocol.catalog import Catalog
from forge.protocol.defusing import restore
from forge.protocol.limits import ReplyLimits
from forge.protocol.reading.cursor import Markup, TooDeep, WrittenCall
from forge.protocol.schema.coercion import Coercion, Schema, encodable

ENTITY = regex(r"&(?:(amp|lt|gt|quot|apos)|#0*([0-9]{1,7})|#x0*([0-9a-fA-F]{1,6}));")
_ESCAPED = regex(rf"{ENTITY.pattern}|<!\[CDATA\[(.*?)\]\]>", re.DOTALL)
_CHARACTERS = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_IDENTIFIER = regex(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)
_DECODED = (
    "XML entities such as &amp; in your arguments were decoded. "
    "To keep one as written, put the value in <![CDATA[...]]>."
)


def attempt(written: WrittenCall, catalog: Catalog, limits: ReplyLimits) -> ToolCall:
    if written.fault:
        return ToolCall("", error=encodable(written.fault))
    spec = catalog.find(written.name, written.server_name)
    name = spec.name if spec else encodable(str(written.name))
    if not spec and not _IDENTIFIER.fullmatch(name):
        return ToolCall("", error=catalog.check(ToolCall(name)))
    if not isinstance(written.arguments, dict):
        wanted = "The arguments must be an object of names and values."
        return ToolCall(name, error=f"Invalid call to {name}. {wanted}")
    try:
        arguments, note = typed_arguments(written, spec.parameters if spec else {}, limits)
        return ToolCall(name, arguments, error=catalog.check(ToolCall(name, arguments)), note=note)
    except (TooDeep, RecursionError):
        return ToolCall("", error=str(TooDeep(limits.max_depth)))


def typed_arguments(
    written: WrittenCall, schema: Schema, limits: ReplyLimits
) -> tuple[dict[str, Any], str | None]:
    """Entities are decoded only if everything shows that the model was escaping its values."""
    raw = Coercion(schema, limits.max_depth, restore).arguments(written.arguments)
    if not any(map(_is_escaped, written.arguments.values())) or not _is_well_formed(written.xml):
        return raw, None
    decoder = _EntityDecoder()
    decoded = Coercion(schema, limits.max_depth, restore, decoder).arguments(written.arguments)
    if decoder.met_markup:
        return raw, None
    return decoded, _DECODED if decoder.met_entities else None


def _is_escaped(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_escaped, value))
    return isinstance(value, Markup) and ("<![CDATA[" in value or bool(ENTITY.search(value)))


def _is_well_formed(xml: str) -> bool:
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, load_dtd=False, no_network=True)
    try:
        etree.fromstring(f"<call>{xml}</call>".encode(errors="replace"), parser)
    except etree.XMLSyntaxError:
        return False
    return bool(xml)


class _EntityDecoder:
    """Decodes by hand, as an XML parser would also turn CR into LF."""

    def __init__(self) -> None:
        self.met_markup = self.met_entities = False

    def __call__(self, text: str) -> str:
        if "<" in _ESCAPED.sub("", text):
            self.met_markup = True
            return text
        return _ESCAPED.sub(self._decode, text)

    def _decode(self, found: re.Match[str]) -> str:
        name, decimal, hexadecimal, cdata = found.groups()
        if cdata is not None:
            return cdata
        self.met_entities = True
        if name:
            return _CHARACTERS[name]
        code = int(decimal) if decimal else int(hexadecimal, 16)
        return chr(code) if code < 0x110000 else found[0]
