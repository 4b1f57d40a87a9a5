"""Describing each match, when text that a model quoted occurs several times in a file. No I/O."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from forge._support.encoding import printable
from forge.tools.coding.lines import indent_of

_SECTION = re.compile(r"\[+[^\[\]]+\]+\s*$")
_MOST_PLACES = 4
_MOST_LINES = 6
_LONGEST = 400
_LONGEST_HEADING = 80


def heading_of(lines: Sequence[str], index: int) -> int | None:
    """The line that this one is indented under, or else the head of its INI or TOML section."""
    depth = len(indent_of(lines[index]))
    for above in range(index - 1, -1, -1):
        line = lines[above]
        if (line.strip() and len(indent_of(line)) < depth) or _SECTION.match(line):
            return above
    return None


def edits_to_choose_from(text: str, starts: Sequence[int], old: str, new: str) -> str:
    """A line for each place, with arguments that change only that one. A small model copies them.

    Empty if there are too many places, or one cannot be told apart in a few short lines.
    """
    if len(starts) > _MOST_PLACES or "\r" in old:
        return ""
    lines = text.split("\n")
    choices = []
    for start in starts:
        around = _surroundings(text, start, old)
        if around is None or len("".join([*around, old, new])) > _LONGEST:
            return ""
        if any(printable(part) != part for part in around):  # A copy would lose these bytes.
            return ""
        index = text.count("\n", 0, start)
        heading = heading_of(lines, index)
        where = "" if heading is None else f" under {lines[heading].strip()[:_LONGEST_HEADING]}"
        arguments = {"old_string": old.join(around), "new_string": new.join(around)}
        shown = json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))[1:-1]
        choices.append(f"\nFor line {index + 1}{where}: {shown}")
    return printable("".join(choices))


def _surroundings(text: str, start: int, old: str) -> tuple[str, str] | None:
    """The fewest lines before the match, or else after it, that make it unique."""
    head = text[:start].replace("\r\n", "\n")
    tail = text[start:].replace("\r\n", "\n").removeprefix(old)
    plain = head + old + tail
    before = head.rsplit("\n", _MOST_LINES)
    after = tail.split("\n", _MOST_LINES)
    counts = range(1, _MOST_LINES + 1)
    options = [("\n".join(before[-count:]), "") for count in counts]
    options += [("", "\n".join(after[:count])) for count in counts]
    for around in options:
        if plain.find(old.join(around)) == plain.rfind(old.join(around)):
            return around
    return None
