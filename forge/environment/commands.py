"""Judging a shell command by its text. What is not plainly understood is never vouched for."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

Words = tuple[str, ...]

# A small part of the POSIX shell's language, listed by what is let in. It has no expansion but
# for file names, no grouping, no comment, and no redirection that could touch a file.
_TOKEN = re.compile(
    r"""
    [ \t]+
    | (?:[12]?>&[12] | [12]?>[ ]?/dev/null) (?=[ \t\n;&|]|\Z)
    | (?P<separator> && | \|\| | [;|\n] )
    | (?P<word> (?: [\w@%+=:,./*?~^\[\]-] | '[^']*' | "(?:[^"$`\\]|\\[^$`\n])*+" | \\[^\n] )++ )
    """,
    re.VERBOSE,
)
_DIFFERENT_IN_CMD_EXE = re.compile(r"""['%^!]|\\["&|<>]""")
_RUN_TEXT = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish", "eval", "source", "xargs"})


def simple_commands(command: str) -> list[Words] | None:
    """The words of each command in a chain or pipeline, or None if it is anything more."""
    if os.name == "nt" and _DIFFERENT_IN_CMD_EXE.search(command):
        return None
    commands: list[list[str]] = [[]]
    position = 0
    while position < len(command):
        if (token := _TOKEN.match(command, position)) is None:
            return None
        if token["separator"]:
            commands.append([])
        elif token["word"]:
            commands[-1].append(token["word"])
        position = token.end()
    return [tuple("".join(shlex.split(word)) for word in words) for words in commands if words]


def admits(prefixes: Sequence[Words], command: str) -> bool:
    """Whether every command in it surely starts with one of the prefixes."""
    commands = simple_commands(command) or ()
    return bool(commands) and all(
        any(words[: len(prefix)] == prefix for prefix in prefixes) for words in commands
    )


def mentions(words: Words, command: str) -> bool:
    """Whether the words are anywhere in it, in order: after `sudo`, quoted, or with a path."""
    return _in_order(words, command, str.__eq__)


def may_hide(words: Words, command: str) -> bool:
    """Whether the shell could make these words out of a command that does not show them."""
    return (
        simple_commands(command) is None
        or any(_name(piece) in _RUN_TEXT for piece in _pieces(command))
        or _in_order(words, command, fnmatchcase)
    )


def _in_order(words: Words, command: str, same: Callable[[str, str], bool]) -> bool:
    pieces = iter(_pieces(command))
    return all(
        any(same(word, piece) or same(word, _name(piece)) for piece in pieces)
        for word in _pieces(" ".join((_name(words[0]), *words[1:])))
    )


def _pieces(command: str) -> list[str]:
    bare = re.sub(r"""\\\n|['"\\]""", "", command.lower())
    return re.findall(r"[^\s;&|()<>{}`$,=]+", bare)


def _name(path: str) -> str:
    return path.rpartition("/")[2]
