"""A docstring in the Google, NumPy, reST or epydoc style, as what a model is told about a tool.

Libraries that parse docstrings drop the text that they do not expect, which may be a warning. Here
everything stays in the description but the parameters, and what is only for programmers.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator

from attrs import frozen

from forge._support.regexes import regex

_PARAMETERS = regex(
    r"(?:(?:keyword|other|optional|required) )?(?:args|arguments|parameters|params)"
    r"|kwargs|attributes"
)
_FOR_PROGRAMMERS = regex(r"returns?|yields?|raises?|exceptions?|except|r?type|vartype")
_FIELDS_OF_PARAMETERS = ("param", "parameter", "arg", "argument", "key", "keyword", "kwarg")
_REMARK = regex(r"Notes?|Warnings?|Important|Caution|NOTE|WARNING|IMPORTANT")
_HEADING = regex(r"([A-Za-z]+(?: [A-Za-z]+)?):(.*)")
_UNDERLINE = regex(r"\s*-{3,}\s*")
_FIELD = regex(r"[:@](\w+)(?: [^:]*?([\w*\\]+))?:(?!`)(.*)")
_NAMES = r"[-*]? ?`*(?P<names>[*\\]*\w+(?:, ?[*\\]*\w+)*)`*"
_ENTRY = regex(rf"{_NAMES}\s*(?:\(.*?\)\s*)?(?::| --? )(?P<text>.*)")
_NUMPY_ENTRY = regex(rf"{_NAMES}\s*(?::.*)?")


@frozen
class Docstring:
    """`parameters` holds each one's description, by its name without any stars."""

    description: str
    parameters: dict[str, str]


@frozen
class _Block:
    """A line, and those after it that are blank or indented further."""

    head: str
    rest: list[str]

    @property
    def lines(self) -> list[str]:
        return [self.head, *self.rest]


def read_docstring(text: str) -> Docstring:
    lines = text.splitlines()
    if len(lines) < 2:
        return Docstring(text, {})
    kept: list[str] = []
    parameters: dict[str, str] = {}
    for title, section in _underlined_sections(lines):
        if _PARAMETERS.fullmatch(title.lower()):
            kept += _take_entries(section, _NUMPY_ENTRY, parameters)
        elif _FOR_PROGRAMMERS.fullmatch(title.lower()):
            kept += _closing_prose(section)
        elif not _is_doctest(title, section):
            kept += [f"{title}:"] if title else []
            kept += _take_blocks(section, parameters)
    return Docstring(re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip(), parameters)


def _underlined_sections(lines: list[str]) -> list[tuple[str, list[str]]]:
    """NumPy's sections, by title. What comes before the first has none."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        current = sections[-1][1]
        if _UNDERLINE.fullmatch(line) and current and current[-1].strip():
            sections.append((current.pop().strip(), []))
        else:
            current.append(line)
    return sections


def _blocks(lines: list[str]) -> list[_Block]:
    blocks: list[_Block] = []
    for line in lines:
        if blocks and blocks[-1].head.strip() and _continues(line, blocks[-1].head):
            blocks[-1].rest.append(line)
        else:
            blocks.append(_Block(line, []))
    return blocks


def _continues(line: str, head: str) -> bool:
    return not line.strip() or len(line) - len(line.lstrip()) > len(head) - len(head.lstrip())


def _take_blocks(lines: list[str], parameters: dict[str, str]) -> Iterator[str]:
    """Move Google's sections and reST's fields to `parameters`, and give the other lines."""
    is_flush = False  # After a heading whose entries are not indented.
    for block in _blocks(lines):
        heading = _HEADING.fullmatch(block.head.strip())
        title = heading[1].lower() if heading else ""
        field = _FIELD.fullmatch(block.head.strip())
        if field and field[1] in _FIELDS_OF_PARAMETERS and field[2]:
            parameters[field[2].lstrip("*\\")] = _joined(field[3], block.rest)
        elif field and _FOR_PROGRAMMERS.fullmatch(field[1]):
            continue
        elif heading and not heading[2].strip() and _PARAMETERS.fullmatch(title):
            is_flush = not any(map(str.strip, block.rest))
            yield from _take_entries(block.rest, _ENTRY, parameters)
        elif heading and not heading[2].strip() and _FOR_PROGRAMMERS.fullmatch(title):
            is_flush = False
        elif is_flush:
            yield from _take_entries(block.lines, _ENTRY, parameters)
        elif not _is_doctest(title, block.rest):
            yield from block.lines


def _take_entries(
    lines: list[str], entry: re.Pattern[str], parameters: dict[str, str]
) -> Iterator[str]:
    """Move a section's entries to `parameters`, and give the prose that stands among them."""
    for block in _blocks(lines):
        found = entry.fullmatch(block.head.strip())
        if not found or _REMARK.fullmatch(found["names"]):
            yield from block.lines
            continue
        text = _joined(found.groupdict().get("text", ""), block.rest)
        for name in found["names"].split(","):
            parameters[name.strip(" *\\")] = text


def _closing_prose(lines: list[str]) -> list[str]:
    """What follows a NumPy section's first paragraph, and is not indented under a type."""
    blocks = _blocks(lines)
    for index, block in enumerate(blocks[1:], 1):
        if not blocks[index - 1].lines[-1].strip() and not any(map(str.strip, block.rest)):
            return [line for later in blocks[index:] for line in later.lines]
    return []


def _is_doctest(title: str, lines: list[str]) -> bool:
    """An example in Python would teach a form of call that is not the model's."""
    return title.lower() in ("example", "examples") and any(">>>" in line for line in lines)


def _joined(first: str, rest: list[str]) -> str:
    return inspect.cleandoc("\n".join([first, *rest])).strip()
