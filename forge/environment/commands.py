"""Judging a shell command by its text. One that is not fully understood never counts as safe."""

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
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\.""")
_RUN_TEXT = frozenset({"sh", "bash", "dash", "zsh", "ksh", "fish", "eval", "source", "xargs"})


def simple_commands(command: str) -> list[Words] | None:
    """The words of each command in a chain or pipeline, or None if it is anything more."""
    commands = _as_written(command)
    if commands is None:
        return None
    return [tuple("".join(shlex.split(word)) for word in words) for words in commands]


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
    commands = _as_written(command)
    if commands is None or any(written[0] == "." for written in commands):
        return True
    pieces = _pieces(" ".join(_as_glob(word) for written in commands for word in written))
    sought = [_sought(words), *([program] for program in _RUN_TEXT)]
    # Even a quoted glob counts once, as a program such as `watch` hands it to a shell.
    return _in_order(words, command, fnmatchcase) or any(_could_give(s, pieces) for s in sought)


def _as_written(command: str) -> list[list[str]] | None:
    """As `simple_commands`, with each word's quotes still in it."""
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
    return [words for words in commands if words]


def _as_glob(word: str) -> str:
    """A glob for all that the word could expand to. What is quoted in it is no wildcard.

    Shells and locales differ on what [...] matches, so that is taken to match any text.
    """
    word = _QUOTED.sub(lambda quoted: re.sub(r"[*?\[\]]", "_", quoted[0]), word)
    before, _, rest = word.partition("[")
    _, closing, after = rest.rpartition("]")
    return f"{before}?*{after}" if closing else word


def _in_order(words: Words, command: str, same: Callable[[str, str], bool]) -> bool:
    pieces = iter(_pieces(command))
    return all(
        any(same(word, piece) or same(word, _name(piece)) for piece in pieces)
        for word in _sought(words)
    )


def _could_give(words: list[str], pieces: list[str]) -> bool:
    """Whether the pieces, as globs, could give the words in order. One glob may give several."""
    left = list(words)
    for piece in pieces:
        while left and (fnmatchcase(left[0], piece) or fnmatchcase(left[0], _name(piece))):
            del left[0]
            if not re.search(r"[*?]", piece):
                break
    return not left


def _sought(words: Words) -> list[str]:
    return _pieces(" ".join((_name(words[0]), *words[1:])))


def _pieces(command: str) -> list[str]:
    bare = re.sub(r"""\\\n|['"\\]""", "", command.lower())
    return re.findall(r"[^\s;&|()<>{}`$,=]+", bare)


def _name(path: str) -> str:
    return path.rpartition("/")[2]
