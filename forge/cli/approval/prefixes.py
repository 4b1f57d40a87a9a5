"""Choosing the command prefix to offer for "always allow". If unsure, a longer one or none."""

import re
import shlex
from itertools import takewhile

from forge.environment.commands import Words, simple_commands

# What follows these is the thing to work on, and not another action.
_NO_SUBCOMMANDS = re.compile(
    "pytest|unittest|mypy|pyright|flake8|pylint|black|tox|tsc|eslint|prettier|jest|vitest|rspec"
    "|ctest|ls|cat|head|tail|wc|grep|diff|echo|pwd|cd|mkdir|touch"
)
# With other arguments, these run any program, destroy any file or reach any machine.
_ONLY_WHOLE = re.compile(
    r"(ba|da|z|k|fi)?sh|eval|exec|source|command|builtin|xargs|env|sudo|doas|su|time|timeout|nice"
    r"|nohup|watch|python[\d.]*|node|perl|ruby|php|g?awk|sed|find|rm|rmdir|mv|cp|ln|dd|tee|tar"
    r"|shred|truncate|chmod|chown|kill|pkill|killall|curl|wget|ssh|scp|rsync|nc"
)
# The command that follows one of these decides.
_LAUNCHER = re.compile(r"python[\d.]* -m|(uv|poetry|pdm|pipenv) run|(bundle|pnpm) exec|npx|uvx")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9:_-]*")
_PROGRAM = re.compile(r"[\w./-]*\w")
_MOST_SUBCOMMANDS = 2


def prefixes_of(command: str) -> list[str]:
    """A prefix for each command of a chain or pipeline. Empty unless every one has a safe one."""
    prefixes = [_prefix(words) for words in simple_commands(command) or ()]
    return list(dict.fromkeys(map(shlex.join, prefixes))) if all(prefixes) else []


def _prefix(words: Words) -> Words:
    if not words or words[0].startswith("-") or not _PROGRAM.fullmatch(words[0]):
        return ()
    program, *arguments = words
    name = program.rpartition("/")[2]
    for length in (1, 2):
        if _LAUNCHER.fullmatch(" ".join([name, *words[1:length]])):
            launched = _prefix(words[length:])
            return (*words[:length], *launched) if launched else ()
    if _ONLY_WHOLE.fullmatch(name):
        return ()
    if _NO_SUBCOMMANDS.fullmatch(name):
        return (program,)
    subcommands = list(takewhile(_SUBCOMMAND.fullmatch, arguments[:_MOST_SUBCOMMANDS]))
    if not subcommands:  # `git` alone would allow all of Git, but a project's script is one thing.
        return (program,) if program.startswith("./") else ()
    return () if subcommands[-1] in ("run", "exec") else (program, *subcommands)
