"""A grammar as text: GBNF for llama.cpp and vLLM, Lark for llguidance."""

import re
from collections.abc import Callable
from itertools import groupby

from forge.protocol.grammar.patterns import Alternatives, Chars, Pattern, Production, Repeat, Series

_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": r"\\", '"': r"\""}
_DIGITS_AFTER_ESCAPE = re.compile(r"(?<=\\x..)[0-9a-fA-F]+")
_REPEATS = {(0, 1): "?", (0, None): "*", (1, None): "+"}


def to_gbnf(pattern: Pattern) -> str:
    writer = _GrammarWriter(name=str.lower, chars=str)
    root = writer.write(pattern)
    rules = [f"{name} ::= {body}\n" for body, name in reversed(writer.names.items())]
    return "".join([f"root ::= {root}\n", *rules])


def to_lark(pattern: Pattern) -> str:
    """Names are in capitals, which makes them parts of one token."""
    writer = _GrammarWriter(name=lambda name: name.upper().replace("-", "_"), chars="/{}/".format)
    root = writer.write(pattern)
    rules = [f"{name}: {body}\n" for body, name in reversed(writer.names.items())]
    return "".join([f"start: {root}\n", *rules])


class _GrammarWriter:
    def __init__(self, name: Callable[[str], str], chars: Callable[[str], str]) -> None:
        self.names: dict[str, str] = {}  # By body, so that rules which came out alike are shared.
        self._written: dict[Production, str] = {}
        self._name = name
        self._chars = chars

    def write(self, pattern: Pattern) -> str:
        match pattern:
            case str():
                return '"' + "".join(map(_in_literal, pattern)) + '"'
            case Chars(members, negated):
                return self._chars(f"[{'^' * negated}{_ranges(members)}]")
            case Series(parts):
                return " ".join([self._enclosed(part, Alternatives) for part in parts])
            case Alternatives(parts):
                return " | ".join([self.write(part) for part in parts])
            case Repeat(part, least, most):
                times = _REPEATS.get((least, most), f"{{{least},{most or ''}}}")
                return self._enclosed(part, Alternatives, Series, Repeat) + times
            case Production(name, body):
                if pattern not in self._written:
                    text = self.write(body)
                    unique = self._name(f"{name}-{len(self.names)}")
                    self._written[pattern] = self.names.setdefault(text, unique)
                return self._written[pattern]

    def _enclosed(self, pattern: Pattern, *kinds: type) -> str:
        text = self.write(pattern)
        return f"({text})" if isinstance(pattern, kinds) else text


def _in_literal(character: str) -> str:
    """With only the escapes that both notations know."""
    if character in _ESCAPES:
        return _ESCAPES[character]
    return f"\\u{ord(character):04x}" if character < " " or character == "\x7f" else character


def _ranges(members: str) -> str:
    codes = sorted(set(map(ord, members)))
    runs = (
        [code for _, code in run] for _, run in groupby(enumerate(codes), lambda p: p[1] - p[0])
    )
    written = "".join(
        f"{_in_class(run[0])}-{_in_class(run[-1])}"
        if len(run) > 2
        else "".join(map(_in_class, run))
        for run in runs
    )
    # XGrammar, in vLLM, reads an escape on through any hex digits that follow it.
    return _DIGITS_AFTER_ESCAPE.sub(
        lambda digits: "".join(f"\\x{ord(digit):02x}" for digit in digits[0]), written
    )


def _in_class(code: int) -> str:
    """By number where GBNF or a regular expression could take the character for syntax."""
    return f"\\x{code:02x}" if code <= 0x20 or chr(code) in '\\[]^-/"&~#\x7f' else chr(code)
