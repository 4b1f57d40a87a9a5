"""Quoting values in a shell command, so that each stays one argument and never runs as code."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping

from attrs import frozen

from forge.errors import ConfigError

_SLOT = r"\{(?P<slot>[A-Za-z][\w-]*)\}"
# After any of these the shell reads quotes by other rules, or reads a value as arithmetic.
_UNSAFE = r"`|\$\{|\$\[|\$\(\("
_TOKENS = {
    "": re.compile(
        rf"{_SLOT}|\\.|\$\{{\w+\}}|(?<![^\s;&|()])\#[^\n]*"
        rf"|(?P<unsafe>{_UNSAFE}|<<|\(\(|\[\[|\$')|(?P<quote>['\"])|.",
        re.DOTALL,
    ),
    '"': re.compile(
        rf'{_SLOT}|\\.|\$\{{\w+\}}|(?P<unsafe>{_UNSAFE}|\$\()|(?P<quote>")|.', re.DOTALL
    ),
    "'": re.compile(rf"{_SLOT}|(?P<quote>')|.", re.DOTALL),
}


@frozen
class Slot:
    """A `{name}` in a command. `quote` is the mark that it stands inside, if any."""

    name: str
    quote: str


def split_command(command: str, declared: Container[str]) -> tuple[str | Slot, ...]:
    """Split a command into text and `{name}` slots.

    Inside quotes only `declared` names count, so that awk's '{print}' is left alone.
    """
    parts: list[str | Slot] = []
    quote = ""
    unsafe = ""
    position = 0
    while token := _TOKENS[quote].match(command, position):
        position = token.end()
        found = token.groupdict()
        if (name := found["slot"]) and (name in declared or not quote):
            if unsafe:
                raise ConfigError(
                    f"{{{name}}} comes after {unsafe}, where Forge cannot quote a value safely. "
                    f'Start the command with value={{{name}}}; and use "$value".'
                )
            parts.append(Slot(name, quote))
            continue
        parts.append(token[0])
        unsafe = unsafe or found.get("unsafe") or ""
        if found["quote"]:
            quote = "" if quote else found["quote"]
    if not command or (quote and not unsafe):
        raise ConfigError(f"a {quote} is never closed." if quote else "the command is empty.")
    return tuple(parts)


def fill(parts: Iterable[str | Slot], arguments: Mapping[str, str | None]) -> str:
    def written(part: str | Slot) -> str:
        if isinstance(part, str):
            return part
        if (value := arguments[part.name]) is None:
            return part.quote * 2
        escaped = value.replace("'", "'\\''")
        return escaped if part.quote == "'" else f"{part.quote}'{escaped}'{part.quote}"

    return "".join(map(written, parts))
